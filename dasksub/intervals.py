"""The confidence interval of an accuracy, for a run's progress and for its results."""

import math
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def wilson(share: float, n: int) -> tuple[float, float]:
    """Wilson's 95% score interval. It is written out since importing scipy.stats takes a second."""
    weight = _Z**2 / n
    centre, radius = share + weight / 2, math.sqrt(weight * (share * (1 - share) + weight / 4))
    return max(0.0, (centre - radius) / (1 + weight)), min(1.0, (centre + radius) / (1 + weight))
