"""Datasets and a result store as format 2 wrote them. Never write these files again.

The store is a merge of two sweeps, with scores, a label, nested folds, groups and impostors.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dasksub

ROWS = np.arange(60)
LABELS = np.array(["a", "b", "γ"])[ROWS % 3]
# The class's own row is bright, but in the last five images the next one is.
BRIGHT = np.eye(4, dtype=int)[(ROWS + (ROWS >= 55)) % 3, :, None]
IMAGES = np.arange(60 * 16).reshape(60, 4, 4) % 23 + 40 * BRIGHT
METADATA = pd.DataFrame(
    {
        "subject": [f"sé{row // 6}" for row in ROWS],
        "shot": ROWS % 6,
        "angle": np.where(ROWS == 2, np.nan, ROWS / 4),
        "test_set": [None] * 36 + ["near"] * 12 + ["far"] * 12,
    }
)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format-2", tmp_path / "copy")


def test_the_datasets_open_whole(folder):
    dataset, new = (dasksub.open_dataset(folder / name) for name in ("tiny.zarr", "new.zarr"))
    dataset.check_fingerprint()
    np.testing.assert_array_equal(dataset.read(ROWS), IMAGES)
    np.testing.assert_array_equal(dataset.classes[dataset.labels()], LABELS)
    assert dataset.parts().tolist() == [0] * 36 + [2] * 24
    assert dataset.test_sets == ["near", "far"]
    pd.testing.assert_frame_equal(dataset.metadata(), METADATA, check_dtype=False, check_like=True)
    np.testing.assert_array_equal(xr.open_zarr(folder / "tiny.zarr").x, IMAGES)
    assert not new.is_labelled and new.metadata()["file"].tolist() == ["0.png", "1.png", "2.png"]
    np.testing.assert_array_equal(new.read(ROWS[:3]), IMAGES[:3])


def test_the_results_open_whole_without_their_data_or_code(folder):
    shutil.rmtree(folder / "tiny.zarr")
    (folder / "mine.py").unlink()
    results = dasksub.open_results(folder / "results")
    assert results.to_frame().status.value_counts().to_dict() == {"complete": 6, "skipped": 1}
    ours = results.filter(method="Ours")
    by_set = ours.to_frame(by="test_set").set_index("test_set").accuracy
    assert by_set.to_dict() == {"near": 1, "far": pytest.approx(7 / 12)}
    np.testing.assert_array_equal(ours.samples("tiny").score.squeeze(), IMAGES[36:, :3].sum(axis=2))
    assert results.filter(protocol="kfold").best().fold_choices.item().count("alpha") == 2
    impostors = results.filter(method="crc", protocol="predefined").to_frame()
    for key, count in zip(impostors.key, impostors.n_test, strict=True):
        samples = results.store.samples(key, "test", count)
        assert len(set(samples["label"][samples["impostor"]])) == 1


def test_the_sweeps_resume_with_nothing_to_compute_and_give_a_model(folder, work_of):
    for name in "folds.toml", "parts.toml":
        computed, reused = work_of(folder / name)
        assert computed == 0 < reused
    where = {"method": "Ours"}
    file = dasksub.predict(folder / "results", folder / "new.zarr", folder / "p.csv", where=where)
    assert pd.read_csv(file).prediction.tolist() == ["a", "b", "γ"]
