import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import zoom
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import lars_path

from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l2 import small_lasso
from dasksub.solvers.l2.lasso import solve_lasso


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def objective(atoms, samples, codes, alpha):
    return ((samples - codes @ atoms) ** 2).sum(axis=1) / 2 + alpha * abs(codes).sum(axis=1)


def lars(atoms, samples, alpha):
    # Magnified, since LARS stops within an absolute 1e-7 of its alpha.
    options = {"alpha_min": 1e4 * alpha / atoms.shape[1], "method": "lasso", "max_iter": 5000}
    return np.array([lars_path(atoms.T, 1e4 * x, **options)[2][:, -1] for x in samples]) / 1e4


def true_gap(atoms, samples, codes, alpha):
    """The duality gap, from scratch and in double precision."""
    residuals = samples - codes @ atoms
    duals = residuals * alpha / np.maximum(np.abs(residuals @ atoms.T).max(axis=1), alpha)[:, None]
    bound = (duals * (samples - duals / 2)).sum(axis=1)
    primal = objective(atoms, samples, codes, alpha)
    return (primal - bound) / np.maximum(primal, 1e-300)


@pytest.fixture(scope="module")
def images():
    """Over 2,500 rows of 784 features: enough for pricing by a sketch."""
    small = load_digits().images[:1300]
    large = zoom(small, (1, 3.5, 3.5), order=1)
    rows = np.concatenate([large, np.roll(large, 2, axis=2)]).reshape(-1, 784)
    rows = unit(rows + np.random.default_rng(0).random(rows.shape))
    return Dictionary(rows[40:]), rows[:40]


@pytest.fixture(params=["Gram matrix", "columns", "blocks"])
def every_route(request, monkeypatch):
    if request.param != "Gram matrix":
        monkeypatch.setattr(small_lasso, "_GRAM_ATOMS", 0)
        monkeypatch.setattr(small_lasso, "_BRIEF", np.inf if request.param == "columns" else 0)


@pytest.mark.usefixtures("every_route")
@pytest.mark.parametrize("shape", [(1, 3), (6, 2), (40, 8), (30, 100), (300, 20), (200, 150)])
@pytest.mark.parametrize("alpha", [0.2, 0.01])
def test_agrees_with_lars(shape, alpha):
    random = np.random.default_rng(shape)
    atoms, samples = unit(random.normal(size=shape)), unit(random.normal(size=(4, shape[1])))
    [found] = solve_lasso(Dictionary(atoms), samples, [alpha], tol=1e-10)
    assert_allclose(found.codes.toarray(), lars(atoms, samples, alpha), atol=1e-7)
    assert found.converged.all()


def test_agrees_with_lars_at_784_features(images):
    dictionary, samples = images
    assert dictionary.sketch is not None
    alphas = [0.01, 0.05, 0.002]
    for alpha, found in zip(alphas, solve_lasso(dictionary, samples, alphas), strict=True):
        assert true_gap(dictionary.dense, samples, found.codes, alpha).max() <= 1e-6
        assert_allclose(
            objective(dictionary.dense, samples[:2], found.codes[:2], alpha),
            objective(
                dictionary.dense, samples[:2], lars(dictionary.dense, samples[:2], alpha), alpha
            ),
            rtol=1e-6,
        )


@pytest.mark.parametrize("n_atoms", [500, None])
def test_an_early_stop_reports_its_true_gap(images, n_atoms):
    dictionary, samples = Dictionary(images[0].dense[:n_atoms]), images[1]
    [cut] = solve_lasso(dictionary, samples, [0.002], max_iter=2)
    assert_array_equal(cut.iterations, 2)
    assert not cut.converged.any()
    assert_allclose(cut.gap, true_gap(dictionary.dense, samples, cut.codes, 0.002), rtol=1e-9)
    loose, tight = (solve_lasso(dictionary, samples, [0.002], tol=t)[0] for t in (0.3, 1e-6))
    assert 1e-3 < loose.gap.max() <= 0.3
    assert loose.iterations.sum() < tight.iterations.sum()


@pytest.mark.parametrize(("n_atoms", "step"), [(500, 1), (1600, 75), (2560, 1)])
def test_a_left_out_atom_is_absent(images, n_atoms, step):
    dictionary = Dictionary(unit(images[0].dense[:n_atoms, ::step]))
    rows = np.array([0, 300, n_atoms - 1])
    for alpha, found in zip(
        [0.1, 0.02],
        solve_lasso(dictionary, dictionary.dense[rows], [0.1, 0.02], leave_out=rows),
        strict=True,
    ):
        for row, code in zip(rows, found.codes.toarray(), strict=True):
            others, sample = np.delete(dictionary.dense, row, axis=0), dictionary.dense[[row]]
            assert code[row] == 0
            assert true_gap(others, sample, np.delete(code, row)[None], alpha) <= 1e-6


HARD = {
    "normal": lambda random, shape: random.normal(size=shape),
    "few values": lambda random, shape: random.integers(-1, 2, shape).astype(float),
    "binary": lambda random, shape: (random.random(shape) < 0.2).astype(float),
    "repeated": lambda random, shape: (
        random.normal(size=(9, shape[1]))[random.integers(0, 9, shape[0])]
        * random.integers(-2, 3, (shape[0], 1))
    ),
    "nearly repeated": lambda random, shape: (
        random.normal(size=(9, shape[1]))[random.integers(0, 9, shape[0])]
        + 1e-7 * random.normal(size=shape)
    ),
    "low rank": lambda random, shape: (
        random.normal(size=(shape[0], 3)) @ random.normal(size=(3, shape[1]))
    ),
    "nearly parallel": lambda random, shape: 1 + 1e-3 * random.normal(size=shape),
    "unequal features": lambda random, shape: (
        random.random(shape) * np.geomspace(1e-6, 1, shape[1])
    ),
}


@pytest.mark.usefixtures("every_route")
@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize("seed", range(6))
def test_hard_dictionaries_reach_the_optimum(kind, seed):
    random = np.random.default_rng(seed)
    shape = random.choice([30, 200, 500]), random.integers(2, 40)
    rows = unit(HARD[kind](random, shape))
    atoms, samples = (
        rows[10:],
        np.vstack([rows[:14], unit(random.normal(size=(6, shape[1]))), 0 * rows[:1]]),
    )
    alphas = [1.1, 0.5, 0.01, 1e-4]
    path = solve_lasso(Dictionary(atoms), samples, alphas)
    for alpha, warm in zip(alphas, path, strict=True):
        for found in warm, solve_lasso(Dictionary(atoms), samples, [alpha])[0]:
            assert found.converged.all()
            assert true_gap(atoms, samples, found.codes, alpha).max() <= 1.01e-6


def test_first_rounds_on_a_part_of_the_atoms_reach_the_optimum(images):
    dictionary, samples = images
    atoms = np.concatenate([np.roll(dictionary.dense, shift, axis=1) for shift in (0, 1, 28, 29)])
    [found] = solve_lasso(Dictionary(atoms), samples, [0.05])
    assert true_gap(atoms, samples, found.codes, 0.05).max() <= 1e-6


@pytest.mark.usefixtures("every_route")
def test_overflow_is_not_taken_for_convergence():
    rows = 1e200 * np.random.default_rng(0).random((12, 5))
    with np.errstate(all="ignore"):
        [found] = solve_lasso(Dictionary(rows[2:]), rows[:2], [0.1])
    assert not found.converged.any()


@pytest.mark.usefixtures("every_route")
@pytest.mark.parametrize("scale", [1e-6, 255])
def test_the_scale_of_the_data_does_not_matter(scale):
    rows = unit(load_breast_cancer().data)
    atoms, samples, alpha = scale * rows[30:], scale * rows[:30], 1e-4 * scale**2
    [found] = solve_lasso(Dictionary(atoms), samples, [alpha])
    assert true_gap(atoms, samples, found.codes, alpha).max() <= 1e-6


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize(("tol", "max_iter"), [(1e-6, 1000), (1e-11, 1000), (1e-6, 2)])
def test_products_in_single_precision_leave_no_trace_in_the_gap(images, scale, tol, max_iter):
    atoms, samples, alphas = images[0].dense[:400], images[1][:12], [0.1, 0.01]
    scaled = Dictionary(scale * atoms), scale * samples, [scale**2 * alpha for alpha in alphas]
    for alpha, found in zip(alphas, solve_lasso(*scaled, tol=tol, max_iter=max_iter), strict=True):
        assert_allclose(found.gap, true_gap(atoms, samples, found.codes, alpha), 1e-9, 1e-12)
        assert found.converged.all() == (max_iter > 2)
