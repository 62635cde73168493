import re
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from dasksub import InputError, open_dataset, save_dataset
from dasksub.data import integrity

X = np.arange(12).reshape(6, 2)
Y = list("ababab")
FORMAT_1 = Path(__file__).parents[1] / "stored/format-1/tiny.zarr"


def cells(column):
    return [None if pd.isna(value) else value for value in column.tolist()]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("given", "stored", "kind"),
    [
        (np.array([3, 1, 2], "u1"), [3, 1, 2], "i"),
        (np.array([0.1, np.nan, 2], "f4"), [0.1, None, 2], "f"),
        ([1, None, 3], [1, None, 3], "f"),
        (pd.array([1, None, 3], "Int64"), [1, None, 3], "f"),
        (np.ma.masked_equal([1, 9, 3], 9), [1, None, 3], "f"),
        ([True, False, True], [True, False, True], "b"),
        (["007", np.nan, "nan"], ["007", None, "nan"], "O"),
        (pd.Categorical(["猫", None, "NA"]), ["猫", None, "NA"], "O"),
        (np.array(["a", "", "=1+1"]), ["a", None, "=1+1"], "O"),
        (["a", 2, 2.5], ["a", "2", "2.5"], "O"),
        ([2**60 + 1, None, 1], [str(2**60 + 1), None, "1"], "O"),
        (
            pd.to_datetime(["2024-01-31", None, None]),
            ["2024-01-31", None, None],
            "O",
        ),
        ([date(2024, 1, 31), Path("a"), b"b"], ["2024-01-31", "a", "b"], "O"),
    ],
)
def test_a_column_comes_back(given, stored, kind, monkeypatch):
    monkeypatch.setattr("dasksub.data.block_writer._LABEL_ROWS", 2)
    monkeypatch.setattr("dasksub.data.block.BLOCK_CELLS", 4)
    saved = save_dataset("a.zarr", X[:3], Y[:3], metadata={"own": given})
    assert cells(saved.metadata()["own"]) == stored
    assert saved.metadata()["own"].dtype.kind == kind
    for rows in (np.s_[1:], np.s_[2:9], np.s_[:1], np.s_[3:]):
        assert cells(saved.metadata_arrays(rows=rows)["own"]) == stored[rows]
    assert [value or None for value in cells(xr.open_zarr("a.zarr").own.values)] == [
        value or None for value in stored
    ]


def test_any_name_can_be_stored_and_replaced():
    names = ["x", "part", "sample", "../up", "Age", "age", "zarr.json", "é è"]
    table = pd.DataFrame({name: np.arange(6) + i for i, name in enumerate(names)})
    saved = save_dataset("a.zarr", X, Y, metadata=table)
    pd.testing.assert_frame_equal(saved.metadata(), table)
    np.testing.assert_array_equal(saved.read(range(6)), X)
    assert save_dataset("a.zarr", X, Y, overwrite=True).metadata().shape == (6, 0)


def test_named_test_sets_share_the_training_rows():
    test = {"fog": (X[3:4], Y[3:4], {"density": [0.5]}), "blur": (X[4:], Y[4:])}
    metadata = {"all": range(6), "trained": list("pqr")}
    saved = save_dataset("a.zarr", X[:3], Y[:3], test=test, metadata=metadata)
    assert saved.test_sets == ["fog", "blur"]
    assert saved.test_set_sizes == {"fog": 1, "blur": 2}
    assert saved.parts().tolist() == [0, 0, 0, 2, 2, 2]
    assert {name: cells(column) for name, column in saved.metadata().items()} == {
        "all": [0, 1, 2, 3, 4, 5],
        "trained": ["p", "q", "r", None, None, None],
        "density": [None, None, None, 0.5, None, None],
        "test_set": [None, None, None, "fog", "blur", "blur"],
    }
    by_column = save_dataset("b.zarr", X, Y, metadata=saved.metadata())
    plain = save_dataset("c.zarr", X[:3], Y[:3], test=(X[3:], Y[3:]))
    assert by_column.test_sets == ["fog", "blur"]
    assert plain.test_sets == plain.metadata_columns == []
    assert saved.fingerprint == by_column.fingerprint == plain.fingerprint


def test_a_columns_fingerprint_follows_its_own_values():
    one = save_dataset("a.zarr", X, Y, metadata={"a": range(6), "b": Y})
    two = save_dataset("b.zarr", X, Y, metadata={"b": Y[::-1], "a": np.arange(6, dtype="u1")})
    assert one.metadata_fingerprint(["a"]) == two.metadata_fingerprint(["a"])
    assert one.metadata_fingerprint(["b"]) != two.metadata_fingerprint(["b"])
    assert one.metadata_fingerprint() != two.metadata_fingerprint()
    with pytest.raises(InputError, match=r'no metadata "aa"\. Did you mean "a"'):
        one.metadata(["aa"])


def test_damaged_metadata_never_reads():
    saved = save_dataset("a.zarr", X, Y, metadata={"subject": Y})
    chunk = Path("a.zarr/subject/c/0")
    chunk.write_bytes(chunk.read_bytes()[:-1] + b"z")

    def survey():
        with integrity.checked_facts(saved) as facts:
            facts["surveyed"] = True

    for read in (saved.metadata, saved.verify, survey):
        with pytest.raises(InputError, match="subject/c/0 has changed"):
            read()


def test_the_fingerprints_can_be_checked_against_the_content():
    open_dataset(FORMAT_1).check_fingerprint()
    saved = save_dataset("a.zarr", X, metadata={"who": [None, *Y[1:]]})
    saved.check_fingerprint()
    assert saved.files() == ["zarr.json", "x/c/0/0", "who/c/0"]
    root = Path("a.zarr/zarr.json")
    text = root.read_text()
    for claimed in set(re.findall("[0-9a-f]{64}", text)):
        root.write_text(text.replace(claimed, claimed[::-1]))
        with pytest.raises(InputError, match="does not have its fingerprint"):
            open_dataset("a.zarr").check_fingerprint()


def test_samples_without_labels():
    saved = save_dataset("a.zarr", X, metadata={"id": list("uvwxyz")})
    assert not saved.is_labelled
    assert saved.classes.tolist() == []
    np.testing.assert_array_equal(saved.read([5, 0]), X[[5, 0]])
    assert set(xr.open_zarr("a.zarr")) == {"x", "id"}
    with pytest.raises(InputError, match="has no labels"):
        saved.labels()


def test_format_1_content_keeps_its_fingerprint():
    old = open_dataset(FORMAT_1)
    x, y, parts = old.read(range(old.n_samples)), old.classes[old.labels()], old.parts()
    train, validation, test = ((x[parts == i], y[parts == i]) for i in range(3))
    new = save_dataset(
        "a.zarr", *train, validation=validation if 1 in parts else None, test={"only": test}
    )
    assert new.fingerprint == old.fingerprint
    assert (old.is_labelled, old.metadata_columns, old.test_sets) == (True, [], [])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"metadata": {"a": [1, 2]}}, "6 samples, but its metadata"),
        ({"metadata": {"a": [1, 2]}, "test": (X, Y)}, "each of the 12 samples"),
        ({"metadata": {"a": X}}, "one value for each sample"),
        ({"metadata": {"a": [{}] * 6}}, "neither a number nor text"),
        ({"metadata": Y}, "a dict or a DataFrame"),
        ({"metadata": {"label": Y}}, "stands for the class"),
        ({"metadata": {0: Y}}, "Give each a name"),
        ({"metadata": {"test_set": Y}}, "not in the test part"),
        ({"test": {"": (X, Y)}}, "Give each a name"),
        ({"test": {"fog": X}}, '"fog" must be a pair'),
        ({"test": {"fog": (X[:, :1], Y)}}, '"fog" has samples of size 1'),
        ({"test": (X, None)}, "Parts need labels"),
    ],
)
def test_bad_metadata_and_test_sets_are_refused(more, message, tmp_path):
    with pytest.raises(InputError, match=message):
        save_dataset("a.zarr", X, Y, **more)
    assert not list(tmp_path.iterdir())
