"""What an upgrade or an edit computes again, and what `plan` says about it."""

import inspect
import json

import numpy as np
import pytest
import sklearn
from click.testing import CliRunner
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

import dasksub
from dasksub.cli import main
from dasksub.stages import methods
from dasksub.stages.baselines import SVM


@pytest.fixture
def sweep_file(tmp_path, digits_path):
    def make(method, max_test=50, repeats=1, data=digits_path):
        text = f"results = 'results'\ndatasets = ['{data}']\nrepeats = {repeats}\n"
        text += f"[protocol]\nmax_test = {max_test}\ntrain_per_class = 20\n"
        (tmp_path / "s.toml").write_text(f"{text}[[methods]]\nname = {json.dumps(method)}")
        return tmp_path / "s.toml"

    return make


def reasons(sweep):
    lines = CliRunner().invoke(main, ["plan", str(sweep)], catch_exceptions=False).stdout
    return [line for line in lines.splitlines() if line.startswith("Computed again")]


@pytest.mark.parametrize("more", [{"max_test": 100}, {"repeats": 2}])
def test_two_versions_of_scikit_learn_never_share_a_figure(sweep_file, work_of, monkeypatch, more):
    def versions():
        return dasksub.open_results(sweep).to_frame().query("method == 'svm'").sklearn_version

    old = sklearn.__version__
    sweep = sweep_file(["svm", "nsc"])
    assert work_of(sweep) == (100, 0)
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    assert work_of(sweep) == (0, 100)
    assert set(versions()) == {old}

    (reason,) = reasons(sweep_file(["svm", "nsc"], **more))
    assert f"svm on digits: scikit-learn {old} computed it" in reason
    assert work_of(sweep) == (150, 50)
    assert set(versions()) == {"99.0"}
    monkeypatch.undo()
    assert work_of(sweep) == (0, 200)


def test_a_worker_with_another_scikit_learn_stores_nothing(monkeypatch):
    planned = SVM()
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    with pytest.raises(RuntimeError, match=r"has scikit-learn 99\.0, and the client"):
        planned.verified()


def test_a_default_that_changes_no_prediction_changes_no_key(monkeypatch):
    before = SVM().identity
    assert "probability" in inspect.signature(SVC).parameters
    monkeypatch.setitem(SVC.__init__.__kwdefaults__, "probability", True)
    assert SVM().parameters["probability"] is True and SVM().identity == before


def test_plan_names_what_changed(sweep_file, work_of, tmp_path, digit_arrays, monkeypatch):
    (tmp_path / "solver.py").write_text("K = 1")
    (tmp_path / "mine.py").write_text("import solver\nfrom sklearn.svm import SVC")
    x, y, *test = digit_arrays
    dasksub.save_dataset(data := tmp_path / "digits.zarr", x, y, test=test)
    sweep = sweep_file(["mine:SVC", "nsc"], data=data)
    assert not reasons(sweep)
    work_of(sweep)
    assert not reasons(sweep_file(["mine:SVC", "nsc", "knn"], 100, data=data))

    (tmp_path / "solver.py").write_text("K = 2")
    monkeypatch.setattr(methods.NSC, "revision", 99)
    code, stage = reasons(sweep)
    assert code == "Computed again (1): mine:SVC on digits: its code has changed, in solver."
    assert "nsc on digits: this version of dasksub" in stage

    dasksub.save_dataset(data, x + 1, y, test=test, overwrite=True)
    assert [reason.endswith("the data has changed.") for reason in reasons(sweep)] == [True, True]


@pytest.mark.parametrize("spread", [0, 20, 1e7])
def test_knn_finds_the_nearest_rows_beside_unix_times(sweep_of, run, tmp_path, spread):
    random = np.random.default_rng(0)
    y = random.integers(3, size=600)
    x = random.normal(size=(600, 30)) + y[:, None] / 2
    x[:, 0] = 1.7e9 + spread * random.integers(3, size=600)
    dasksub.save_dataset(tmp_path / "t.zarr", x[:400], y[:400], test=(x[400:], y[400:]))
    sweep = sweep_of(datasets=[tmp_path / "t.zarr"], methods=[{"name": "knn", "n_neighbors": 1}])
    found = run(sweep).samples("t").prediction.values.ravel()
    np.testing.assert_array_equal(found, y[cdist(x[400:], x[:400]).argmin(axis=1)])
