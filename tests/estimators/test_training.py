"""What a classifier derives from its training rows on first use is not timed with the samples."""

import sys
import time
from contextlib import nullcontext

import numpy as np
import pytest

from dasksub import CRC, NSC, SRC, RobustNSC, RobustSRC
from dasksub.estimators import training
from dasksub.solvers.l2.subspace import span_of
from dasksub.timing import refitting, stopwatch


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (NSC(), (60, 12)),
        (NSC(rank=3), (60, 12)),
        (CRC(), (60, 12)),
        (CRC(alpha=1), (60, 12)),
        (RobustNSC(), (60, 12)),
        (SRC(), (60, 12)),
        (SRC(), (12, 60)),
        (SRC(), (1600, 8)),
        (SRC(), (2500, 256)),
        (RobustSRC(), (60, 12)),
        (RobustSRC(normalize=False), (60, 12)),
        (RobustSRC(solver="split_bregman", max_iter=3), (60, 12)),
    ],
    ids=str,
)
def test_the_first_samples_cost_as_much_as_later_ones(model, shape, monkeypatch):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=shape), np.arange(shape[0]) % 4 // 3
    samples = rng.normal(size=(2, shape[1]))
    model.fit(x, y).classify(samples)  # compiles the kernels
    calls = 0

    def count(frame, event, _):
        """A clock that ticks at each call that the numerical layers make or receive."""
        nonlocal calls
        layers = ("dasksub.estimators", "dasksub.solvers")
        module = frame.f_globals.get("__name__", "")
        calls += event in ("call", "c_call") and module.startswith(layers)

    def classify():
        before = calls
        with stopwatch() as elapsed:
            sys.setprofile(count)
            try:
                model.classify(samples)
            finally:
                sys.setprofile(None)
        return elapsed.seconds, calls - before

    model.fit(x, y)
    monkeypatch.setattr(time, "perf_counter", lambda: calls)
    (first, all_of_first), (later, all_of_later) = classify(), classify()
    assert all_of_first > all_of_later
    assert first == pytest.approx(later, abs=0.01)


@pytest.mark.parametrize(("context", "counted"), [(nullcontext, 0), (refitting, 2)])
def test_set_up_counts_only_for_a_model_of_one_sample(context, counted, monkeypatch):
    spans = []
    monkeypatch.setattr(training, "span_of", lambda *a: spans.append(a) or span_of(*a))
    NSC().fit(np.eye(4), [0, 0, 1, 1]).classify(np.eye(4))  # compiles the kernels
    model = NSC().fit(np.eye(4), [0, 0, 1, 1])
    monkeypatch.setattr(time, "perf_counter", lambda: len(spans))
    with stopwatch() as elapsed, context():
        model.classify(np.eye(4))
    assert elapsed.seconds == pytest.approx(counted, abs=0.01)
