"""The automatic penalties of `nsc`: those that leave every class the same degrees of freedom.

Under one penalty for all, a large or diffuse class fits every sample better than the others do.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.estimators import defaults
from dasksub.estimators.profile import Moments, Profile, rounded
from dasksub.solvers.l2.subspace import Subspace

_RUNGS = np.array([rounded(value) for value in np.logspace(-18, 6, 193)])  # in squared units
_ALIKE = 4  # rungs, a factor of 3.2: balanced classes as close as this share one penalty


class Ladder:
    """Gives a profile its `penalties`. They come from fixed rungs, which few rows can shift."""

    def __init__(self, moments: Moments, subspaces: Sequence[Subspace]) -> None:
        self.moments, self.subspaces = moments, subspaces
        whole = moments.profile
        self.profile = _penalised(whole, self._rungs(whole.unit, defaults.directions(whole)))

    def profiles_without(self, absent: IntArray, profiles: list[Profile]) -> list[Profile]:
        """Complete the ``profiles`` that the training set has without each of ``absent``."""
        labels, rungs_of = self.moments.labels[absent], cache(self._rungs)
        wanted = np.array(list(map(cache(defaults.directions), profiles)))
        units, own = np.array([profile.unit for profile in profiles]), np.empty(len(absent), int)
        for label, unit in set(zip(labels.tolist(), units.tolist(), strict=True)):
            places = np.flatnonzero((labels == label) & (units == unit))
            rows = self.moments.rows[absent[places]]
            freedoms = self.subspaces[label].freedoms_without(rows, _RUNGS * unit**2)
            own[places] = _first_within(freedoms, wanted[places])
        own[self.moments.sizes[labels] == 1] = -1

        @cache
        def complete(profile: Profile, label: int, rung: int) -> Profile:
            rungs = rungs_of(profile.unit, defaults.directions(profile)).copy()
            rungs[label] = rung
            return _penalised(profile, rungs)

        return list(map(complete, profiles, labels.tolist(), own.tolist()))

    def _rungs(self, unit: float, wanted: float) -> IntArray:
        freedoms = [subspace.freedoms(_RUNGS * unit**2) for subspace in self.subspaces]
        return _first_within(np.array(freedoms), wanted)


def _first_within(freedoms: FloatArray, wanted: FloatArray | float) -> IntArray:
    """For each class, the first rung that leaves it at most ``wanted`` degrees of freedom.

    A class whose rank is no more than that is shrunk only slightly.
    """
    most = np.minimum(wanted, 1 + 0.97 * (freedoms[:, 0].round() - 1)) + 1e-6
    return np.count_nonzero(freedoms[:, :-1] > most[:, None], axis=1)


def _penalised(profile: Profile, rungs: IntArray) -> Profile:
    """A rung of -1 marks a class that has no rows left."""
    present = rungs[rungs >= 0] if rungs.max() >= 0 else rungs
    typical = int(np.median(present))
    chosen = [typical] if profile.balanced and np.ptp(present) <= _ALIKE else [typical, *rungs]
    return profile._replace(penalties=tuple((_RUNGS[chosen] * profile.unit**2).tolist()))
