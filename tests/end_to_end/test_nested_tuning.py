"""Under cross-validation, no row shapes the choice under which it is scored."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import dasksub
from dasksub.folds import choice_numbers
from dasksub.stages.registry import PROTOCOLS
from dasksub.tuning.nesting import MIXED

NEIGHBOURS = [1, 3, 5, 9]
CROSSED = [
    {"name": "kfold", "folds": 7},
    {"name": "leave_one_out"},
    {"name": "leave_one_out", "groups": "subject"},
]


@pytest.fixture
def noise():
    """Sixty rows on which every setting is right by luck alone, so that the folds disagree."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(60, 20)), np.arange(60) % 2, {"subject": rng.integers(0, 12, 60)}


@pytest.fixture
def sweep_on(tmp_path, noise):
    def sweep(protocol, x=noise[0], name="d", method=None):
        path = tmp_path / f"{name}.zarr"
        if not path.exists():
            dasksub.save_dataset(path, x, noise[1], metadata=noise[2])
        return {
            "results": tmp_path / name,
            "datasets": [path],
            "protocol": {"validation": 0.3} | protocol,
            "methods": [method or {"name": "knn", "n_neighbors": NEIGHBOURS}],
        }

    return sweep


def rows_of(sweep):
    """The split, and each test row's choice fold."""
    given = dict(sweep["protocol"])
    protocol, dataset = (
        PROTOCOLS[given.pop("name")](**given),
        dasksub.open_dataset(*sweep["datasets"]),
    )
    return protocol.split(dataset, 0, 0), choice_numbers(
        protocol.outline(dataset, 0, 0).choice_folds
    )


@pytest.mark.parametrize("protocol", CROSSED)
def test_other_values_in_a_folds_rows_change_nothing_that_it_chooses_by(
    protocol, sweep_on, noise, run
):
    nsc, steps = {"name": "nsc", "rank": [1, 4]}, {"features": [{"name": "standardise"}]}
    split, choices = rows_of(sweep_on(protocol))
    other = noise[0].copy()
    other[split.test[choices == 2]] += 5

    def residuals(x, name):
        results = run(sweep_on(protocol | {"max_test": 1}, x, name, nsc) | steps)
        store, entry = results.store, results.manifest.entries[0]
        parts = [f"validation/{fold}" for fold in range(5)]
        return [store.samples(entry.key, part, entry.n_validation)["residuals"] for part in parts]

    before, after = residuals(noise[0], "d"), residuals(other, "e")
    assert list(map(np.array_equal, before, after)) == [False, False, True, False, False]


@pytest.mark.parametrize("protocol", CROSSED)
def test_the_tuned_figure_is_that_of_a_plain_nested_loop(protocol, sweep_on, noise, run, work_of):
    x, y, _ = noise
    sweep, best_only = sweep_on(protocol), sweep_on(protocol | {"test": "best"})
    split, choices = rows_of(sweep)
    assert work_of(best_only) == (len(split.test), 0)
    only_best = dasksub.open_results(sweep["results"])
    frame = only_best.to_frame()
    assert "The folds chose different" in str(only_best.table(tune=False))
    assert "The folds chose different" not in str(only_best.table())
    results = run(sweep)
    samples = results.samples("d").compute().isel(repeat=0)
    right = samples.prediction == samples.label
    ties = [config.tie_break for config in results.manifest.configs]

    correct, chosen = 0, []
    for fold in range(5):
        train, tune = np.sort(split.test[choices != fold]), split.validation
        models = [KNeighborsClassifier(k).fit(x[train], y[train]) for k in NEIGHBOURS]
        best = max(range(4), key=lambda i: (models[i].score(x[tune], y[tune]), ties[i]))
        correct += int(right.sel(config=best, sample=split.test[choices == fold]).sum())
        chosen.append(f"n_neighbors={NEIGHBOURS[best]}")
    assert len(set(chosen)) > 1
    expected = pytest.approx(correct / len(split.test))
    assert results.best()[["accuracy", "fold_choices"]].values.tolist() == [
        [expected, "; ".join(chosen)]
    ]
    assert frame.query("status == 'complete'").accuracy.tolist() == [expected]
    assert frame.query("status == 'complete'").reason.tolist() == [MIXED]
    assert f"{100 * correct / len(split.test):.1f}" in str(results.table())
    assert results.confusion().to_numpy().trace() == correct


def test_a_nested_search_by_halving_widens_and_resumes(sweep_of, run, work_of):
    def sweep(**protocol):
        protocol |= {"name": "kfold", "folds": 3, "validation": 0.4, "search": "halving"}
        return sweep_of(protocol=protocol, methods=[{"name": "nsc", "rank": [1, 2, 3, 8, 12]}])

    assert work_of(sweep(max_test=50)) == (50, 0)
    assert work_of(sweep()) == (310, 50)
    assert not dasksub.plan(sweep()).jobs
    results = run(sweep())
    assert results.to_frame().status[0] == "stopped"
    assert results.best().accuracy.item() > 0.9


def test_the_rounds_of_a_nested_halving_share_their_fits(sweep_of, run, tmp_path):
    log = tmp_path / "fits"

    class Logged(KNeighborsClassifier):
        def fit(self, x, y):
            with log.open("a") as file:
                file.write(f"{self.n_neighbors} {x.sum()}\n")
            return super().fit(x, y)

    protocol = {"name": "kfold", "folds": 2, "validation": 0.4, "search": "halving"}
    run(sweep_of(protocol=protocol, methods=[{"name": Logged, "n_neighbors": [1, 9, 40]}]))
    fits = log.read_text().splitlines()
    assert len(fits) == len(set(fits)) == 2 * 3 + 2
