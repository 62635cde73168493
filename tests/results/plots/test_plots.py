import shutil

import numpy as np
import pytest
from matplotlib import pyplot

from dasksub import InputError
from dasksub.results.plots.replay import Replay

HARD = {"method": "src", "alpha": 0.05, "corruption_fraction": 0.4}


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_a_curve_starts_from_clean_data_and_has_its_band(study):
    ax = study.plot.accuracy("corruption_fraction", method="src", alpha=0.05)
    accuracy = 100 * study.cube("src").accuracy.sel(alpha=0.05).squeeze()
    mean, deviation = accuracy.mean("repeat"), accuracy.std("repeat", ddof=1)
    np.testing.assert_allclose(ax.lines[0].get_data(), [[0, 0.2, 0.4], mean])
    assert ax.collections[0].get_paths()[0].vertices[:, 1].min() == pytest.approx(
        (mean - deviation).min()
    )


def test_an_axis_may_mix_text_and_numbers(study):
    ax = study.plot.accuracy("alpha", method="src")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.05", "auto"]


def test_a_heat_map_holds_the_means_and_pools_nothing_else(study):
    ax = study.plot.heatmap("rank", "alpha", method="nsc", corruption_fraction=0.4)
    means = study.cube("nsc").accuracy.sel(corruption_fraction=0.4).mean(["dataset", "repeat"])
    np.testing.assert_allclose(ax.images[0].get_array(), 100 * means.transpose("alpha", "rank"))
    with pytest.raises(InputError, match="corruption varies too"):
        study.plot.heatmap("rank", "alpha", method="nsc")


def test_cost_has_a_point_for_each_setting(study):
    assert [len(line.get_xdata()) for line in study.plot.cost(corruption="none").lines] == [4, 2, 1]


def test_one_evaluation_must_be_selected(study):
    with pytest.raises(InputError, match=r"Select by alpha \(0.05, auto\)"):
        study.plot.confusion(method="src", corruption="none")


def test_mistakes_are_the_worst_as_the_method_saw_them(study, digit_arrays):
    one = study.filter(**HARD, repeat=0).samples("digits").squeeze().compute()
    margin = one.residuals.sel({"class": one.label}) - one.residuals.min("class")
    worst = margin.sortby(-margin).row.values[:3]
    figure = study.plot.mistakes(3, **HARD)
    assert [ax.get_xlabel() for ax in figure.axes] == [f"row {row}" for row in worst]
    changed = figure.axes[0].images[0].get_array() != digit_arrays[2][worst[0] - 400]
    assert 0.3 < changed.mean() < 0.5


@pytest.mark.parametrize("protocol", ["holdout", "kfold", "leave_one_out"])
@pytest.mark.parametrize("features", [{"name": "none"}, {"name": "pca", "rank": 12}])
def test_an_explanation_retraces_the_stored_result(run, sweep_of, protocol, features):
    results = run(
        sweep_of(
            protocol={"name": protocol, "max_test": 5, "classes": [[3, 5, 8]]},
            corruptions={"name": "pixels", "on": "both", "fraction": 0.1},
            features=features,
            methods={"name": "src", "alpha": [0.05, 0.2]},
        )
    )
    for record in results.records(1)[:3]:
        found = Replay(results, 1).explain(record, 2).explanation
        np.testing.assert_allclose(found.residuals, record["residuals"], atol=2e-3)
        assert record["row"] not in found.atoms
        assert set(found.atom_classes) <= {3, 5, 8}


def test_explain_draws_and_refuses(study):
    titles = {ax.get_title() for ax in study.plot.explain(**HARD).axes}
    assert {"sample", "fit", "error set aside"} <= titles
    with pytest.raises(InputError, match="not a test row"):
        study.plot.explain(0, **HARD)
    with pytest.raises(InputError, match="no code or residuals"):
        study.plot.explain(method="knn", corruption="none")


def test_samples_of_changed_data_are_not_shown(planted, dataset_named):
    results = planted(lambda *_: "rw", datasets=[path := dataset_named("a")])
    shutil.rmtree(path)
    dataset_named("a", seed=1)
    with pytest.raises(InputError, match="has changed"):
        results.plot.mistakes()
