"""Small files in the layouts of the published ones, and copies that were compressed again."""

import gzip
import hashlib
import io
import lzma
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dasksub import open_dataset, save_dataset
from dasksub.data import catalogue
from dasksub.data.catalogue.entry import Unpacked
from dasksub.data.distortions import DISTORTIONS

X = np.random.default_rng(0).integers(256, size=(34, 28, 28), dtype=np.uint8)
Y = np.arange(34, dtype=np.uint8) % 2 + 1


def idx(values):
    kind = {"uint8": 0x08, "int32": 0x0C}[values.dtype.name]
    header = bytes([0, 0, kind, values.ndim]) + np.array(values.shape, ">u4").tobytes()
    return header + values.astype(values.dtype.newbyteorder(">")).tobytes()


def saved(save, *arguments):
    save(stream := io.BytesIO(), *arguments)
    return stream.getvalue()


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def sha(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def publish(monkeypatch):
    """Put files in originals/ under an entry's names, and give the entry their checksums."""

    def put(name, *contents, unpacked=()):
        entry, files = catalogue.ENTRIES[name], []
        Path("originals").mkdir()
        for i, file in enumerate(entry.files + entry.test_files):
            Path("originals", file.name).write_bytes(contents[i])
            inner = Unpacked(file.unpacked.pattern, sha(unpacked[i])) if unpacked else None
            files.append(replace(file, checksum=sha(contents[i]), unpacked=inner))
        cut = len(entry.files)
        entry = replace(entry, files=tuple(files[:cut]), test_files=tuple(files[cut:]))
        monkeypatch.setitem(catalogue.ENTRIES, name, entry)

    return put


def fetched(name):
    dataset = open_dataset(catalogue.fetch(name, "originals", overwrite=True))
    assert dataset.metadata_columns == list(catalogue.ENTRIES[name].metadata)
    return dataset


def assert_holds(dataset, n_rows):
    np.testing.assert_array_equal(dataset.read(range(dataset.n_samples)), X[:n_rows])
    assert dataset.classes[dataset.labels()].tolist() == Y[:n_rows].tolist()
    assert dataset.parts().tolist() == [0] * 4 + [2] * (n_rows - 4)


def idx_files(x, y):
    return [idx(values[rows]) for rows in (np.s_[:4], np.s_[4:6]) for values in (x, y)]


def test_kmnist(publish):
    publish("kmnist", *map(gzip.compress, idx_files(X, Y)))
    assert_holds(fetched("kmnist"), 6)


def test_qmnist_has_its_writers(publish, load):
    table = np.zeros((34, 8), np.int32)
    table[:, :3] = np.column_stack([Y, np.full(34, 4), 2100 + np.arange(34) // 3])
    publish("qmnist", *map(gzip.compress, idx_files(X, table)))
    for dataset in (fetched("qmnist"), load("originals").dataset):
        assert_holds(dataset, 6)
        assert dataset.metadata().writer.tolist() == [2100] * 3 + [2101] * 3


def test_emnist_stands_upright(publish):
    kinds = ("train-images-idx3", "train-labels-idx1", "test-images-idx3", "test-labels-idx1")
    members = {
        f"gzip/emnist-{split}-{kind}-ubyte.gz": gzip.compress(content)
        for split, x in [("digits", X[::-1]), ("letters", X.swapaxes(1, 2))]
        for kind, content in zip(kinds, idx_files(x, Y), strict=True)
    }
    publish("emnist-letters", zipped(members))
    assert_holds(fetched("emnist-letters"), 6)


def test_mnist_c_trains_on_clean_digits_and_has_15_test_sets(publish):
    members = {}
    for i, name in enumerate([*DISTORTIONS, "identity"]):
        train = np.s_[:4] if name == "identity" else np.s_[4:8]
        test = np.s_[:2] if name == "identity" else np.s_[4 + 2 * i : 6 + 2 * i]
        for part, rows in [("train", train), ("test", test)]:
            members[f"mnist_c/{name}/{part}_images.npy"] = saved(np.save, X[rows, ..., None])
            members[f"mnist_c/{name}/{part}_labels.npy"] = saved(np.save, Y[rows].astype(int))
    publish("mnist-c", zipped(members))
    dataset = fetched("mnist-c")
    assert_holds(dataset, 34)
    assert list(dataset.test_set_sizes.items()) == [(name, 2) for name in DISTORTIONS]
    assert len(dataset.test_sets) == 15


def test_idx_files_that_were_compressed_again(publish, data):
    plain = idx_files(X, Y)
    publish("fashion-mnist", *map(gzip.compress, plain), unpacked=plain)
    Path("originals/train-images-idx3-ubyte.gz").write_bytes(gzip.compress(plain[0], 1, mtime=1))
    Path("originals/t10k-images-idx3-ubyte.gz").unlink()
    Path("originals/t10k-images.idx3-ubyte.xz").write_bytes(lzma.compress(plain[2]))
    assert_holds(fetched("fashion-mnist"), 6)
    for damaged in (gzip.compress(plain[0][:-1] + b"?"), gzip.compress(plain[0])[:-99]):
        Path("originals/train-images-idx3-ubyte.gz").write_bytes(damaged)
        said = data("fetch", "fashion-mnist", "--from=originals", "--overwrite", status=2)
        assert "checksum differs" in said


def test_yale_b_zipped_again_and_over_a_copy_without_angles(publish):
    lights = ["+000E+00", "+025E+00", "-050E-40", "+120E+00"]
    faces = {
        f"yaleB0{i // 2}/yaleB0{i // 2}_P00A{light}.pgm": saved(Image.fromarray(X[i]).save, "PPM")
        for i, light in enumerate(lights)
    }
    content = b"".join(name.encode() + faces[name] for name in sorted(faces))
    publish("yaleb", b"the published archive", unpacked=[content])
    again = zipped({f"mine/{name}": face for name, face in faces.items()}, zipfile.ZIP_DEFLATED)
    Path("originals/CroppedYale.zip").write_bytes(again)
    save_dataset(catalogue.cached("yaleb"), X, Y)
    assert open_dataset(catalogue.fetch("yaleb")).n_samples == 34  # a sweep downloads nothing
    found = open_dataset(catalogue.fetch("yaleb", "originals")).metadata()
    assert found.to_dict("list") == {
        "azimuth": [0, 25, 120, -50],
        "elevation": [0, 0, 0, -40],
        "angle": [0, 25, 120, 60.5],
        "subset": [1, 2, 5, 4],
    }
