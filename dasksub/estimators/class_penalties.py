"""The automatic penalties of `nsc`: those that leave every class the same degrees of freedom.

Under one penalty for all, a large or diffuse class fits every sample better than the others do.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.estimators import defaults
from dasksub.estimators.profile import DataProfile, TrainingSums, rounded
from dasksub.solvers.l2.subspace import Span

_GRID = np.array([rounded(value) for value in np.logspace(-18, 6, 193)])  # in squared units
_ALIKE = 4  # steps, a factor of 3.2: balanced classes as close as this share one penalty


class ClassPenalties:
    """Gives a profile its `penalties`. They come from a fixed grid, so few rows shift them."""

    def __init__(self, sums: TrainingSums, subspaces: Sequence[Span]) -> None:
        self.sums, self.subspaces = sums, subspaces
        whole = sums.profile
        self.profile = _penalised(whole, self._steps(whole.unit, defaults.directions(whole)))

    def profiles_without(self, absent: IntArray, profiles: list[DataProfile]) -> list[DataProfile]:
        """Complete the ``profiles`` that the training set has without each of ``absent``."""
        labels, steps_of = self.sums.labels[absent], cache(self._steps)
        wanted = np.array(list(map(cache(defaults.directions), profiles)))
        units, own = np.array([profile.unit for profile in profiles]), np.empty(len(absent), int)
        for label, unit in set(zip(labels.tolist(), units.tolist(), strict=True)):
            places = np.flatnonzero((labels == label) & (units == unit))
            rows = self.sums.rows[absent[places]]
            freedoms = self.subspaces[label].freedoms_without(rows, _GRID * unit**2)
            own[places] = _first_within(freedoms, wanted[places])
        own[self.sums.sizes[labels] == 1] = -1

        @cache
        def complete(profile: DataProfile, label: int, step: int) -> DataProfile:
            steps = steps_of(profile.unit, defaults.directions(profile)).copy()
            steps[label] = step
            return _penalised(profile, steps)

        return list(map(complete, profiles, labels.tolist(), own.tolist()))

    def _steps(self, unit: float, wanted: float) -> IntArray:
        freedoms = [subspace.freedoms(_GRID * unit**2) for subspace in self.subspaces]
        return _first_within(np.array(freedoms), wanted)


def _first_within(freedoms: FloatArray, wanted: FloatArray | float) -> IntArray:
    """For each class, the grid's first step that leaves it at most ``wanted`` degrees of freedom.

    A class whose rank is no more than that is shrunk only slightly.
    """
    most = np.minimum(wanted, 1 + 0.97 * (freedoms[:, 0].round() - 1)) + 1e-6
    return np.count_nonzero(freedoms[:, :-1] > most[:, None], axis=1)


def _penalised(profile: DataProfile, steps: IntArray) -> DataProfile:
    """A step of -1 marks a class that has no rows left."""
    present = steps[steps >= 0] if steps.max() >= 0 else steps
    typical = int(np.median(present))
    chosen = [typical] if profile.balanced and np.ptp(present) <= _ALIKE else [typical, *steps]
    return profile._replace(penalties=tuple((_GRID[chosen] * profile.unit**2).tolist()))
