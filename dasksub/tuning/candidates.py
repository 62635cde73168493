"""A setting's validation samples, as a search sees them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from dasksub.arrays import Array
from dasksub.store.blocks import Counts
from dasksub.store.reader import StoreReader
from dasksub.tuning.metrics import TUNABLE, Undefined

# A run asks again twice a second, and what a finished prefix gave never changes.
_MEASURED: WeakKeyDictionary[StoreReader, dict[tuple[object, ...], Any]] = WeakKeyDictionary()


class Candidate(NamedTuple):
    """One setting, as a choice sees it. A size counts rows from the start of their seeded order."""

    store: StoreReader
    key: str
    part: str
    size: int
    counts: Counts  # of what is stored among these rows
    has_failed: bool
    tie_break: str

    def held(self, size: int) -> int:
        """How many of these rows are scored."""
        if size == self.size or self.counts.done in (0, self.size):
            return min(size, self.counts.done)
        return self.store.counts(self.key, self.part, size).done

    def measure(self, formula: Callable[[Array], Any], size: int) -> Any:
        """A function of these rows' samples, all of which must be stored."""
        return self._once(
            size, formula, lambda: formula(self.store.samples(self.key, self.part, size))
        )

    def so_far(self, metric: str) -> float:
        """The metric on whatever is stored, for a run's progress; NaN if it has no value yet."""
        if metric == "accuracy" or not self.counts.done:
            return self.counts.accuracy
        known, place = (
            _MEASURED.setdefault(self.store, {}),
            (self.key, self.part, self.size, metric),
        )
        done, value = known.get(place, (0, math.nan))
        if done != self.counts.done:
            try:
                value = TUNABLE[metric](self.store.samples(self.key, self.part, self.size))
            except Undefined:
                value = math.nan
            known[place] = self.counts.done, value
        return float(value)

    def merit(self, metric: str, size: int) -> float:
        """The metric on these rows, less the last bits, which would hide a tie."""
        if metric != "accuracy":
            return round(self.measure(TUNABLE[metric], size), 12)
        if size == self.size:
            return self.counts.accuracy
        # The blocks of a round end with its rows, so that their counts tell and none is read.
        return self._once(
            size, "counts", lambda: self.store.counts(self.key, self.part, size).accuracy
        )

    def _once(self, size: int, name: object, compute: Callable[[], Any]) -> Any:
        known, place = _MEASURED.setdefault(self.store, {}), (self.key, self.part, size, name)
        if place not in known:
            known[place] = compute()
        return known[place]
