"""Sweep files alone, on the papers' datasets."""

import pytest
from click.testing import CliRunner

from dasksub.cli import main


@pytest.fixture(scope="module")
def fetched(real_data, tmp_path_factory):
    def fetch(name):
        out = tmp_path_factory.mktemp("real") / f"{name}.zarr"
        arguments = ["data", "fetch", name, "--from", str(real_data), "--out", str(out)]
        assert CliRunner().invoke(main, arguments).exit_code == 0
        return [out]

    return fetch


def test_nearest_subspace_on_all_of_mnist(run, sweep_of, fetched):
    methods = [{"name": "nsc", "rank": 25, "alpha": 0}]
    frame = run(sweep_of(datasets=fetched("mnist"), methods=methods)).to_frame()
    assert (frame.n_train.item(), frame.n_test.item()) == (60_000, 10_000)
    assert frame.accuracy.item() == pytest.approx(0.958, abs=0.001)


def test_robust_methods_withstand_corrupted_pixels(run, sweep_of, fetched):
    sweep = sweep_of(
        datasets=fetched("mnist"),
        protocol={"name": "predefined", "train_per_class": 200, "max_test": 200},
        corruptions=[{"name": "pixels", "fraction": 0.5}],
        methods=[{"name": ["nsc", "robust_nsc", "src", "robust_src"]}],
    )
    accuracy = run(sweep).to_frame().set_index("method").accuracy
    assert accuracy["robust_nsc"] > accuracy["nsc"]
    assert accuracy["robust_src"] > accuracy["src"]


def test_eigenfaces_of_yale_b(run, sweep_of, fetched):
    sweep = sweep_of(
        datasets=fetched("yaleb"),
        protocol={"name": "holdout"},
        features=[{"name": "pca", "rank": 120}],
        methods=[{"name": "src", "alpha": 0.001}],
    )
    assert run(sweep).to_frame().accuracy.item() >= 0.95


def test_leave_one_out_on_wine(run, sweep_of, fetched):
    scaled = {"steps": [{"name": "standardise"}, {"name": "constant"}]}
    sweep = sweep_of(
        datasets=fetched("wine"),
        protocol={"name": "leave_one_out"},
        features=[{"name": "none"}, scaled],
        methods=[{"name": "src", "alpha": 0.01}],
    )
    assert run(sweep).to_frame().accuracy.tolist() == pytest.approx([0.938, 1], abs=0.012)
