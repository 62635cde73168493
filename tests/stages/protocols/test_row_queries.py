import numpy as np
import pandas as pd
import pytest

import dasksub
from dasksub.stages.protocols import Infeasible, Predefined
from dasksub.stages.protocols.row_queries import QueryError, RowQuery

COLUMNS = {
    "angle": np.array([-30, 0, 25, 26, 52, np.nan]),
    "shot": np.arange(6),
    "name": np.array(["ann", "bob", None, "a|b", "ann", "cy"], object),
    "is lit": np.array([True, False, True, True, False, False]),
}


@pytest.mark.parametrize(
    "query",
    [
        "angle <= 25",
        " 25 < angle <= 52",
        "angle != 25",
        "abs(angle) > 25 & shot < 4 | shot == 5",
        "not (angle > 0 or `is lit`)",
        "~`is lit` and -angle >= -1e1",
        "`is lit` == True",
        "shot % 2 == 0 and shot // 2 != 1",
        "angle / 2 + shot ** 2 - 1 > 3 * shot",
        "shot in [1, 3] or shot == [0]",
        "name == 'a|b'",
        "name != 'ann'",
        "name not in ('ann', \"cy\")",
        "name >= 'bob'",
        "name.isin(['bob']) | angle.isna()",
        "name.notna() & angle.between(0, 26)",
        "name.str.startswith('a') | name.str.contains('^c.$')",
    ],
)
def test_a_query_selects_what_pandas_does(query):
    expected = pd.DataFrame(COLUMNS).query(query.strip(), engine="python").index
    assert np.flatnonzero(RowQuery(query).select(COLUMNS)).tolist() == expected.tolist()


@pytest.mark.parametrize(
    "query",
    ["print(shot)", "shot.to_csv('x')", "shot.dtype == 1", "@shot > 1", "shot[0] > 1", "shot = 1"],
)
def test_nothing_but_the_listed_operations_is_accepted(query):
    with pytest.raises(QueryError):
        RowQuery(query)


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    data, metadata = (np.ones((12, 2)), ["a", "b"] * 6), {"angle": np.arange(12) * 10}
    return dasksub.save_dataset(tmp_path_factory.mktemp("d") / "d.zarr", *data, metadata=metadata)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    data = np.ones((4, 2)), [0, 1, 2, 0]
    path = tmp_path_factory.mktemp("d") / "d.zarr"
    return dasksub.save_dataset(path, *data, test={"fog": data, "blur": data})


def sides(dataset, **queries):
    split = Predefined(**queries).split(dataset, 0, 0)
    return split.train.tolist(), sorted(split.test)


def test_without_parts_a_side_is_its_query_or_the_rest(faces):
    assert sides(faces, train_rows="angle < 30", test_rows="angle > 90") == ([0, 1, 2], [10, 11])
    assert sides(faces, train_rows="angle < 100") == (list(range(10)), [10, 11])
    assert sides(faces, test_rows="angle > 80 and label == 'b'") == ([*range(9), 10], [9, 11])
    split = Predefined(train_rows="angle < 80", validation=0.25).split(faces, 0, 0)
    assert (sorted([*split.train, *split.validation]), len(split.validation)) == ([*range(8)], 2)


def test_a_query_narrows_its_own_part_unless_it_names_parts(digits):
    assert sides(digits, train_rows="label < 2") == ([0, 1, 3], list(range(4, 12)))
    assert sides(digits, test_rows="test_set == 'blur'") == ([0, 1, 2, 3], [8, 9, 10, 11])
    assert sides(digits, train_rows="part == 'train' or test_set == 'fog'")[1] == [8, 9, 10, 11]
    assert Predefined(train_rows="label < 2").outline(digits, 0, 0).untrained == (2,)


@pytest.mark.parametrize(
    ("queries", "cause"),
    [
        ({"train_rows": "angle <= 50", "test_rows": "angle >= 40"}, "overlap in 2 rows"),
        ({"train_rows": "angle < 0"}, "selects no row"),
        ({"train_rows": "angle >= 0"}, "leaves no rows to test"),
        ({"test_rows": "angle >= 0"}, "leaves no rows to train"),
        ({"train_rows": "angel < 50"}, 'no column "angel".*Did you mean "angle"'),
        ({"test_rows": "label in ['a', 'bb']"}, 'no row has the value "bb". Did you mean "b"'),
        ({"test_rows": "label == 1"}, "compares text with a number"),
        ({"test_rows": "label * 2 == 'aa'"}, "arithmetic takes numbers"),
        ({"test_rows": "angle"}, "not true or false"),
    ],
)
def test_a_bad_selection_says_why(faces, queries, cause):
    with pytest.raises(Infeasible, match=cause):
        Predefined(**queries).outline(faces, 0, 0)


def test_the_spacing_of_a_query_is_in_no_key():
    assert (
        Predefined(test_rows="a<1&b=='x'").identity
        == Predefined(test_rows='a < 1 and b == "x"').identity
    )
