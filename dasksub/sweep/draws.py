"""The combinations of some axes: all of them, or a seeded sample that never lists the rest."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any


def draws_of(block: Mapping[str, Any]) -> int | None:
    """The block's ``draws``, if it has one."""
    draws = block.get("draws")
    if draws is None or (type(draws) is int and draws >= 1):
        return draws
    raise ValueError("draws must be one whole number from 1 up, such as draws = 20.")


def drawn(
    axes: Mapping[str, Sequence[Any]], draws: int, seed: int, text: Callable[[Any], str]
) -> list[dict[str, Any]]:
    """That many distinct combinations, in the grid's order. A larger sample holds a smaller one.

    Values are known by their ``text``, so the order in which axes and values stand changes nothing.
    """
    places = {}
    for name in sorted(axes):
        known = {text(value): place for place, value in enumerate(axes[name])}
        places[name] = [known[spelling] for spelling in sorted(known)]
    chosen = []
    for number in itertools.islice(_shuffled(math.prod(map(len, places.values())), seed), draws):
        digits = {}
        for name, own in places.items():
            number, digit = divmod(number, len(own))
            digits[name] = own[digit]
        chosen.append([digits[name] for name in axes])
    return [
        {name: axes[name][place] for name, place in zip(axes, row, strict=True)}
        for row in sorted(chosen)
    ]


def _shuffled(size: int, seed: int) -> Iterator[int]:
    """The numbers below ``size`` in a seeded order: Fisher and Yates's, holding only the swaps."""
    moved: dict[int, int] = {}
    for turn in range(size):
        bits = hashlib.shake_256(f"{seed} draws {turn}".encode()).digest(size.bit_length() // 8 + 8)
        place = turn + int.from_bytes(bits) % (size - turn)
        yield moved.get(place, place)
        moved[place] = moved.get(turn, turn)
