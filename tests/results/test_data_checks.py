"""Figures come with a word where the data has changed, or makes them mean less."""

import json
import os
import shutil

import numpy as np
import pytest
import zarr
from sklearn.datasets import load_iris

import dasksub
from dasksub.data import dataset, integrity
from dasksub.results.data_checks import ChangedDataWarning

CONSTANT = """
class Model:
    def fit(self, x, y): ...
    def predict(self, x):
        return [{}] * len(x)
"""
KNN = {"name": "knn", "n_neighbors": 1}
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(80, 6)), np.arange(80) % 4 // 3  # a quarter is class 1


@pytest.fixture(params=["with checks", "without"])
def run(request, run):
    """Also as a store whose manifests have none of the optional keys."""

    def run_and_open(sweep):
        folder = run(sweep).folder
        for file in (folder / "sweeps").iterdir() if request.param == "without" else []:
            stored = json.loads(file.read_text())
            for config in stored["configs"] if "origin" in stored else []:
                if source := stored["origin"][1].get(config["columns"]["method"]):
                    config["columns"]["source"] = source  # as such a store hashed the code
            kept = {key: stored[key] for key in ("sweep", "datasets", "configs", "entries")}
            file.write_text(json.dumps(kept))
        return dasksub.open_results(folder)

    return run_and_open


@pytest.fixture
def saved(tmp_path):
    def save(x=X[:40], y=Y[:40], test=(X[40:], Y[40:]), name="d.zarr"):
        return dasksub.save_dataset(tmp_path / name, x, y, test=test, overwrite=True).location

    return save


def words(output):
    return " ".join(str(output).split())


def write_sweep(folder, data="d.zarr", answer=0, results="../out"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "own.py").write_text("from helper import Model")
    (folder / "helper.py").write_text(CONSTANT.format(answer))
    text = f'results = "{results}"\ndatasets = ["{data}"]\nmethods = {{name = "own:Model"}}'
    (folder / "s.toml").write_text(text)
    return folder / "s.toml"


def accuracy(path):
    return dasksub.open_results(path).to_frame()["accuracy"].item()


def test_files_of_one_text_give_the_results_on_their_own_data(run, saved, tmp_path, cli):
    a, b = write_sweep(tmp_path / "all/a"), write_sweep(tmp_path / "all/b")
    saved(name="all/a/d.zarr")
    saved(test=(X[40:], 1 - Y[40:]), name="all/b/d.zarr")
    run(a)
    assert "has not been run" in cli("show", b).output
    run(b)
    assert (accuracy(a), accuracy(b)) == (0.75, 0.25)
    moved = (tmp_path / "all").rename(tmp_path / "moved")
    (moved / "a").rename(moved / "c")
    assert (accuracy(moved / "c/s.toml"), accuracy(moved / "b/s.toml")) == (0.75, 0.25)
    for name in "bc":
        shutil.rmtree(moved / name / "d.zarr")
    assert accuracy(moved / "b/s.toml") == 0.25


def test_files_of_one_text_give_the_results_of_their_own_code(work_of, saved, tmp_path, cli):
    a, b = (write_sweep(tmp_path / name, saved(), answer) for answer, name in enumerate("ab"))
    work_of(a)
    assert "has not been run" in cli("show", b).output
    work_of(b)
    assert (accuracy(a), accuracy(b)) == (0.75, 0.25)
    assert accuracy(a.parent.rename(tmp_path / "c") / "s.toml") == 0.75


def edit(path, what):
    group = zarr.open_group(path, mode="r+")
    if what == "appended":
        group["x"].append(X[:3])
    else:
        group[what][0] = {"x": 9, "y": 1, "part": "test"}[what]


@pytest.mark.parametrize("what", ["x", "y", "part", "appended", "replaced"])
def test_no_old_figure_of_changed_data_comes_without_a_word(what, run, saved, cli, tmp_path):
    sweep, path = write_sweep(tmp_path, results="out"), saved()
    folder = run(sweep).folder
    if what == "replaced":
        saved(test=(X[40:], 1 - Y[40:]))
    else:
        edit(path, what)
    for source in (sweep, folder):
        for verb, *more in (["show"], ["export", tmp_path / "a.csv"]):
            assert '"d" has changed since' in words(cli(verb, source, *more).output)
        with pytest.warns(ChangedDataWarning):
            assert accuracy(source) == 0.75
    if what == "replaced":
        assert run(sweep).to_frame()["accuracy"].item() == 0.25
        assert "has changed" not in words(cli("show", folder, "--all").output)
    else:
        for action in (dasksub.plan, run):
            with pytest.raises(dasksub.InputError, match="is damaged"):
                action(sweep)
    shutil.rmtree(path)
    assert "Warning" not in cli("show", sweep).output


def test_file_times_vouch_for_a_large_dataset(run, saved, sweep_of, monkeypatch, tmp_path, cli):
    monkeypatch.setenv("DASKSUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(integrity, "ALWAYS_READ_BYTES", 0)
    sweep = sweep_of(datasets=[saved(test=(X[:40], Y[:40]))], methods=KNN)
    folder = run(sweep).folder
    with monkeypatch.context() as patch:
        patch.delattr(dataset.Dataset, "_chunks")
        assert "40 of 40 test rows" in words(run(sweep))
        assert not dasksub.plan(sweep).jobs
    chunk = tmp_path / "d.zarr/x/c/0/0"
    before, stored = chunk.stat(), chunk.read_bytes()
    chunk.write_bytes(stored[:-1] + bytes([stored[-1] ^ 1]))
    os.utime(chunk, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "has changed since" in words(cli("show", folder).output)


@pytest.mark.parametrize("name", ["predefined", "holdout", "kfold", "leave_one_out"])
def test_copies_are_counted_under_each_protocol(name, run, saved, sweep_of):
    path = saved(test=(np.vstack([X[:10], X[50:]]), Y[40:]))
    results = run(sweep_of(datasets=[path], protocol={"name": name}, methods=KNN))
    tested = results.samples("d")["row"].values
    if name in ("predefined", "holdout"):
        copies = sum(row % 40 < 10 and (row + 40) % 80 not in tested for row in tested)
    else:
        records = results.records(0)
        fold = records["position"] % (5 if name == "kfold" else 80)
        copies = 2 * (fold[:10] != fold[40:50]).sum()
    assert f"{copies} of {len(tested)} test rows are exact copies" in words(results)


@pytest.mark.parametrize(
    ("change", "far"),
    [
        (lambda x: x / 16, True),
        (lambda x: x * 16.0, True),
        (lambda x: x - 8.0, True),
        (lambda x: x + 1000.0, True),
        (lambda x: x * 0.8, False),
        (lambda x: np.where(np.arange(len(x))[:, None, None], x, 1e6), False),
    ],
)
def test_ranges_that_lie_far_apart(change, far, run, saved, sweep_of, digit_arrays):
    x, y, x_test, y_test = digit_arrays
    sweep = sweep_of(datasets=[saved(x, y, (change(x_test), y_test))], methods=KNN)
    assert ("against 0 to 16." in words(run(sweep))) == far


def test_ordinary_data_draws_no_warning(run, saved, sweep_of, digits_path, wine_path):
    random, iris = np.random.default_rng(1), load_iris()
    votes, tails = random.integers(2, size=(300, 6)), random.lognormal(0, 3, (300, 2))
    paths = [digits_path, wine_path, saved(iris.data, iris.target, None, "iris.zarr")]
    for name, x in (("votes", votes), ("tails", tails)):
        paths.append(saved(x[:270], votes[:270, 0], (x[270:], votes[270:, 0]), f"{name}.zarr"))
    protocol = {"name": ["predefined", "kfold"]}
    assert "Warning" not in repr(run(sweep_of(datasets=paths, protocol=protocol, methods=KNN)))


def test_n_train_is_what_one_fit_trains_on(run, saved, sweep_of):
    protocols = [{"name": "kfold", "folds": [3, 5]}, {"name": "leave_one_out"}]
    results = run(sweep_of(datasets=[saved()], protocol=protocols, methods=KNN))
    assert results.to_frame()["n_train"].tolist() == [54, 64, 79]


def test_a_constant_answer_has_no_perfect_balanced_accuracy(run, saved, sweep_of, cli):
    y = np.arange(80) == 79
    y_train = np.append(y[42:], [2, 0]).astype(int)  # class 2 is never tested
    path = saved(y=y_train, test=(X[40:], y[40:].astype(int)))
    results = run(
        sweep_of(
            datasets=[path],
            protocol={"name": "predefined", "max_test": [2, 39, 40]},
            methods={"name": "sklearn.dummy:DummyClassifier"},
        )
    )
    assert [79 in results.records(index)["row"] for index in range(3)] == [False, True, True]
    balanced = results.metrics("d")["balanced_accuracy"]
    np.testing.assert_array_equal(balanced.values.ravel(), [np.nan, 0.5, 0.5])
    shown = words(cli("show", results.folder, "--metric", "balanced_accuracy").output)
    assert "100.0" not in shown and balanced.attrs["note"] in shown
    with pytest.raises(dasksub.InputError, match="Raise max_test"):
        results.plot.accuracy("dataset", metric="balanced_accuracy", protocol_max_test=2)
