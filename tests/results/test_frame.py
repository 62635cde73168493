"""A method's parameter never takes the place of a column, variable or dimension of a view."""

import pytest

from dasksub.results.frame import OWN_NAMES

CODE = """
class Model:
    def __init__(self, **given): ...
    def fit(self, x, y): ...
    def predict(self, x): ...
"""
PROTOCOL = {"name": "predefined", "validation": 0.1}


@pytest.fixture
def planted_with(planted, tmp_path, monkeypatch):
    (tmp_path / "clashing.py").write_text(CODE)
    monkeypatch.chdir(tmp_path)
    return lambda given: planted(
        lambda *_: "rw", protocol=PROTOCOL, methods={"name": "clashing:Model"} | given
    )


@pytest.mark.parametrize("name", ["seed", "source", "accuracy", "gap", "sklearn_version"])
def test_a_parameter_with_a_taken_name_gets_a_prefix(name, planted_with):
    results = planted_with({name: [7, 8], "depth": 3})
    frame = results.to_frame()
    assert frame[[f"method_{name}", "depth", "accuracy"]].values.tolist() == [
        [7, 3, 0.5],
        [8, 3, 0.5],
    ]
    assert results.samples("digits")[f"method_{name}"].values.tolist() == [7, 8]
    assert results.best()["n_candidates"].item() == 2


def test_a_manifest_that_holds_the_prefix_already_reads_the_same(planted_with):
    bare, prefixed = (planted_with({name: 7}).to_frame() for name in ("gap", "method_gap"))
    assert list(bare) == list(prefixed)


def test_every_name_that_a_view_adds_is_known_to_be_taken(study):
    views = [study.to_frame(), study.summary.variables, study.samples("digits").variables]
    added = {name for view in views for name in view if not name.startswith("fitted_")}
    assert added - set(study.settings) <= OWN_NAMES
