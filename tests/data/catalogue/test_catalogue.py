import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from dasksub import InputError, open_dataset
from dasksub.data import catalogue
from dasksub.data.catalogue.entry import OriginalFile

TABLE = b"5.1,3.5,a\n4.9,3.0,a\n7.0,3.2,b\n6.4,3.2,b\n"


@pytest.fixture
def server(monkeypatch):
    """Mirrors on loopback: good/, wrong/ (other bytes), broken/ (hangs up) and gone/."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(kind := self.path.split("/")[1])
            content = self.server.content
            self.send_response(404 if kind == "gone" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write({"wrong": content[::-1], "broken": content[:9]}.get(kind, content))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as running:
        running.asked = []
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def publish(server, monkeypatch):
    def serve(*mirrors, name="iris", content=TABLE, **changes):
        server.content, entry = content, catalogue.ENTRIES[name]
        urls = tuple(f"http://127.0.0.1:{server.server_port}/{mirror}/" for mirror in mirrors)
        file = OriginalFile(entry.files[0].name, hashlib.sha256(content).hexdigest())
        monkeypatch.setitem(
            catalogue.ENTRIES, name, replace(entry, mirrors=urls, files=(file,), **changes)
        )

    return serve


def test_mirrors_are_tried_in_turn_and_only_once(publish, server, data):
    publish("gone", "broken", "wrong", "good")
    assert "R. A. Fisher" in data("fetch", "iris")
    assert open_dataset(catalogue.fetch("iris")).read([2]).tolist() == [[7.0, 3.2]]
    assert "a (2), b (2)" in data("info", "iris")
    data("fetch", "iris", "--out", "copy.zarr")
    assert server.asked == ["gone", "broken", "wrong", "good"]
    assert [line.split()[0] for line in data("list").splitlines() if " yes " in line] == ["iris"]


@pytest.mark.parametrize(
    ("mirror", "cause"), [("gone", "404"), ("broken", "broke off"), ("wrong", "wrong checksum")]
)
def test_a_failed_download_leaves_nothing(mirror, cause, publish, data):
    publish(mirror)
    said = data("fetch", "iris", status=2)
    assert cause in said
    assert "--from DIR" in said
    assert not [p for p in Path("cache").rglob("[!.]*") if p.is_file() or p.suffix == ".zarr"]
    publish("good")
    assert open_dataset(catalogue.fetch("iris")).n_samples == 4


def test_files_come_out_of_one_archive(server, monkeypatch, data, file):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("sat.trn", TABLE)
        archive.writestr("sat.tst", TABLE)
    server.content, checksum = content.getvalue(), hashlib.sha256(TABLE).hexdigest()
    entry = replace(
        catalogue.ENTRIES["satellite"],
        mirrors=tuple(
            f"http://127.0.0.1:{server.server_port}/{kind}/all.zip" for kind in ("wrong", "good")
        ),
        files=(OriginalFile("sat.trn", checksum),),
        test_files=(OriginalFile("sat.tst", checksum),),
    )
    monkeypatch.setitem(catalogue.ENTRIES, "satellite", entry)
    assert "4 train, 4 test" in data("fetch", "satellite")
    file(server.content, "all.zip")
    assert "4 train, 4 test" in data("fetch", "satellite", "--from", ".", "--out", "copy.zarr")
    assert server.asked == ["wrong", "good"]


def test_files_from_disk_are_checked(publish, server, data, file):
    publish("good")
    Path("mine/uci").mkdir(parents=True)
    assert "does not hold iris.data" in data("fetch", "iris", "--from", "mine", status=2)
    file(TABLE[:-10], "mine/uci/iris.data")
    assert "checksum differs" in data("fetch", "iris", "--from", "mine", status=2)
    file(TABLE, "mine/uci/iris.data")
    data("fetch", "iris", "--from", "mine")
    assert server.asked == []


@pytest.mark.parametrize(("name", "transposed"), [("mnist-rot", False), ("mnist-bg-img", True)])
def test_a_published_variation_is_split_and_upright(name, transposed, publish):
    images = np.random.default_rng(0).random((12, 28, 28))
    flat = (images.transpose(0, 2, 1) if transposed else images).reshape(12, -1)
    rows, content = np.column_stack([flat, np.arange(12) % 3]), io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for member, part in zip(catalogue.ENTRIES[name].members, np.split(rows, [7]), strict=True):
            with archive.open(member, "w") as table:
                np.savetxt(table, part)
    publish("good", name=name, content=content.getvalue(), validation_from=5)
    dataset = open_dataset(catalogue.fetch(name))
    np.testing.assert_array_equal(dataset.read(np.arange(12)), images)
    assert dataset.parts().tolist() == [0] * 5 + [1] * 2 + [2] * 5
    assert not dataset.recreation


def test_an_unknown_name():
    with pytest.raises(InputError, match='Did you mean "mnist"'):
        catalogue.fetch("minst")
