"""Matching the features of two tables that were encoded apart, by their names."""

from collections.abc import Callable, Sequence

import numpy as np

from dasksub.arrays import Array
from dasksub.errors import InputError
from dasksub.phrases import listed


def feature_matcher(
    given: Sequence[str], wanted: Sequence[str], source: object, reference: object
) -> Callable[[Array], Array]:
    """A function that turns rows with the ``given`` features into rows with the ``wanted`` ones.

    Columns may be in another order, and a category (``colour=red``) that no given row has is 0.
    Where either side has no names, rows stay as they are.
    """
    ours, theirs = ([name.strip().casefold() for name in names] for names in (wanted, given))
    if not ours or not theirs or list(given) == list(wanted):
        return lambda x: x
    if len(set(ours)) < len(ours) or len(set(theirs)) < len(theirs):  # "a" and "A" are categories
        ours, theirs = list(wanted), list(given)
    position = {name: i for i, name in enumerate(theirs)}
    siblings = {name.partition("=")[0]: i for name, i in position.items() if "=" in name}
    absent = [i for i, name in enumerate(ours) if name not in position]
    odd = sorted(position.keys() - set(ours))
    odd += [ours[i] for i in absent if "=" not in ours[i] or ours[i].split("=")[0] not in siblings]
    if odd or len(position) < len(theirs):
        which = f"only one has {listed(odd)}" if odd else "some share a name"
        raise InputError(
            f"{source} and {reference} have different features: {which}. Give both the same "
            "columns and categories, and import them with the same flags."
        )
    picks = [position[name] if name in position else siblings[name.split("=")[0]] for name in ours]

    def match(x: Array) -> Array:
        rows = np.take(x, picks, axis=1)
        rows[:, absent] *= 0  # which leaves NaN where the category is missing
        return rows

    return match
