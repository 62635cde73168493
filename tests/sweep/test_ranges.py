"""Ranges and draws, as a sweep gives them."""

from collections import Counter

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from dasksub import NSC, InputError
from dasksub.sweep.draws import drawn
from dasksub.sweep.file import load_sweep


def span(start, stop, count, scale="linear"):
    return {"from": start, "to": stop, "count": count, "scale": scale}


def load(**keys):
    return load_sweep({"results": "out", "datasets": ["d.zarr"], "methods": {"name": "nsc"}} | keys)


def settings(seed=0, **block):
    names = sorted(block.keys() - {"name", "draws"})
    (methods,) = load(methods=block, seed=seed).methods
    return [tuple(method.parameters[name] for name in names) for method in methods]


def values(**block):
    return [value for (value,) in settings(**block)]


class Mine:
    def __init__(self, k=3, weight=1.0, cap=None, draws=5):
        self.k, self.weight, self.cap, self.draws = k, weight, cap, draws

    def fit(self, x, y): ...

    def predict(self, x): ...


def test_values_are_evenly_spaced_short_and_kept_by_a_finer_range():
    coarse = values(name="svm", C=span(0.01, 100, 9, "log"))
    np.testing.assert_allclose(coarse, np.geomspace(0.01, 100, 9), rtol=1e-11)
    assert coarse[:3] == [0.01, 0.0316227766017, 0.1]
    assert values(name="svm", C=span(0.01, 100, 17, "log"))[::2] == coarse
    assert values(name="nsc", alpha=span(0.3, 0, 4)) == [0.3, 0.2, 0.1, 0]
    assert values(name="src", alpha=["auto", span(0.1, 0.2, 2)]) == ["auto", 0.1, 0.2]


@pytest.mark.parametrize(
    ("name", "key", "given", "expected"),
    [
        ("nsc", "rank", span(1, 4, 9, "log"), [1, 2, 3, 4]),
        ("knn", "n_neighbors", span(1.0, 10.0, 3), [1, 6, 10]),
        ("nsc", "alpha", span(0, 1, 3), [0.0, 0.5, 1.0]),
        ("svm", "C", span(1, 10, 3), [1.0, 5.5, 10.0]),
        (Mine, "k", span(1, 2, 3), [1, 2]),
        (Mine, "weight", span(1, 10, 3), [1.0, 5.5, 10.0]),
        (Mine, "cap", span(1, 10, 3), [1, 6, 10]),
        (Mine, "cap", span(0, 1, 3), [0.0, 0.5, 1.0]),
        (Mine, "draws", span(1, 3, 3), [1, 2, 3]),
        (lambda: make_pipeline(SVC()), "svc__C", span(1, 10, 3), [1.0, 5.5, 10.0]),
        (lambda: make_pipeline(SVC()), "svc__degree", span(1, 10, 3), [1, 6, 10]),
    ],
)
def test_a_range_gives_integers_where_the_parameter_is_one(name, key, given, expected):
    (methods,) = load(methods={"name": name, key: given}).methods
    assert repr([method.parameters[key] for method in methods]) == repr(expected)


def test_every_kind_of_stage_takes_ranges_and_draws():
    sweep = load(
        protocol={"name": "holdout", "train_per_class": span(2, 8, 3, "log")},
        corruptions={"name": "pixels", "fraction": span(0, 1, 5)},
        features={"steps": [{"name": "pca", "rank": span(2, 40, 20)}] * 2, "draws": 7},
    )
    assert [protocol.train_per_class for protocol in sweep.protocols] == [2, 4, 8]
    assert [stage.fraction for (stage,) in sweep.corruptions] == [0, 0.25, 0.5, 0.75, 1]
    assert len({(one.identity, other.identity) for one, other in sweep.features}) == 7


def test_more_draws_add_settings_whatever_the_order_of_the_file():
    grid = {"name": "nsc", "rank": [1, 2, 3, 4, 4], "alpha": [0.1, 1, 10]}
    samples = [set(settings(**grid, draws=draws)) for draws in range(1, 14)]
    assert list(map(len, samples)) == [*range(1, 13), 12]
    assert all(map(set.issubset, samples, samples[1:]))
    assert set(settings(name="nsc", alpha=[10, 1, 0.1], rank=[4, 3, 2, 1], draws=5)) == samples[4]
    assert set(settings(seed=1, **grid, draws=5)) != samples[4]


def test_draws_are_uniform():
    axes = {"a": range(3), "b": range(4)}
    seen = Counter(str(one) for seed in range(600) for one in drawn(axes, 4, seed, repr))
    assert len(seen) == 12
    assert all(160 < count < 240 for count in seen.values())


def test_a_huge_grid_can_be_sampled_and_is_otherwise_refused():
    grid = {
        key: span(0.001, 0.9, 10_000, "log") for key in ("C", "gamma", "tol", "coef0", "cache_size")
    }
    assert len(set(settings(name="svm", **grid, draws=20))) == 20
    for draws in {}, {"draws": 10**9}:
        with pytest.raises(InputError, match="the limit is 200,000"):
            settings(name="svm", **grid, **draws)


@pytest.mark.parametrize(
    ("keys", "last", "message"),
    [
        ({"repeats": 2}, 1, "makes 398,000 evaluations"),
        ({"features": {"steps": [{"name": "pca", "rank": [2, 3]}]}}, 1, "398,000"),
        ({}, -1, r"methods: .*alpha.*-1"),
    ],
)
def test_a_large_block_is_refused_before_its_settings_are_built(monkeypatch, keys, last, message):
    checked, check = [], NSC.check_parameters
    monkeypatch.setattr(NSC, "check_parameters", lambda one: checked.append(one) or check(one))
    block = {"name": "nsc", "alpha": [*range(2, 200), last], "rank": list(range(1, 1001))}
    with pytest.raises(InputError, match=message):
        load(methods=block, **keys)
    assert len(checked) <= 2


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"alpha": span(0, 1, 3, "log")}, "both ends must be above 0"),
        ({"alpha": span(1, 2, 3, "ln")}, '"linear" or "log"'),
        ({"alpha": span(1, float("nan"), 3)}, "needs a number for from and for to"),
        ({"alpha": span(1, 2, 10**12)}, "count from 2 to 200,000"),
        ({"alpha": {"from": 1, "to": 2}}, "needs a count"),
        ({"alpha": {"from": 1, "to": 2, "cuont": 2}}, 'Did you mean "count"'),
        ({"rank": span(0.5, 4, 3)}, "rank = 0.5 is not allowed"),
        ({"rank": [1, 2], "draws": 0}, "draws must be one whole number"),
    ],
)
def test_a_bad_range_is_explained(block, message):
    with pytest.raises(InputError, match=message):
        load(methods={"name": "nsc"} | block)
