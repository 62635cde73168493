"""The two l1 problems as linear programs, and the fastest way for HiGHS to solve them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from harness import timed
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from dasksub.arrays import FloatArray

# Given a sample and a limit in seconds, the optimum, or NaN if the time ran out.
Route = Callable[[FloatArray, float], float]
PATIENCE = 12.0  # seconds for one program


def routes(atoms: FloatArray, alpha: float) -> dict[str, Route]:
    """Ways to minimise ``||x - atoms.T @ z||_1 + alpha * ||z||_1``, with the matrices ready.

    Presolve is off, since it finds little here and costs up to 60% of the time.
    """
    n_atoms, features = atoms.shape
    rows = sparse.csc_array(np.where(np.abs(atoms) > 1e-12, atoms, 0))
    identity = sparse.eye_array(features)
    parts = sparse.hstack([rows.T, -rows.T, identity, -identity], format="csc")
    costs = np.r_[np.full(2 * n_atoms, alpha), np.ones(2 * features)]
    prices = LinearConstraint(rows, -alpha, alpha)

    def primal(method: str, x: FloatArray, limit: float) -> float:
        options = {"presolve": False, "time_limit": limit}
        result = linprog(costs, A_eq=parts, b_eq=x, method=method, options=options)
        return result.fun if result.success else np.nan

    def dual(x: FloatArray, limit: float) -> float:
        options = {"presolve": False, "time_limit": limit}
        result = milp(-x, constraints=prices, bounds=Bounds(-1, 1), options=options)
        return -result.fun if result.success else np.nan

    simplex = [("primal, simplex", partial(primal, "highs-ds")), ("dual, simplex", dual)]
    likeliest_first = simplex if n_atoms > features else simplex[::-1]
    return dict([*likeliest_first, ("primal, interior", partial(primal, "highs-ipm"))])


def race(candidates: dict[str, Route], x: FloatArray) -> tuple[str | None, float, float]:
    """The route that is fastest on one sample, its seconds and the optimum.

    If none finishes, the seconds are those that each was allowed.
    """
    best: tuple[str | None, float, float] = None, PATIENCE, np.nan
    for name, route in candidates.items():
        seconds, optimum = timed(partial(route, x, best[1]), 1)
        if seconds < best[1] and not np.isnan(optimum):
            best = name, seconds, optimum
    return best
