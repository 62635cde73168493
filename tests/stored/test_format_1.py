"""A dataset and a result store as format 1 wrote them. Never write these files again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import dasksub


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "copy")


def test_the_dataset_opens_whole(folder):
    bright_row = 40 * np.tile(np.eye(4, dtype=int)[:3, :, None], (16, 1, 4))
    expected = np.arange(48 * 16).reshape(48, 4, 4) % 7 + bright_row
    dataset = dasksub.open_dataset(folder / "tiny.zarr")
    np.testing.assert_array_equal(dataset.read(np.arange(48)), expected)
    assert dataset.classes[dataset.labels()].tolist() == ["α", "b", "c"] * 16
    assert dataset.parts().tolist() == [0] * 36 + [2] * 12
    np.testing.assert_array_equal(xr.open_zarr(folder / "tiny.zarr").x, expected)


def test_the_results_open_whole(folder):
    results = dasksub.open_results(folder / "results")
    assert results.to_frame().status.value_counts().to_dict() == {"complete": 4, "skipped": 2}
    samples = results.samples("tiny").compute()
    assert int(samples.done.sum()) == 48
    correct = (samples.prediction == samples.label).where(samples.done).mean("sample")
    np.testing.assert_array_equal(correct, results.summary.accuracy.sel(dataset="tiny"))


def test_the_sweep_resumes_and_computes_only_what_follows_a_newer_rule(folder, work_of):
    """The stored `src` has the first "auto" rule. `nsc` has explicit ranks, and stays."""
    stored = dasksub.open_results(folder / "results").to_frame().query("method == 'nsc'")
    assert work_of(folder / "sweep.toml") == (24, 24)
    resumed = dasksub.open_results(folder / "results").to_frame().query("method == 'nsc'")
    np.testing.assert_array_equal(resumed.seconds_per_sample, stored.seconds_per_sample)
    assert work_of(folder / "sweep.toml") == (0, 48)
