import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import dasksub
from dasksub import InputError
from dasksub.store.reader import Failure


def test_the_summary_and_the_frame_agree(study):
    frame, summary = study.to_frame(), study.summary
    assert dict(summary.sizes) == {"dataset": 1, "config": 24, "repeat": 2}
    assert frame["status"].value_counts().to_dict() == {"complete": 42, "skipped": 6}
    for row in frame.itertuples():
        cell = summary.sel(dataset=row.dataset, config=row.config, repeat=row.repeat)
        assert (cell["method"], cell["status"]) == (row.method, row.status)
        np.testing.assert_equal(cell["accuracy"].item(), row.accuracy)
    assert frame["accuracy"].isna().equals(frame["status"] != "complete")
    assert frame.loc[frame["alpha"] == "auto", "fitted_alpha"].gt(0).all()


@pytest.mark.parametrize(
    ("selection", "configs"),
    [
        ({"method": "nsc", "alpha": 1}, 6),
        ({"alpha": "auto"}, 3),
        ({"alpha": np.float64(0.05)}, 3),
        ({"rank": [3, 6.0], "corruption_fraction": 0.6 - 0.2}, 4),
        ({"method": "src", "corruption_fraction": None}, 2),
    ],
)
def test_sel_matches_by_value(study, selection, configs):
    assert study.sel(**selection).sizes["config"] == configs


def test_a_miss_lists_what_exists(study):
    with pytest.raises(KeyError, match=r"method=src has alpha=0.5\. The values are: 0.05, auto\."):
        study.sel(method="src", alpha=0.5)
    with pytest.raises(InputError, match='Did you mean "alpha"'):
        study.sel(alhpa=1)
    with pytest.raises(InputError, match="nsc, src, knn"):
        study.cube("svm")


def test_a_list_can_be_one_value(planted):
    layers = {"name": "mlp", "hidden_layer_sizes": [[4, 2], [4]]}
    results = planted(
        lambda row, _: "rw" if row["hidden_layer_sizes"] == [4] else "r", methods=layers
    )
    assert results.sel(hidden_layer_sizes=[4, 2]).accuracy.item() == 1
    assert results.sel(hidden_layer_sizes=(4,)).accuracy.item() == 0.5


def test_a_cube_has_a_dimension_for_all_that_varies(study):
    cube = study.cube("nsc")
    assert cube.accuracy.dims == ("dataset", "rank", "alpha", "corruption_fraction", "repeat")
    assert cube.accuracy.notnull().all()
    for where in ({"corruption_fraction": 0.4}, {"corruption": "none"}):
        expected = study.sel(method="nsc", rank=6, alpha=1, **where).accuracy
        found = cube.accuracy.sel(rank=6, alpha=1).sel(where)
        np.testing.assert_array_equal(found.squeeze(), expected.squeeze())
    assert study.cube("src").sel(alpha="auto").fitted_alpha.notnull().all()


def test_no_two_settings_share_a_cell_of_a_cube(planted):
    results = planted(
        lambda row, _: "r",
        protocol=[{"name": "holdout"}, {"name": "holdout", "train_per_class": 5}],
        corruptions=[
            {"name": ["pixels", "salt_and_pepper"], "fraction": [0, 0.1]},
            {"name": "none"},
        ],
        features=[{"name": "none"}, {"name": "pca", "rank": 9}],
    )
    assert (results.cube("nsc").status == "complete").sum() == len(results) == 20


def test_samples_are_lazy_and_equal_the_plain_estimator(run, sweep_of, tmp_path, digit_arrays):
    x, y, x_test, y_test = digit_arrays
    names = np.array(list("jihgfedcba"))
    dasksub.save_dataset(tmp_path / "d.zarr", x, names[y], test=(x_test, names[y_test]))
    protocol = {"name": "predefined", "max_test": [10, 30]}
    samples = run(sweep_of(datasets=[tmp_path / "d.zarr"], protocol=protocol)).samples("d")
    assert samples.prediction.chunks
    assert samples.done.sum("sample").values.ravel().tolist() == [10, 30]
    assert (np.diff(samples.row) > 0).all()

    rows, one = samples.row.values - len(x), samples.isel(config=1, repeat=0)
    model, flat = dasksub.NSC().fit(x.reshape(400, -1), names[y]), x_test.reshape(200, -1)[rows]
    np.testing.assert_array_equal(one.label, names[y_test][rows])
    np.testing.assert_array_equal(one.prediction, model.predict(flat))
    np.testing.assert_array_equal(one["class"], model.classes_)
    np.testing.assert_allclose(one.residuals, model.residuals(flat), atol=1e-4)


def test_undecided_is_never_taken_for_a_label_of_minus_one(planted, dataset_named):
    results = planted(lambda *_: "ru", datasets=[dataset_named("signs", classes=(-1, 1))])
    samples = results.samples("signs")
    assert (samples.prediction == samples.label).mean() == 0.5 == samples.undecided.mean()


def test_unfinished_work_has_no_accuracy(planted):
    outcomes = {1: "r", 2: "rr|", 3: Failure("boom", ""), 4: "|"}
    results = planted(
        lambda row, _: outcomes[row["rank"]], methods={"name": "nsc", "rank": [*outcomes]}
    )
    frame = results.to_frame()
    assert frame["status"].tolist() == ["complete", "partial", "failed", "partial"]
    assert frame["accuracy"].notna().tolist() == [True, False, False, False]
    assert results.samples("digits").done.sum("sample").values.ravel().tolist() == [200, 2, 0, 0]
    assert results.filter(rank=4).samples("digits").compute().sizes["sample"] == 0


def test_an_open_view_ignores_later_work(planted):
    before = planted(lambda *_: "rr|")
    planted(lambda *_: "r")
    assert before.samples("digits").done.sum() == before.to_frame()["n_done"].item() == 2


def test_metrics_equal_scikit_learns(study):
    chosen = {"method": "src", "alpha": 0.05, "corruption_fraction": 0.4, "repeat": 1}
    one = study.filter(**chosen).samples("digits").squeeze().compute()
    found = study.filter(**chosen).metrics("digits", top_k=3).squeeze()
    y, said = one.label.values, one.prediction.values
    assert found.accuracy == pytest.approx(metrics.accuracy_score(y, said))
    assert found.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, said))
    np.testing.assert_allclose(found.recall, metrics.recall_score(y, said, average=None))
    top = [metrics.top_k_accuracy_score(y, -one.residuals.values, k=k) for k in (1, 2, 3)]
    np.testing.assert_allclose(found.top_k, top)
    np.testing.assert_array_equal(study.confusion(**chosen), metrics.confusion_matrix(y, said))
    assert study.filter(method="knn").metrics("digits").top_k.sel(top=2).notnull().any()


def test_reconstruction_error_is_the_mean_over_clean_test_samples(run, sweep_of, digit_arrays):
    features = [{"name": ["pca", "random_projection"], "rank": 8}]
    corruptions = {"name": "pixels", "fraction": 0.5}
    frame = run(sweep_of(features=features, corruptions=corruptions)).to_frame()
    x, x_test = (digit_arrays[i].reshape(-1, 64).astype(float) for i in (0, 2))
    x, x_test = x - x.mean(axis=0), x_test - x.mean(axis=0)
    basis = np.linalg.svd(x, full_matrices=False)[2][:8]
    expected = ((x_test - x_test @ basis.T @ basis) ** 2).sum(axis=1).mean()
    np.testing.assert_allclose(frame["reconstruction_error"], [expected, np.nan], rtol=1e-3)


def test_earlier_sweeps_appear_once(planted):
    planted(
        lambda *_: "r",
        methods={"name": "nsc", "rank": [1, 2]},
        protocol={"name": "predefined", "max_test": 9},
    )
    planted(lambda *_: "r", methods={"name": "nsc", "rank": [1, 2]})
    latest = planted(lambda *_: "r", methods={"name": "nsc", "rank": [2, 3]})
    assert latest.to_frame()["rank"].tolist() == [2, 3]
    assert dasksub.open_results(latest.folder, all=True).to_frame()["rank"].tolist() == [2, 3, 1]


def test_changed_data_never_mixes_and_renamed_data_does(planted, dataset_named):
    planted(lambda *_: "w", datasets=[path := dataset_named("a")], methods={"name": "knn"})
    shutil.rmtree(path)
    planted(lambda *_: "r", datasets=[path := dataset_named("a", seed=1)], methods={"name": "knn"})
    every = dasksub.open_results(planted(lambda *_: "r", datasets=[path]).folder, all=True)
    assert every.sel(dataset="a").accuracy.values.tolist() == [[1], [1]]
    old = every.summary.isel(dataset=1)
    assert old.dataset.item().startswith("a@")
    assert old.status.values.ravel().tolist() == ["absent", "complete"]

    planted(lambda *_: "r", datasets=[path.rename(path.with_name("b.zarr"))])
    assert dasksub.open_results(every.folder, all=True).sel(dataset="b").sizes["config"] == 2


def test_the_summary_loads_no_heavy_library(study):
    code = "import sys, dasksub; dasksub.open_results(sys.argv[1]).summary; print(*sys.modules)"
    ran = subprocess.run(
        [sys.executable, "-c", code, study.folder], capture_output=True, check=True
    )
    heavy = {"sklearn", "numba", "matplotlib", "scipy.stats", "distributed"}
    assert heavy.isdisjoint(ran.stdout.decode().split())


@pytest.mark.parametrize("kind", [set, pd.Series, pd.Index, pd.array, np.array, dict.fromkeys])
def test_any_collection_selects_its_values(kind, study):
    wanted = kind(["src", "knn"])
    chosen = study.filter(method=wanted.keys() if isinstance(wanted, dict) else wanted)
    assert set(chosen.to_frame()["method"]) == {"src", "knn"}
