"""What a sample costs, for a plan's estimate, the size of blocks and the time left."""

from collections import defaultdict
from collections.abc import Hashable


class CostModel:
    """Mean seconds a sample, in groups of like work. A narrow group may fall back on a wide one."""

    def __init__(self) -> None:
        self._totals: defaultdict[Hashable, list[float]] = defaultdict(lambda: [0.0, 0])

    def add(self, seconds: float, samples: int, *groups: Hashable) -> None:
        for group in groups if samples else ():
            self._totals[group][0] += seconds
            self._totals[group][1] += samples

    def per_sample(self, *groups: Hashable) -> float:
        """The cost in the first of these groups that has been measured; 0 if none has."""
        known = (self._totals[group] for group in groups if group in self._totals)
        seconds, samples = next(known, (0.0, 1))
        return seconds / samples
