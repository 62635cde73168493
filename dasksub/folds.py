"""Which fold a test row is in, from its position in the seeded order and the folds' sizes.

Under cross-validation with validation rows, tuning is nested: the folds are gathered into a few
*choice folds*, each of which is scored under a setting that was chosen without its rows.
"""

from functools import lru_cache

import numpy as np

from dasksub.arrays import IntArray

Sizes = tuple[int, ...]

MOST_CHOICES = 5  # each scores all the validation rows again


def even_sizes(count: int, folds: int) -> Sizes:
    """The sizes of the folds that ``count`` rows make when dealt out in turn."""
    return tuple(len(range(fold, count, folds)) for fold in range(min(folds, count)))


@lru_cache(maxsize=8)
def fold_numbers(sizes: Sizes) -> IntArray:
    """The fold of each position. Folds take turns by their sizes, so a prefix is a fair sample."""
    turns = np.concatenate([np.arange(size) / size for size in sizes])
    numbers = np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes)))
    numbers = np.repeat(numbers, sizes)[np.argsort(turns, kind="stable")]
    numbers.flags.writeable = False
    return numbers


@lru_cache(maxsize=8)
def choice_numbers(sizes: Sizes) -> IntArray:
    """The choice fold of each position."""
    numbers = fold_numbers(sizes) % MOST_CHOICES
    numbers.flags.writeable = False
    return numbers


def validation_parts(sizes: Sizes) -> list[str]:
    """The names under which a store keeps the validation samples of each choice fold."""
    return [f"validation/{fold}" for fold in range(min(len(sizes), MOST_CHOICES))]


def choice_of(part: str) -> int | None:
    """The choice fold that one of `validation_parts` serves; None for any other part."""
    fold = part.partition("/")[2]
    return int(fold) if fold else None


def by_number(rows: IntArray, numbers: IntArray, count: int = 0) -> list[IntArray]:
    """The rows with each number from 0, in at least ``count`` lists."""
    ends = np.cumsum(np.bincount(numbers, minlength=count))
    return np.split(rows[np.argsort(numbers, kind="stable")], ends[:-1])
