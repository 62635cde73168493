"""What Windows needs, as far as any system shows it. The rest is in scripts/integration."""

import json
import ntpath
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import dasksub
from dasksub import paths
from dasksub.results.data_checks import location_of
from dasksub.store.reader import StoreReader


@pytest.fixture
def as_on_windows(monkeypatch):
    system = SimpleNamespace(name="nt", path=ntpath, sep=ntpath.sep, fspath=os.fspath)
    monkeypatch.setattr(paths, "os", system)


@pytest.mark.parametrize(
    ("path", "stored"),
    [
        (r"C:\work\data\a.zarr", "../data/a.zarr"),
        (r"D:\data\a.zarr", "D:/data/a.zarr"),
        (r"\\server\share\a.zarr", "//server/share/a.zarr"),
    ],
)
def test_a_stored_path_leads_back_and_has_no_backslash(as_on_windows, path, stored):
    assert paths.stored_path(path, r"C:\work\results") == stored
    assert ntpath.normpath(ntpath.join(r"C:\work\results", stored)) == path


@pytest.mark.parametrize(
    ("path", "word"),
    [
        (r"C:\work\a.toml", r"C:\work\a.toml"),
        (r"my work\a.toml", r'"my work\a.toml"'),
        (r"Ann's $5\a.toml", r"'Ann''s $5\a.toml'"),
    ],
)
def test_advice_is_quoted_for_the_shells_of_windows(as_on_windows, path, word):
    assert paths.shell_word(path) == word


def test_results_that_were_stored_with_backslashes_find_their_data(run, sweep_of, digits_path):
    sweep = sweep_of(methods=[{"name": "knn"}])
    run(sweep)
    (file,) = sweep["results"].glob("sweeps/*.json")
    stored = json.loads(file.read_bytes())
    stored["datasets"][0]["location"] = stored["datasets"][0]["location"].replace("/", "\\")
    stored["origin"][0] = r"..\code"
    file.write_text(json.dumps(stored))
    (manifest,) = StoreReader(sweep["results"]).manifests(latest_only=True)
    assert Path(location_of(manifest.datasets[0], sweep["results"])) == digits_path.resolve()
    assert manifest.origin.folder == "../code"


def test_a_pipe_gets_utf8_whatever_the_system_would_give_it(tmp_path):
    dasksub.save_dataset(tmp_path / "d.zarr", [[0.0], [1.0]], ["άλφα", "βήτα"])
    command = [sys.executable, "-m", "dasksub", "data", "info", tmp_path / "d.zarr"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "βήτα" in subprocess.check_output(command, env=environment).decode()
