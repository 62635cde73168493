"""Settings are chosen on validation rows, and test rows shape nothing."""

import numpy as np
import pytest
from sklearn import metrics

import dasksub
from dasksub.pipeline.fitting import Pipeline

RANKS = [1, 2, 8]
TUNED = {
    "protocol": {"name": "predefined", "validation": 0.25, "test": "best"},
    "methods": [{"name": "nsc", "rank": RANKS, "alpha": 0}],
}


def test_only_the_chosen_setting_meets_the_test_rows(run, work_of, sweep_of):
    assert work_of(sweep_of(**TUNED)) == (200, 0)
    frame = run(sweep_of(**TUNED)).to_frame()
    winner = frame.validation_accuracy.idxmax()
    assert frame.status.tolist() == ["complete" if i == winner else "skipped" for i in range(3)]
    assert frame.accuracy.notna().sum() == 1

    reordered = TUNED | {"methods": [{"name": "nsc", "rank": RANKS[::-1], "alpha": 0}]}
    assert work_of(sweep_of(**reordered)) == (0, 200)
    everything = TUNED | {"protocol": TUNED["protocol"] | {"test": "all"}}
    assert work_of(sweep_of(**everything)) == (400, 200)


@pytest.mark.parametrize("change", ["rows", "labels"])
def test_changing_the_test_part_changes_no_fit_and_no_choice(
    run, sweep_of, tmp_path, digit_arrays, change
):
    x, y, x_test, y_test = digit_arrays
    other = (x_test[::-1] * 9, y_test) if change == "rows" else (x_test, (y_test + 1) % 10)
    found = []
    for name, test in [("real", (x_test, y_test)), ("other", other)]:
        dasksub.save_dataset(tmp_path / f"{name}.zarr", x, y, test=test)
        steps = [{"name": "standardise"}, {"name": "pca", "rank": 20}]
        sweep = sweep_of(
            datasets=[tmp_path / f"{name}.zarr"],
            corruptions=[{"name": "pixels", "on": "both", "fraction": 0.1}],
            features=[{"steps": steps}],
            **TUNED,
        )
        results, pipeline = run(sweep), Pipeline(dasksub.plan(sweep).expansion.evaluations[0].spec)
        frame, tuning = results.to_frame(), results.samples(name, part="validation")
        fitted = [pipeline.training(depth).x for depth in (1, 2)]
        found.append((frame.accuracy.max(), frame.status, tuning.residuals.values, *fitted))

    (real_accuracy, real_choice, *real), (other_accuracy, other_choice, *changed) = found
    assert real_accuracy > other_accuracy + 0.3
    assert real_choice.equals(other_choice)
    for before, after in zip(real, changed, strict=True):
        np.testing.assert_allclose(before, after, atol=1e-5)


def test_a_tie_is_broken_alike_however_many_rows_are_tested(work_of, sweep_of):
    tied = [{"name": "crc", "alpha": [1 + step * 1e-9 for step in range(12)]}]
    for max_test, expected in [(20, (20, 0)), (30, (10, 20)), (40, (10, 30))]:
        protocol = TUNED["protocol"] | {"max_test": max_test}
        assert work_of(sweep_of(protocol=protocol, methods=tied)) == expected


@pytest.mark.parametrize("protocol", ["holdout", "kfold"])
def test_halving_stops_losers_resumes_and_widens(run, sweep_of, tmp_path, protocol):
    def sweep(ranks, **keys):
        rows = {"name": protocol, "validation": 0.45, "max_test": 20, "search": "halving"}
        return sweep_of(protocol=rows, methods={"name": "nsc", "rank": ranks, "alpha": 0}, **keys)

    ranks = [1, 2, 3, 5, 8, 12, 16, 20]
    planned = dasksub.plan(sweep(ranks))
    least, most = planned.workload("validation").pending, planned.most_validation
    results = run(sweep(ranks))
    frame, scored = results.to_frame(), dasksub.plan(sweep(ranks)).workload("validation")
    assert least <= scored.stored < 0.7 * most
    assert scored.pending == 0
    assert not dasksub.plan(sweep(ranks)).jobs
    assert {"stopped", "complete"} <= set(frame.status) <= {"stopped", "complete", "skipped"}
    assert "of 270 validation rows" in frame.reason[0]

    elsewhere = {"results": tmp_path / "widened"}
    run(sweep(ranks[::2], **elsewhere))
    columns = ["rank", "status", "reason", "accuracy"]
    assert run(sweep(ranks, **elsewhere)).to_frame()[columns].equals(frame[columns])


def test_tune_on_changes_the_choice_and_computes_nothing_again(run, work_of, sweep_of, tmp_path):
    random = np.random.default_rng(0)
    y = np.where(random.random(600) < 0.12, "rare", "common")
    x = random.normal(size=(600, 3)) + 0.7 * (y == "rare")[:, None]
    dasksub.save_dataset(tmp_path / "skewed.zarr", x, y)
    oracles = {
        "accuracy": lambda own: metrics.accuracy_score(own.label, own.prediction),
        "balanced_accuracy": lambda own: metrics.balanced_accuracy_score(own.label, own.prediction),
        "macro_f1": lambda own: metrics.f1_score(own.label, own.prediction, average="macro"),
        "auc": lambda own: metrics.roc_auc_score(own.label, np.diff(own.score)[:, 0]),
    }
    choices = set()
    for name, oracle in oracles.items():
        sweep = sweep_of(
            datasets=[tmp_path / "skewed.zarr"],
            protocol={"name": "holdout", "validation": 0.3, "tune_on": name},
            methods={"name": "knn", "n_neighbors": [1, 5, 45]},
        )
        assert name == "accuracy" or work_of(sweep)[0] == 0
        results = run(sweep)
        rows = results.samples("skewed", "validation").isel(repeat=0).compute()
        expected = [oracle(rows.isel(config=config)) for config in range(3)]
        (best,) = results.best().itertuples()
        assert getattr(best, f"validation_{name}") == pytest.approx(max(expected))
        choices.add(best.n_neighbors)
    assert len(choices) > 1
