"""Users' classifiers, feature steps and corruptions, given as objects, against scikit-learn."""

import threading

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.datasets import load_wine
from sklearn.decomposition import NMF
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import dasksub
from dasksub.store.reader import StoreReader

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
KNN = [{"name": "knn"}]


def stored(results):
    """Each evaluation's records, in the order of the dataset's rows."""
    frame, store = results.to_frame(), StoreReader(results.folder)
    assert set(frame.status) == {"complete"}, frame.reason.dropna().tolist()
    found = [store.samples(one.key, "test", one.n_test) for one in frame.itertuples()]
    return [one[one["row"].argsort()] for one in found]


@pytest.fixture
def predicted(digit_arrays):
    """What an estimator predicts for the digits, with no sweep."""
    x, y, test, _ = digit_arrays
    x, test = (one.reshape(len(one), -1).astype("float32") for one in (x, test))
    return lambda estimator: estimator.fit(x, y).predict(test).tolist()


def test_a_pipeline_has_nested_parameters_as_axes(run, sweep_of, predicted):
    pipeline, last = make_pipeline(StandardScaler(), SVC()), [GaussianNB(), LogisticRegression()]
    methods = [{"name": pipeline, "svc__C": [0.1, 10]}, {"name": lambda: pipeline, "svc": last}]
    expected = [SVC(C=0.1), SVC(C=10), *last]
    for records, one in zip(stored(run(sweep_of(methods=methods))), expected, strict=True):
        assert records["prediction"].tolist() == predicted(make_pipeline(StandardScaler(), one))
        assert records["score"].shape == (200, 10)
    assert not hasattr(pipeline[-1], "classes_") and pipeline[-1].C == 1


def test_none_and_class_weights_can_be_written_as_in_toml(run, sweep_of, predicted):
    methods = [{"name": "svm", "class_weight": ["None", {"3": 0.01}]}]
    plain, weighted = (one["prediction"].tolist() for one in stored(run(sweep_of(methods=methods))))
    assert plain == predicted(SVC()) != weighted == predicted(SVC(class_weight={3: 0.01}))


def test_a_step_gives_the_features_of_a_scikit_learn_pipeline(run, sweep_of, predicted):
    options = {"n_components": 6, "max_iter": 5, "random_state": 0}
    lda = {"name": "sklearn.discriminant_analysis:LinearDiscriminantAnalysis", "n_components": 3}
    features = [{"steps": [{"name": "sklearn.decomposition:NMF"} | options, lda]}]
    (records,) = stored(run(sweep_of(features=features, methods=KNN)))
    steps = NMF(**options), LinearDiscriminantAnalysis(n_components=3), KNeighborsClassifier()
    assert records["prediction"].tolist() == predicted(make_pipeline(*steps))


def test_under_leave_one_out_a_supervised_step_never_meets_the_row(run, sweep_of, tmp_path):
    # Fitted on every row, it would tell random labels apart.
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(24, 18)), np.array(["a", "b"] * 12)
    dasksub.save_dataset(tmp_path / "noise.zarr", x, y)
    sweep = sweep_of(datasets=[tmp_path / "noise.zarr"], protocol={"name": "leave_one_out"})
    step = LinearDiscriminantAnalysis()
    (records,) = stored(run(sweep | {"features": [{"name": step}], "methods": KNN}))
    expected = cross_val_predict(
        make_pipeline(step, KNeighborsClassifier()), x, y, cv=LeaveOneOut()
    )
    assert records["prediction"].tolist() == (expected == "b").tolist()
    assert (expected == y).mean() < 0.8


def test_a_stage_may_ask_for_images(run, sweep_of, predicted):
    class TopHalf(TransformerMixin, BaseEstimator):
        def fit(self, x):
            return self

        def transform(self, x):
            return x[:, :4, :]

        def __sklearn_tags__(self):
            tags = super().__sklearn_tags__()
            tags.input_tags.three_d_array = True
            return tags

    class Rows(GaussianNB):
        def fit(self, x, y):
            return super().fit(x.sum(axis=2), y)

        def predict(self, x):
            return super().predict(x.sum(axis=2))

    sweep = sweep_of(features=[{"name": TopHalf}], methods=[{"name": Rows, "flatten": False}])
    sums = FunctionTransformer(lambda x: x.reshape(-1, 8, 8)[:, :4].sum(axis=2))
    assert stored(run(sweep))[0]["prediction"].tolist() == predicted(
        make_pipeline(sums, GaussianNB())
    )


def test_a_corruption_draws_by_row_and_is_keyed_on_what_it_uses(run, work_of, sweep_of):
    class Corner(ClassifierMixin, BaseEstimator):
        def fit(self, x, y):
            return self

        def predict(self, x):
            return x[:, 0].astype(int)

    def sweep(most, **keys):
        def mark(x, rng, least=0):
            x[0, 0] = rng.integers(least, most)
            return x

        corruptions = [{"name": mark, "least": [0, 5]}]
        return sweep_of(corruptions=corruptions, methods=[{"name": Corner}], **keys)

    few = stored(run(sweep(10, protocol={"max_test": 30})))[0]
    assert work_of(sweep(10)) == (340, 60)
    low, high = stored(run(sweep(10, results=sweep(10)["results"] / "again")))
    assert set(low["prediction"]) == set(range(10)) and set(high["prediction"]) == set(range(5, 10))
    assert few["prediction"].tolist() == low["prediction"][few["row"] - 400].tolist()
    assert work_of(sweep(9)) == (400, 0)


def test_bad_output_fails_only_its_own_evaluations_and_names_the_code(run, sweep_of):
    def step(function):
        return {"name": FunctionTransformer(function)}

    def shrink(x, rng):
        return x[1:]

    def gaps(x, rng):
        return x * np.nan

    steps = {
        "one row of features for each": step(lambda x: x[1:]),
        "FunctionTransformer returned NaN": step(lambda x: x * np.nan),
        "FunctionTransformer raised ZeroDivisionError": step(lambda x: 1 / 0),
        "pca has rank = 9": {"steps": [step(lambda x: x[:, :5]), {"name": "pca", "rank": 9}]},
    }
    corruptions = {
        "shrink returned shape (7, 8) for a sample of shape (8, 8)": {"name": shrink},
        "NaN after gaps, which knn cannot take": {"name": gaps},
    }
    for section, blocks in ("features", steps), ("corruptions", corruptions):
        sweep = sweep_of(methods=KNN, **{section: [*blocks.values(), {"name": "none"}]})
        frame = run(sweep).to_frame()
        assert frame.status.tolist() == ["failed"] * len(blocks) + ["complete"]
        for cause, reason in zip(blocks, frame.reason, strict=False):
            assert cause in reason


@pytest.mark.parametrize(
    ("section", "block", "cause"),
    [
        ("methods", {"name": StandardScaler()}, "has no predict method"),
        ("methods", {"name": make_pipeline(SVC()), "svc__c": 1}, 'no parameter "svc__c"'),
        ("methods", {"name": make_pipeline(SVC()), "svc__C": -1}, "'C' parameter of SVC"),
        ("methods", {"name": "math:pi"}, "is a float"),
        ("features", {"name": "sklearn.manifold:TSNE"}, "has no transform method"),
        ("features", {"name": lambda x: x}, "FunctionTransformer"),
        ("corruptions", {"name": lambda x: x}, "a sample and a generator"),
        ("corruptions", {"name": lambda x, rng, size=1: x, "sise": 2}, 'no parameter "sise"'),
        ("corruptions", {"name": "none", "label": 3}, "label must be one line of text"),
    ],
)
def test_unsuitable_code_is_refused_in_the_plan(sweep_of, section, block, cause):
    with pytest.raises(dasksub.InputError, match=cause):
        dasksub.plan(sweep_of(**{section: [block]}))


def test_a_subclass_of_ours_shares_its_grid_and_leaves_rows_out(run, sweep_of, tmp_path):
    class Mine(dasksub.SRC):
        def __init__(self, percent=1):
            super().__init__(alpha=percent / 100)
            self.percent = percent

    dasksub.save_dataset(tmp_path / "wine.zarr", *(one[::3] for one in load_wine(return_X_y=True)))
    methods = [{"name": Mine, "percent": [1, 20]}, {"name": "src", "alpha": [0.01, 0.2]}]
    protocol = {"name": "leave_one_out"}
    sweep = sweep_of(datasets=[tmp_path / "wine.zarr"], protocol=protocol, methods=methods)
    jobs = dasksub.plan(sweep).jobs
    assert [(len(job.keys), job.method.supports_leave_out) for job in jobs] == [(2, True)] * 2
    found = stored(run(sweep))
    for mine, ours in zip(found[:2], found[2:], strict=True):
        np.testing.assert_allclose(mine["residuals"], ours["residuals"], atol=1e-5)


def test_what_a_subclass_overrides_is_what_runs(run, sweep_of, predicted):
    class Fewer(dasksub.CRC):
        def fit(self, x, y):
            return super().fit(x[: int(40 * self.alpha)], y[: int(40 * self.alpha)])

    class Contrary:
        def predict(self, x):
            return self.classes_[self.residuals(x).argmax(axis=1)]

    class Mixed(Contrary, dasksub.CRC):
        pass

    found = stored(run(sweep_of(methods=[{"name": [Fewer, Mixed], "alpha": [1, 2]}])))
    expected = [kind(alpha=alpha) for kind in (Fewer, Mixed) for alpha in (1, 2)]
    assert [one["prediction"].tolist() for one in found] == list(map(predicted, expected))


def test_labels_are_in_the_manifest_and_in_no_key(sweep_of, digits_path):
    plain = sweep_of(corruptions=[{"name": "none"}], features=[{"name": "unit_length"}])
    labelled = sweep_of(
        datasets=[{"name": digits_path, "label": "Digits"}],
        protocol={"label": "Given"},
        corruptions=[{"name": "none", "label": "Clean"}],
        features=[{"steps": [{"name": "unit_length", "label": "Unit"}]}],
        methods=[{"name": "nsc", "label": "A"}, {"name": "nsc", "label": "B"}],
    )
    manifest, (entry,) = dasksub.plan(labelled).manifest, dasksub.plan(plain).manifest.entries
    assert [one.key for one in manifest.entries] == [entry.key] * 2
    assert manifest.datasets[0].name == "Digits"
    first, second = manifest.configs
    assert first.labels == {
        "method": "A",
        "protocol": "Given",
        "corruption": "Clean",
        "features": "Unit",
    }
    assert first.context != second.context


def test_a_corruption_that_hangs_times_out_for_every_method_that_waits_on_it(run, sweep_of):
    def stuck(x, rng):
        # Not one endless wait: an exception left pending on a thread hangs Python 3.11's profilers.
        while True:
            threading.Event().wait(0.01)

    corruptions = [{"name": stuck, "on": "train", "timeout": 0.2}, {"name": "none"}]
    frame = run(sweep_of(corruptions=corruptions, methods=[{"name": ["knn", "svm"]}])).to_frame()
    assert frame.status.tolist() == ["failed"] * 2 + ["complete"] * 2
    assert frame.reason[:2].str.startswith("stuck took longer than its timeout").all()
