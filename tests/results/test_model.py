import shutil
import subprocess
import sys

import joblib
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

import dasksub
from dasksub import InputError
from dasksub.cli import main

MINE = """
import numpy as np
from scipy import sparse

class Signs:
    '''It writes to its input, and gives sparse integers.'''
    def fit(self, x):
        self.middle = np.median(x, axis=0)
    def transform(self, x):
        x -= self.middle
        return sparse.csr_array((x > 0).astype(int))

class Centroids:
    def fit(self, x, y):
        self.names = np.unique(y)
        self.means = np.array([x[y == name].mean(axis=0) for name in self.names])
    def predict(self, x):
        return self.names[((x[:, None] - self.means) ** 2).sum(axis=2).argmin(axis=1)]

class Unseeded(Centroids):
    def predict(self, x):
        return np.random.default_rng().choice(self.names, len(x))
"""


def stored(results, **selection):
    """The test rows and predictions of one evaluation."""
    chosen = results.filter(**selection)
    samples = chosen.samples(chosen.to_frame().dataset.item()).squeeze().compute()
    samples = samples.isel(sample=samples.done.values)
    return samples.row.values, samples.prediction.values


@pytest.fixture
def table(tmp_path):
    """Wine, with labels whose natural order is not their sorted one."""
    x, y = load_wine(return_X_y=True)
    labels = np.array(["s2", "s10", "s1"])[y]
    dasksub.save_dataset(tmp_path / "wine.zarr", x, labels)
    return tmp_path / "wine.zarr", x, labels


@pytest.mark.parametrize(
    ("method", "steps"),
    [
        ({"name": "src"}, [{"name": "downsample", "factor": 2}, {"name": "constant"}]),
        ({"name": "nsc", "rank": 2}, [{"name": "random_projection", "rank": 5}]),
        ({"name": "knn"}, [{"name": "2dsvd", "rank": 3, "centring": "slides"}]),
        ({"name": "svm"}, [{"name": "minmax"}, {"name": "pca", "rank": 4, "centre": True}]),
        ({"name": "mlp", "max_iter": 15}, []),
    ],
    ids=lambda value: value["name"] if isinstance(value, dict) else "",
)
def test_it_gives_the_stored_predictions_from_raw_samples(
    method, steps, sweep_of, run, digit_arrays, tmp_path
):
    noise = [{"name": "label_noise", "fraction": 0.3}, {"name": "pixels", "fraction": 0.3}]
    protocol = {"name": "holdout", "train_per_class": 8, "max_test": 80}
    outline = {"protocol": protocol, "repeats": 2, "seed": 3, "methods": method}
    corruptions = {"steps": noise, "on": "train"}
    results = run(sweep_of(**outline, corruptions=corruptions, features={"steps": steps}))
    images = np.concatenate([digit_arrays[0], digit_arrays[2]])
    for selection in {}, {"repeat": 1}:
        rows, expected = stored(results, **{"repeat": 0} | selection)
        joblib.dump(results.model(**selection), tmp_path / "model.joblib")
        model = joblib.load(tmp_path / "model.joblib")
        assert type(model) is Pipeline
        np.testing.assert_array_equal(model.predict(images[rows]), expected)
        np.testing.assert_array_equal(model.predict(images[rows].reshape(-1, 64)), expected)
    with pytest.raises(InputError, match="63 values, and the model takes 64"):
        model.predict(np.zeros((2, 63)))


def test_blocks_of_one_method_are_offered_by_their_labels(planted):
    blocks = [{"name": "nsc", "rank": rank, "label": f"Rank {rank}"} for rank in (2, 3)]
    results = planted(lambda row, part: "r", methods=blocks)
    with pytest.raises(InputError, match=r"Select one by method \(Rank 2, Rank 3\)\.$"):
        results.model()


def test_it_is_the_tuned_setting_and_an_ambiguity_names_what_to_select(sweep_of, run, table):
    path, x, labels = table
    sweep = sweep_of(
        datasets=[path],
        protocol={"name": "holdout", "validation": 0.25, "test": "best"},
        corruptions={"name": "gaussian", "sigma": [0.0, 1e-9]},
        features=[{"name": "standardise"}, {"name": "none"}],
        methods=[{"name": "nsc", "rank": [1, 3, 12]}, {"name": "knn", "n_neighbors": [3, 999]}],
    )
    results = run(sweep)
    with pytest.raises(InputError, match=r"4 models. Select one by features .*; method [^;]*$"):
        results.model()
    chosen = results.filter(method="nsc", features="none")
    model = chosen.model()  # the test rows' corruption is no part of a model
    (rank,) = set(chosen.best()["rank"])
    assert model[-1].rank == rank
    rows, expected = stored(chosen, rank=rank, corruption_sigma=0)
    np.testing.assert_array_equal(model.predict(x[rows]), expected)
    assert model.score(x[rows], labels[rows]) == np.mean(expected == labels[rows])
    assert clone(model).fit(x, labels).score(x, labels) > 0.5
    loser = 1 if rank != 1 else 3
    assert chosen.model(rank=loser)[-1].rank == loser
    with pytest.raises(InputError, match=r"no model, since .* only 89 rows train"):
        results.model(n_neighbors=999)


def test_cross_validation_gives_each_folds_model_or_one_of_all_rows(sweep_of, run, table):
    path, x, labels = table
    protocols = [{"name": "kfold", "folds": 3}, {"name": "leave_one_out", "max_test": 5}]
    methods = {"name": "knn", "n_neighbors": 3}
    results = run(sweep_of(datasets=[path], protocol=protocols, methods=methods))
    oracle = KNeighborsClassifier(3).fit(x, labels)
    for name in "kfold", "leave_one_out":
        found = results.model(protocol=name).predict_proba(x)
        np.testing.assert_array_equal(found, oracle.predict_proba(x))
    _, expected = stored(results, protocol="kfold")
    times_held_out = np.zeros(len(x))
    for fold in range(3):
        model = results.model(protocol="kfold", fold=fold)
        held_out = model[-1].kneighbors(x, 1)[0][:, 0] > 1e-3
        np.testing.assert_array_equal(model.predict(x[held_out]), expected[held_out])
        times_held_out += held_out
    assert (times_held_out == 1).all()
    with pytest.raises(InputError, match="from 0 to 2"):
        results.model(protocol="kfold", fold=3)


def test_under_nested_tuning_a_fold_has_its_own_choice(sweep_of, run, table):
    protocol = {"name": "kfold", "folds": 3, "validation": 0.2}
    methods = {"name": "knn", "n_neighbors": [5, 9, 15, 31]}
    noise = {"name": "gaussian", "sigma": [0.0, 0.5]}
    both = run(sweep_of(datasets=[table[0]], protocol=protocol, methods=methods, corruptions=noise))
    with pytest.raises(InputError, match=r"2 models, as tuning chose .* by corruption_sigma"):
        for fold in None, 0, 1, 2:  # in one of them, at least, the noise changes the choice
            both.model(fold=fold)
    results = both.filter(corruption_sigma=0)
    best = results.best().iloc[0]
    chosen = [f"n_neighbors={results.model(fold=k)[-1].n_neighbors}" for k in range(3)]
    assert "; ".join(chosen) == best.fold_choices
    assert len(set(chosen)) > 1
    assert results.model()[-1].n_neighbors == best.n_neighbors


def test_users_code_goes_with_it_and_an_edit_is_refused(run, table, tmp_path, monkeypatch):
    _, x, _ = table
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    sweep = {"results": "out", "datasets": ["wine.zarr"], "protocol": {"name": "holdout"}}
    methods = {"name": ["mine:Centroids", "mine:Unseeded"]}
    run(sweep | {"features": {"name": "mine:Signs"}, "methods": methods})
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    results = dasksub.open_results(tmp_path / "out")
    with pytest.warns(UserWarning, match="other predictions than the stored"):
        results.model(method="mine:Unseeded")

    rows, expected = stored(results, method="mine:Centroids")
    model, samples = results.model(method="mine:Centroids"), x[rows]
    np.testing.assert_array_equal(model.predict(samples), expected)
    np.testing.assert_array_equal(samples, x[rows])
    assert model.score(samples, expected) == 1 > model.score(samples, expected[::-1])
    joblib.dump((model, samples), "model.joblib")
    (tmp_path / "mine.py").write_text(MINE.replace("x > 0", "x >= 0"))
    with pytest.raises(InputError, match=r"mine:Signs .* its code has changed"):
        results.model(method="mine:Centroids")
    script = "import joblib; model, x = joblib.load('model.joblib'); print(*model.predict(x))"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == expected.tolist()


def test_a_frames_columns_are_taken_by_name(sweep_of, run, tmp_path):
    frame = load_wine(as_frame=True).frame.iloc[::3, [0, 1, 6, 13]]
    frame.to_csv(tmp_path / "t.csv", index=False)
    arguments = ["data", "import", str(tmp_path / "t.csv"), "--out", str(tmp_path / "t.zarr")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    sweep = sweep_of(datasets=[tmp_path / "t.zarr"], protocol={"name": "holdout"})
    results = run(sweep | {"methods": {"name": "knn"}})
    rows, expected = stored(results)
    found = results.model().predict(frame.iloc[rows, ::-1])
    np.testing.assert_array_equal(found, expected)


def test_changed_or_absent_data_is_refused(sweep_of, run, table):
    path, x, labels = table
    results = run(sweep_of(datasets=[path], protocol={"name": "holdout"}))
    shutil.rmtree(path)
    with pytest.raises(InputError, match="must be here"):
        results.model()
    dasksub.save_dataset(path, x + 1, labels)
    with pytest.raises(InputError, match="has changed since it was scored"):
        results.model()
