"""A table written as it is read must equal the one that two passes give."""

import numpy as np
import pandas as pd
import pytest

from dasksub.data.importing.tables_reader import EncodingGuess

N = 60
RNG = np.random.default_rng(0)
SIZE = RNG.normal(size=N).round(3)
CODES = [0, 1, 2] * 20


@pytest.fixture(autouse=True)
def _half_in_the_first_batch(monkeypatch):
    monkeypatch.setattr("dasksub.data.importing.files._BATCH_CHARACTERS", 350)


def table(**columns):
    pd.DataFrame({"size": SIZE, "label": CODES} | columns).to_csv("a.csv", index=False)
    return "a.csv"


@pytest.mark.parametrize(
    ("columns", "holds"),
    [
        ({}, True),
        ({"label": [*CODES[:-2], 7, 7]}, True),
        ({"gap": [*SIZE[:-1], None]}, True),
        ({"split": ["train", "test"] * 29 + ["val"] * 2}, True),
        ({"label": [f"{code}.0" for code in CODES[:-2]] + ["x", "x"]}, False),
        ({"late": [None] * 58 + [1.5, 2.5]}, False),
        ({"late": [None] * 58 + ["u", "v"]}, False),
        ({"count": [*range(58), 3, 3]}, False),
        ({"copy": [*CODES[:-2], 2, 1]}, False),
        ({"split": ["train", "test"] * 29 + ["other"] * 2}, False),
    ],
)
def test_later_rows_confirm_or_refute_the_guess(columns, holds, load, monkeypatch):
    outcome, after, confirm = [], EncodingGuess.after, EncodingGuess.confirm
    monkeypatch.setattr(EncodingGuess, "after", lambda *a: outcome.append(after(*a)) or outcome[0])
    monkeypatch.setattr(EncodingGuess, "confirm", lambda *a: outcome.append(confirm(*a)))
    guessed = load(table(**columns))
    assert outcome[0] is not None
    assert (len(outcome) == 2) == holds
    monkeypatch.setattr(EncodingGuess, "after", lambda *a: None)
    assert guessed.said == load("a.csv").said  # notes and fingerprint


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"size": [*SIZE[:-1], "O.5"]}, 'line 61: column 1 ("size") holds numbers'),
        ({"size": [*SIZE[:-1], np.inf]}, 'line 61: column 1 ("size") is infinite'),
        ({"label": [*map(str, CODES[:-1]), ""]}, "line 61: the label"),
    ],
)
def test_a_late_fault_is_named(columns, message, refuse):
    assert message in refuse(table(**columns))
