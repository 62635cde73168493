"""A class in a file beside the sweep, on real worker processes."""

import json
import subprocess
import sys

import pytest

import dasksub

MODELS = """
import os
from pathlib import Path

import numpy as np
from settings import LABEL
from sklearn.base import BaseEstimator, ClassifierMixin


class Guess(ClassifierMixin, BaseEstimator):
    def __init__(self, fault="none", folder=""):
        self.fault, self.folder = fault, folder

    def fit(self, X, y):
        with Path(self.folder, "fits.txt").open("a") as log:
            print(self.fault, file=log)
        return self

    def predict(self, X):
        fault = "none" if Path(self.folder, "mended").exists() else self.fault
        if fault == "raises":
            raise RuntimeError("no luck today")
        if fault == "dies":
            os._exit(3)
        shape = (len(X), 2) if fault == "shape" else len(X)
        return np.full(shape, 77 if fault == "label" else LABEL)
"""
SWEEP = """
results = "results"
datasets = ['{data}']
[[corruptions]]
name = "pixels"
fraction = {fractions}
[[methods]]
name = "models:Guess"
fault = {faults}
folder = '{folder}'
[[methods]]
name = "knn"
"""


def prepare(folder, data, faults, fractions=0.1):
    (folder / "models.py").write_text(MODELS)
    (folder / "settings.py").write_text("LABEL = 3")
    text = SWEEP.format(data=data, faults=faults, folder=folder, fractions=fractions)
    (folder / "sweep.toml").write_text(text)
    return folder / "sweep.toml"


def test_a_bad_estimator_fails_alone_and_is_tried_again(tmp_path, digits_path, work_of):
    sweep = prepare(tmp_path, digits_path, ["none", "raises", "shape", "label", "dies"])
    command = [sys.executable, "-m", "dasksub", "run", sweep, "--workers", "2", "--json"]
    ran = subprocess.run(command, capture_output=True, text=True)

    assert ran.returncode == 1, ran.stderr
    assert json.loads(ran.stdout) == {"computed": 400, "reused": 0, "failed": 4}
    assert "models.py" in ran.stderr
    frame = dasksub.open_results(tmp_path / "results").to_frame()
    assert frame.status.tolist() == ["complete", *["failed"] * 4, "complete"]
    for reason, cause in zip(frame.reason[1:], ["no luck", "shape", "77", "worker"], strict=False):
        assert cause in reason

    (tmp_path / "mended").touch()
    assert work_of(sweep) == (800, 400)


def test_one_fit_serves_every_worker_block_and_test_corruption(tmp_path, digits_path, work_of):
    assert work_of(prepare(tmp_path, digits_path, ["none"], [0.1, 0.2, 0.3])) == (1200, 0)
    assert (tmp_path / "fits.txt").read_text().split() == ["none"]


def test_editing_a_file_that_it_imports_computes_it_anew(tmp_path, digits_path, work_of):
    sweep = prepare(tmp_path, digits_path, ["none"])
    work_of(sweep)
    (tmp_path / "settings.py").write_text("LABEL = 4")
    assert work_of(sweep) == (200, 200)
    predictions = dasksub.open_results(tmp_path / "results").samples("digits").prediction
    assert set(predictions.isel(config=0).values.ravel()) == {4}
    assert "settings" not in sys.modules


def test_a_script_needs_no_main_guard(tmp_path, digits_path):
    sweep = {"results": "r", "datasets": [str(digits_path)], "methods": [{"name": "knn"}]}
    script = f"import dasksub\nprint(dasksub.run({sweep}, workers=1).to_frame().status.item())"
    (tmp_path / "script.py").write_text(script)
    ran = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.stdout.split() == ["complete"], ran.stderr


def test_a_neighbour_imported_too_late_to_be_sent_is_named(tmp_path, digits_path):
    sweep = prepare(tmp_path, digits_path, ["none"])
    (tmp_path / "models.py").write_text(MODELS + "\ndef helper():\n    import settings\n")
    with pytest.raises(dasksub.InputError, match='move "import settings" to the top'):
        dasksub.plan(sweep)
