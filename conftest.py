"""The setting of the docstrings' examples, which run in an empty folder.

An example that opens "results/digits" finds there the results of `SWEEP`, on scikit-learn's digits.
"""

import shutil

import pytest

SWEEP = {
    "results": "results/digits",
    "datasets": ["digits.zarr"],
    "protocol": {"name": "holdout", "validation": 0.2, "max_test": 200},
    "corruptions": [{"name": "pixels", "fraction": [0.0, 0.3]}],
    "methods": [{"name": "nsc", "rank": [2, 8]}, {"name": "knn"}],
}


@pytest.fixture(scope="session")
def example_folder(tmp_path_factory):
    from sklearn.datasets import load_digits

    import dasksub

    folder, digits = tmp_path_factory.mktemp("examples"), load_digits()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        dasksub.save_dataset("digits.zarr", digits.images, digits.target)
        dasksub.run(SWEEP, workers=1, progress=False)
    return folder


@pytest.fixture(autouse=True)
def example_setting(request):
    if isinstance(request.node, pytest.DoctestItem):
        folder = request.getfixturevalue("tmp_path")
        if any("results/digits" in example.source for example in request.node.dtest.examples):
            shutil.copytree(request.getfixturevalue("example_folder"), folder, dirs_exist_ok=True)
        request.getfixturevalue("monkeypatch").chdir(folder)
