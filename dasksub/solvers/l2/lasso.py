"""The lasso for a block of samples, on working sets, with a certified duality gap."""

from collections.abc import Callable, Sequence
from functools import partial
from sys import maxsize

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.solvers.dictionary import Dictionary, Prices
from dasksub.solvers.jit import kernel
from dasksub.solvers.l2 import small_lasso
from dasksub.solvers.l2.active_set import PATIENCE, duality_gap, improve_codes
from dasksub.solvers.l2.inverse_factor import LANES
from dasksub.solvers.row_products import dot
from dasksub.solvers.solution import Solution, entries_of_rows
from dasksub.solvers.tiles import Tiles

TOL = 1e-6
MAX_ITER = 1000

_FACTOR_CELLS = 2**22  # 32 MB for the factors of the samples in progress
_LARGEST_BLOCK = 512
_POOL = 256
_BATCHES = 6  # after these, a fresh pool is worth its pricing
# The first rounds, as residuals get finer: a share of the sketch's basis, about how many of the
# atoms are looked at, and the largest pool.
_SKETCH_ROUNDS = ((0.2, 4000, 24), (0.2, 15_000, 48), (0.3, maxsize, 96), (0.4, maxsize, 160))
# With very many atoms, one look at them all and a deep pool cost less than two looks.
_MANY = 100_000
_MANY_ROUNDS = (*_SKETCH_ROUNDS[:2], (0.3, 60_000, 256), (0.4, maxsize, 1024))
_NEAR = 0.5  # atoms above this share of alpha join the pool: they are the next to violate


def solve_lasso(
    dictionary: Dictionary,
    samples: FloatArray,
    alphas: Sequence[float],
    *,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    leave_out: IntArray | None = None,
) -> list[Solution]:
    """Minimise ``0.5 * ||x - atoms.T @ code||^2 + alpha * ||code||_1`` for each row and alpha.

    In each round every atom is priced, and each sample is then solved exactly on its support and
    the worst violators. Each alpha starts from the solution for the next larger one. Row ``i`` may
    not use the atom ``leave_out[i]``.
    """
    samples, n_atoms = np.ascontiguousarray(samples, float), len(dictionary.atoms)
    absent = np.full(len(samples), -1) if leave_out is None else np.array(leave_out, np.int64)
    path = sorted(set(map(float, alphas)), reverse=True)
    small = small_lasso.suits(dictionary, len(samples))
    solve = small_lasso.solve_small if small else _solve_in_blocks
    found = solve(dictionary, samples, absent, path, tol, int(max_iter))
    return [
        Solution((weights, atoms, starts), n_atoms, gap, rounds, gap <= tol)
        for weights, atoms, starts, gap, rounds in (found[path.index(alpha)] for alpha in alphas)
    ]


def _solve_in_blocks(
    dictionary: Dictionary,
    samples: FloatArray,
    absent: IntArray,
    path: list[float],
    tol: float,
    max_iter: int,
) -> list[tuple[Array, ...]]:
    """Solve in blocks of samples, for each of which one matrix product prices the atoms."""
    blocks = []
    # The first block is small enough for the largest supports possible; it shows the real ones.
    first, capacity, expected, cells = 0, 0, min(dictionary.atoms.shape), _FACTOR_CELLS
    if len(dictionary.atoms) >= _MANY:  # each pass is dear: hope for small supports instead
        expected, cells = min(expected, 128), 2 * _FACTOR_CELLS
    while first < len(samples):
        rows = slice(first, first + min(_LARGEST_BLOCK, 1 + cells // expected**2))
        block = _Block(dictionary, samples[rows], absent[rows], capacity)
        try:
            blocks.append([block.solve(alpha, tol, max_iter) for alpha in path])
        except _Outgrown:
            capacity = expected = block.capacity
            continue
        first, capacity = rows.stop, block.capacity
        expected = capacity
    return [_assemble(parts) for parts in zip(*blocks, strict=True)]


def _assemble(parts: Sequence[tuple[Array, ...]]) -> tuple[Array, ...]:
    gap, rounds = map(np.concatenate, zip(*(part[3:] for part in parts), strict=True))
    return (
        *entries_of_rows((weights, atoms, sizes) for weights, atoms, sizes, *_ in parts),
        gap,
        rounds,
    )


class _Outgrown(Exception):
    """A block's supports are so large that fewer samples must be solved at a time."""


class _Block:
    """The codes of a block of samples, with the factors and residuals that go with them."""

    def __init__(
        self, dictionary: Dictionary, samples: FloatArray, absent: IntArray, capacity: int
    ) -> None:
        self.dictionary, self.samples, self.absent = dictionary, samples, absent
        self.residuals = samples.copy()
        self.sizes = np.zeros(len(samples), np.int64)
        self.last_pools: list[tuple[IntArray, IntArray]] = []  # rows, with their pools
        self._allocate(capacity or min(64, self._most_atoms))

    @property
    def _most_atoms(self) -> int:
        return min(self.dictionary.atoms.shape) + 2  # a basis, and room to exchange an atom

    def _allocate(self, capacity: int) -> None:
        count, self.capacity = len(self.samples), capacity
        self.supports = np.full((count, capacity), -1)
        self.codes = np.zeros((count, capacity))
        self.factors = np.empty((count, capacity, (capacity // LANES + 2) * LANES))

    def _grow(self) -> None:
        supports, codes, factors, used = self.supports, self.codes, self.factors, self.capacity
        if (len(supports) - 1) * used**2 > 4 * _FACTOR_CELLS:
            raise _Outgrown
        self._allocate(min(used * 3 // 2, self._most_atoms))
        self.supports[:, :used], self.codes[:, :used] = supports, codes
        self.factors[:, :used, : factors.shape[2]] = factors
        self.factors[:, :used, factors.shape[2] :] = 0.0

    def _price(
        self,
        rows: IntArray,
        floor: float,
        pool: int,
        shortcut: Callable[[FloatArray], Tiles] | None,
    ) -> Prices:
        # Pools are larger where pricing is dear: many atoms, or few samples to share its overhead.
        for_atoms = min(len(self.dictionary.atoms) // 80, pool)
        count = max(for_atoms, 96 if len(rows) < 8 else 24, self.capacity // 4)
        barred = {"leave_out": self.absent[rows], "held": self.supports[rows]}
        return self.dictionary.price(
            self.residuals[rows], count, floor, **barred, shortcut=shortcut
        )

    def _improve(
        self, rows: IntArray, pools: IntArray, batches: int, alpha: float, tol: float
    ) -> IntArray:
        if self.capacity < self._most_atoms and self.sizes.max() + 12 > self.capacity:
            self._grow()
        threshold = alpha * (1 + tol / 2)  # a violation this small leaves a gap below tol
        atoms, single = self.dictionary.atoms, self.dictionary.single
        stored = (atoms.values, atoms.factors), (single.values, single.factors)
        problem = *stored, self.samples, alpha, threshold
        state = self.supports, self.codes, self.sizes, self.factors, self.residuals
        return improve_codes(*problem, rows, pools, batches, *state)

    def _approach(self, alpha: float, tol: float, max_iter: int) -> IntArray:
        """Get as near as is possible without pricing in full. Returns the rounds taken."""
        rows, rounds = np.arange(len(self.samples)), np.zeros(len(self.samples), np.int64)
        if self.sizes.any():  # move the previous supports to this alpha
            self._improve(rows, np.empty((len(rows), 0), np.int64), 1, alpha, tol)
            # The atoms that came nearest to entering there are the first to enter here.
            for priced, pools in self.last_pools:
                self._improve(priced, pools, 2 * _BATCHES, alpha, tol)
            rounds += 1
        elif sketch := self.dictionary.sketch:
            plan = _MANY_ROUNDS if len(self.dictionary.atoms) >= _MANY else _SKETCH_ROUNDS
            for share, n_atoms, pool in plan[:max_iter]:
                stride = max(1, len(self.dictionary.atoms) // n_atoms)
                prices = self._price(
                    rows, 0.0, pool, partial(sketch.estimate, share=share, stride=stride)
                )
                rounds[rows] += 1
                batches = max(_BATCHES, pool // 48)
                rows = rows[self._improve(rows, prices.violators, batches, alpha, tol) > 2]
        return rounds

    def solve(self, alpha: float, tol: float, max_iter: int) -> tuple[Array, ...]:
        """The codes' weights, atoms and sizes, the gaps, and the rounds that were taken."""
        rounds = self._approach(alpha, tol, max_iter)
        rows, gap, idle = np.arange(len(rounds)), np.empty(len(rounds)), np.zeros_like(rounds)
        sketch, single = self.dictionary.sketch, self.dictionary.single
        screen = partial(sketch.screen, atoms=single, level=alpha) if sketch else None
        self.last_pools.clear()
        while True:
            prices = self._price(rows, _NEAR * alpha, _POOL, screen)
            state = self.samples, self.residuals, self.codes, self.sizes
            _measure_gaps(*state, alpha, rows, prices.largest, gap)
            unfinished = ((gap > tol) & (rounds < max_iter) & (idle < PATIENCE))[rows]
            self.last_pools.append((rows[~unfinished], prices.violators[~unfinished]))
            rows, pools = rows[unfinished], prices.violators[unfinished]
            if len(rows) == 0:
                used = self.supports >= 0
                return self.codes[used], self.supports[used], self.sizes.copy(), gap, rounds
            batches = min(pools.shape[1] // 8, _BATCHES)
            idle[rows] += self._improve(rows, pools, batches, alpha, tol) == 0
            rounds[rows] += 1


@kernel
def _measure_gaps(
    samples: FloatArray,
    residuals: FloatArray,
    codes: FloatArray,
    sizes: IntArray,
    alpha: float,
    rows: IntArray,
    largest: FloatArray,
    gap: FloatArray,
) -> None:
    for turn in range(len(rows)):
        row, l1_norm = rows[turn], 0.0
        for i in range(sizes[row]):
            l1_norm += abs(codes[row, i])
        misfit, overlap = dot(residuals[row], residuals[row]), dot(residuals[row], samples[row])
        gap[row] = duality_gap(misfit, overlap, l1_norm, alpha, largest[turn])
