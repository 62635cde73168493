"""Settings that Python takes for equal, or that read the same, stay apart in every view."""

import csv
import json

import pytest
import xarray as xr

import dasksub

CODE = """
class Model:
    def __init__(self, p=0, q=0, **more): ...
    def fit(self, x, y): ...
    def predict(self, x): ...
"""
PAIRS = [
    (1, 1.0, "1", "1.0"),
    (True, 1, "true", "1"),
    (False, 0.0, "false", "0.0"),
    ("1", 1, '"1"', "1"),
    ("1.0", 1.0, '"1.0"', "1.0"),
    ("true", True, '"true"', "true"),
    ([1], "[1]", "[1]", '"[1]"'),
    (0.3, 0.1 + 0.2, "0.3", "0.30000000000000004"),
]


@pytest.fixture
def planted_with(planted, tmp_path, monkeypatch):
    """The first value of p scores 50%, the second 75%, and any other 100%."""
    (tmp_path / "own.py").write_text(CODE)
    monkeypatch.chdir(tmp_path)

    def plant(*values, **keys):
        letters = {repr(values[0]): "rw", repr(values[1]): "rrrw"}
        return planted(
            lambda row, _: letters.get(repr(row["p"]), "r"),
            methods={"name": "own:Model", "p": list(values)},
            **keys,
        )

    return plant


@pytest.mark.parametrize(("a", "b", "typed_a", "typed_b"), PAIRS)
def test_every_view_keeps_them_apart(a, b, typed_a, typed_b, planted_with, cli, tmp_path):
    results, expected = planted_with(a, b, 7.5), [0.5, 0.75, 1]
    for table in (results.table(), results.table(rows="p")):
        assert all(figure in repr(table) for figure in ("50.0 [", "75.0 [", "100.0 ["))
    frame = results.to_frame()
    assert frame.groupby("p", sort=False)["accuracy"].mean().tolist() == expected
    assert sorted(results.cube("own:Model").accuracy.values.ravel()) == expected
    assert sorted(results.plot.accuracy("p").lines[0].get_ydata()) == [50, 75, 100]
    for value, typed, accuracy in ((a, typed_a, 0.5), (b, typed_b, 0.75)):
        assert results.sel(p=value).accuracy.item() == accuracy
        cli("export", results.folder, tmp_path / "one.csv", "--where", f"p={typed}")
        (row,) = csv.DictReader((tmp_path / "one.csv").read_text().splitlines())
        assert float(row["accuracy"]) == accuracy
    pairs = results.compare(f"own:Model:p={typed_a}", f"own:Model:p={typed_b}").pairs
    assert pairs["difference"].tolist() == [-0.25]
    assert len(results.compare().pairs) == 3
    results.export(tmp_path / "all.nc")
    assert len(set(xr.load_dataset(tmp_path / "all.nc")["p"].values)) == 3


def test_a_selection_never_turns_one_into_the_other(planted_with):
    results = planted_with(1, 1.0, 0.5)
    assert list(map(repr, results.sel(p=[1, 0.5])["p"].values)) == ["1", "0.5"]
    with pytest.raises(KeyError, match=r"has p=1\.0"):
        results.filter(p=1).filter(p=1.0)


def test_ordinary_numbers_stay_numbers(planted):
    methods = [
        {"name": "nsc", "rank": 2, "alpha": 1},
        {"name": "nsc", "rank": 3, "alpha": [1.0, 0.5]},
        {"name": "sklearn.linear_model:RidgeClassifier", "alpha": 1},
    ]
    results = planted(lambda *_: "r", methods=methods)
    assert results.to_frame()["alpha"].dtype == float
    assert len(results.filter(alpha=1)) == len(results.filter(alpha=1.0)) == 3


def test_configs_that_read_the_same_are_numbered(planted_with):
    folder = planted_with(1, 2).folder
    (file,) = (folder / "sweeps").iterdir()
    manifest = json.loads(file.read_text())
    manifest["configs"][1]["columns"]["p"] = 1
    file.write_text(json.dumps(manifest))
    table = dasksub.open_results(folder).table()
    assert [cell[:4] for cell in table.rows[0][1:]] == ["50.0", "75.0"]


def test_files_that_differ_only_in_a_look_alike_give_their_own_results(run, tmp_path, digits_path):
    for value in ("1", "1.0"):
        (tmp_path / f"{value}.toml").write_text(
            f'results = "r"\ndatasets = ["{digits_path.as_posix()}"]\n'
            f'methods = {{name = "sklearn.tree:DecisionTreeClassifier", max_features = {value}}}'
        )
    keys = [run(tmp_path / f"{value}.toml").to_frame()["key"].item() for value in ("1", "1.0")]
    assert dasksub.open_results(tmp_path / "1.toml").to_frame()["key"].item() == keys[0] != keys[1]
