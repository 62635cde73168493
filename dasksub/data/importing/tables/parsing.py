"""Parsing one batch of rows into numbers. This needs no other batch, and so runs in a thread."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dasksub.arrays import Array, BoolArray, FloatArray, IntArray
from dasksub.data.importing.tables.numerals import NumberParser
from dasksub.data.importing.tables.table import Rows


@dataclass(frozen=True)
class ParsedBatch:
    """Rows as numbers, and a summary of each column."""

    rows: Rows
    numbers: Array  # in the smallest dtype that holds them
    is_text: BoolArray
    n_numbers: IntArray
    low: FloatArray
    high: FloatArray
    total: FloatArray
    whole: BoolArray


def parse(rows: Rows, parser: NumberParser, positions: IntArray) -> ParsedBatch:
    """Parse ``rows`` and put their columns in the order of ``positions``."""
    numbers, is_text = rows.numbers(parser)
    if parser.missing.numbers:
        numbers = np.where(np.isin(numbers, parser.missing.numbers), np.nan, numbers)
    if not np.array_equal(positions, np.arange(numbers.shape[1])):
        numbers, is_text = numbers[:, positions], is_text[:, positions]
    with np.errstate(all="ignore"):
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        total, known = numbers.sum(axis=0), numbers
        n_numbers = np.full(len(total), len(numbers))
        if np.isnan(total).any():
            absent = np.isnan(numbers)
            known, n_numbers = np.where(absent, 0, numbers), n_numbers - absent.sum(axis=0)
            total = known.sum(axis=0)
    whole = _is_whole(known)
    if whole.all() and known is numbers:
        numbers = numbers.astype(narrowest_dtype(low.min(), high.max()), copy=False)
    return ParsedBatch(rows, numbers, is_text, n_numbers, low, high, total, whole)


def _is_whole(numbers: Array) -> BoolArray:
    if numbers.dtype.kind == "i":
        return np.ones(numbers.shape[1], bool)
    whole = np.rint(numbers[0]) == numbers[0]  # one row rules out most columns of fractions
    suspects = slice(None) if whole.mean() > 0.25 else whole.copy()
    whole[suspects] = (np.rint(numbers[:, suspects]) == numbers[:, suspects]).all(axis=0)
    return whole


def narrowest_dtype(low: float, high: float) -> np.dtype[Any]:
    """A small dtype for whole numbers in this range."""
    for dtype in (np.uint8, np.int16, np.int32):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return np.dtype(dtype)
    return np.dtype(float)
