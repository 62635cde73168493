"""The workers of a host score with one mapped copy of the training rows."""

import numpy as np
import pytest

from dasksub.estimators import scaling
from dasksub.pipeline import scoring
from dasksub.pipeline.cache import clear_caches
from dasksub.pipeline.fitting import Pipeline
from dasksub.pipeline.split_loader import SplitLoader
from dasksub.shared import Scratch, building, is_mapped
from dasksub.store.blocks import decode
from dasksub.sweep.expansion import expand
from dasksub.sweep.file import load_sweep

STAGES = {
    "uint8": {},
    "uint8 after a corruption": {
        "corruptions": [{"name": "salt_and_pepper", "fraction": 0.1, "on": "train"}]
    },
    "float32 after a corruption": {
        "corruptions": [{"name": "gaussian", "sigma": 0.1, "on": "train"}]
    },
    "float32 after a step": {"features": [{"name": "pca", "rank": 30}]},
}


@pytest.fixture(autouse=True)
def few_rows_count_as_many(monkeypatch):
    monkeypatch.setattr(building, "SMALL_BYTES", 10_000)
    monkeypatch.setattr(building, "_QUICK_SECONDS", 0)
    monkeypatch.setattr(scaling, "_MOST_DENSE", 0)
    yield
    clear_caches()


@pytest.mark.parametrize("stages", STAGES)
@pytest.mark.parametrize("name", ["src", "robust_src", "crc", "nsc", "robust_nsc", "knn"])
def test_a_second_worker_reads_no_training_row(name, stages, sweep_of, tmp_path, monkeypatch):
    sweep = sweep_of(methods=[{"name": name}], **STAGES[stages])
    ((spec, method),) = expand(load_sweep(sweep)).evaluations

    def as_a_new_worker():
        clear_caches()
        pipeline = Pipeline(spec)
        (block,) = scoring.score(pipeline, {"key": method}, "test", np.arange(8), 8)
        return pipeline.model(method), decode(block.data)["prediction"].tolist()

    alone, scratch, parts = as_a_new_worker()[1], Scratch("run", str(tmp_path)), []
    with scratch.in_use():
        as_a_new_worker()
        clean = SplitLoader.clean
        monkeypatch.setattr(SplitLoader, "clean", lambda *a: parts.append(a[1]) or clean(*a))
        model, predictions = as_a_new_worker()
    scratch.close()
    rows = model.estimator._fit_X if name == "knn" else model.training_.atoms.values
    assert predictions == alone and np.concatenate(parts).min() >= 400
    assert is_mapped(rows) and rows.dtype == ("float32" if name == "knn" else stages.split()[0])
