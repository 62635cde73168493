"""Successive halving: the rows that each round scores, and the settings that go on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dasksub.arrays import Array
from dasksub.tuning.candidates import Candidate
from dasksub.tuning.metrics import Undefined

FEWEST_ROWS = 32  # on which a setting may be stopped


class Round(NamedTuple):
    size: int  # rows, from the start of their seeded order
    places: int  # for settings; those that tie with the last get in too


def rounds(n_rows: int, n_settings: int) -> list[Round]:
    """Each has twice the rows and half the settings of the one before, and the last all rows.

    The first has at least twice the square root of the rows, since a search with more rows is
    meant to tell closer settings apart.
    """
    least = max(FEWEST_ROWS, 2 * math.isqrt(n_rows))
    cuts = min((n_settings - 1).bit_length(), max(1, n_rows // least).bit_length() - 1)
    return [
        Round(n_rows >> (cuts - cut), math.ceil(n_settings / 2**cut)) for cut in range(cuts + 1)
    ]


def survivors(
    candidates: Sequence[Candidate],
    among: list[int],
    metric: str,
    n_classes: int,
    *,
    size: int,
    places: int,
) -> list[int]:
    """The best on these rows, with all that tie; or everyone, if the rows cannot tell."""
    if len(among) <= places:
        return among
    if metric != "accuracy":
        counts = candidates[among[0]].measure(_class_sizes, size)
        if _effective_rows(counts, n_classes) < FEWEST_ROWS:
            return among
    try:
        merits = [candidates[index].merit(metric, size) for index in among]
    except Undefined:
        return among
    lowest = sorted(merits)[-places]
    return [index for index, merit in zip(among, merits, strict=True) if merit >= lowest]


def _class_sizes(samples: Array) -> Array:
    return np.unique(samples["label"], return_counts=True)[1]


def _effective_rows(counts: Array, n_classes: int) -> float:
    """How many balanced rows would give a mean over the classes as precisely as these do.

    A rare class decides such a mean, and a short prefix may lack it. That counts as half a row.
    """
    n_classes = max(n_classes, len(counts))
    return n_classes**2 / float(np.sum(1 / counts) + 2 * (n_classes - len(counts)))
