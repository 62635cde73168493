"""A distributed sweep gives what the plain estimators give."""

import dask
import numpy as np
import pytest
from distributed import default_client
from sklearn import metrics, model_selection, preprocessing
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import dasksub
from dasksub.pipeline import fitting
from dasksub.pipeline.cache import Cache
from dasksub.stages.protocols import KFold

ESTIMATORS = {
    "nsc": dasksub.NSC,
    "robust_nsc": dasksub.RobustNSC,
    "src": dasksub.SRC,
    "robust_src": dasksub.RobustSRC,
    "crc": dasksub.CRC,
    "knn": KNeighborsClassifier,
    "svm": SVC,
}


def only(results, dataset):
    return results.samples(dataset).isel(config=0, repeat=0).compute()


def table(path):
    dataset = dasksub.open_dataset(path)
    return dataset.read(np.arange(dataset.n_samples)), dataset.classes[dataset.labels()].astype(str)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_method(run, sweep_of, digit_arrays, name):
    x, y, x_test, y_test = digit_arrays
    x, x_test = x.reshape(-1, 64).astype("float32"), x_test.reshape(-1, 64).astype("float32")
    estimator = ESTIMATORS[name]().fit(x, y)
    results = run(sweep_of(methods=[{"name": name}]))
    samples = only(results, "digits")

    np.testing.assert_array_equal(samples.row, np.arange(400, 600))
    np.testing.assert_array_equal(samples.label, y_test)
    assert np.mean(samples.prediction.values == estimator.predict(x_test)) >= 0.995
    assert results.to_frame().accuracy.item() == np.mean(samples.prediction.values == y_test)
    if hasattr(estimator, "residuals"):
        np.testing.assert_allclose(samples.residuals, estimator.residuals(x_test), rtol=0.02)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("name", ["nsc", "robust_nsc", "src", "robust_src", "crc", "knn"])
def test_leave_one_out_equals_refitting(run, sweep_of, wine_path, name, scaled):
    model = make_pipeline(*[preprocessing.StandardScaler()] * scaled, ESTIMATORS[name]())
    splitter = model_selection.LeaveOneOut()
    expected = model_selection.cross_val_predict(model, *table(wine_path), cv=splitter)
    sweep = sweep_of(
        datasets=[wine_path],
        protocol={"name": "leave_one_out"},
        features=[{"name": "standardise" if scaled else "none"}],
        methods=[{"name": name}],
    )
    assert only(run(sweep), "wine").prediction.values.tolist() == expected.tolist()


def test_folds_form_one_row_and_equal_cross_validation(run, sweep_of, wine_path):
    split = KFold(folds=3).split(dasksub.open_dataset(wine_path), 0, 0)
    folds = [(split.training_rows(fold), split.test[fold::3]) for fold in range(3)]
    model = make_pipeline(preprocessing.MinMaxScaler(), SVC())
    expected = model_selection.cross_val_predict(model, *table(wine_path), cv=folds)
    keys = {"protocol": {"name": "kfold", "folds": 3}, "features": [{"name": "minmax"}]}
    results = run(sweep_of(datasets=[wine_path], methods=[{"name": "svm"}], **keys))
    assert results.to_frame().n_test.tolist() == [60]
    assert only(results, "wine").prediction.values.tolist() == expected.tolist()


@pytest.mark.parametrize("centring", ["consistent", "slides"])
def test_a_decomposition_and_its_error_on_clean_images(run, sweep_of, digit_arrays, centring):
    x, y, x_test, _ = digit_arrays
    step = dasksub.GKRSL(rank=4, centring=centring)
    nearest = KNeighborsClassifier(1).fit(step.fit_transform(x).reshape(400, -1), y)
    results = run(
        sweep_of(
            corruptions=[{"name": "none"}, {"name": "pixels", "fraction": 0.5}],
            features=[{"name": "gkrsl", "rank": 4, "centring": centring}],
            methods=[{"name": "knn", "n_neighbors": 1}],
        )
    )
    expected = nearest.predict(step.transform(x_test).reshape(200, -1))
    np.testing.assert_array_equal(only(results, "digits").prediction, expected)
    lost = step.reconstruction_error(x_test).mean()
    np.testing.assert_allclose(results.to_frame().reconstruction_error, [lost, lost], rtol=1e-4)


def test_a_training_set_beyond_memory_is_fitted_across_the_cluster(
    run, sweep_of, tmp_path, monkeypatch, request
):
    sweep = sweep_of(
        corruptions=[{"name": "scale", "on": "train", "fraction": 0.1, "magnitude": 9}],
        features=[{"name": "gkrsl", "rank": 4}],
    )
    in_memory = only(run(sweep), "digits")
    # The fitting task opens a client, which would stay the default of this whole process.
    request.addfinalizer(lambda: default_client().close())
    for name in ("fitting._TRAINING", "fitting._STATES", "fitting._MODELS", "scoring._FEATURES"):
        monkeypatch.setattr(f"dasksub.pipeline.{name}", Cache(10**9))
    monkeypatch.setattr("dasksub.pipeline.split_loader.PIECE_VALUES", 64 * 150)
    depths, whole = [], fitting.Pipeline.training
    monkeypatch.setattr(fitting.Pipeline, "training", lambda s, d: depths.append(d) or whole(s, d))
    with dask.config.set({"dasksub.training-memory": "50kB"}):
        streamed = only(run(sweep | {"results": tmp_path / "streamed"}), "digits")
    assert set(depths) == {1}  # the raw images were never held whole
    np.testing.assert_allclose(streamed.residuals, in_memory.residuals, atol=1e-4)


def test_clustering_scores_the_real_rows_only(run, sweep_of):
    results = run(
        sweep_of(
            protocol={"name": "clustering", "classes": [[0, 1, 4]]},
            corruptions=[{"name": "added_noise_images", "count": 20}],
            features=[{"name": "gkrsl", "rank": 5}],
            methods=[{"name": "kmeans", "seeding": ["k-means++", "density_peaks"]}],
        )
    )
    frame, samples = results.to_frame(), only(results, "digits")
    assert set(samples.label.values) == {0, 1, 4}
    assert frame.n_test.tolist() == [samples.sizes["sample"]] * 2
    assert frame.accuracy[0] == np.mean(samples.label.values == samples.prediction.values) > 0.7
    nmi = metrics.normalized_mutual_info_score(samples.label, samples.prediction)
    assert frame.nmi[0] == pytest.approx(nmi)


def test_a_zero_code_is_undecided_and_not_class_zero(run, sweep_of):
    frame = run(sweep_of(methods=[{"name": "src", "alpha": 2}])).to_frame()
    assert (frame.accuracy.item(), frame.n_undecided.item()) == (0, 200)


def test_the_network_learns_whatever_the_datas_range(run, sweep_of, tmp_path, digit_arrays):
    x, y, x_test, y_test = digit_arrays
    dasksub.save_dataset(tmp_path / "d.zarr", 1e4 + 50.0 * x, y, test=(1e4 + 50.0 * x_test, y_test))
    sweep = sweep_of(datasets=[tmp_path / "d.zarr"], methods=[{"name": "mlp"}])
    assert run(sweep).to_frame().accuracy.item() > 0.75
