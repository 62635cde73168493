"""Settings are chosen on validation rows, and test rows shape nothing."""

import numpy as np
import pytest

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
        fitted = [*pipeline.state(0), *pipeline.state(1), pipeline.training(2).x]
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
