"""The defaults against the best explicit setting, on data where simple rules collapse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize

from dasksub import CRC, NSC, SRC, RobustNSC, RobustSRC

CLASSES = [NSC, RobustNSC, SRC, RobustSRC, CRC]
RANKS = [{"rank": rank} for rank in (1, 2, 3, 5, 8, 12)]
RIDGES = [{"alpha": alpha} for alpha in np.logspace(-10, 2, 13)]
GRIDS = {
    NSC: RANKS + RIDGES,
    RobustNSC: RANKS,
    SRC: [{"alpha": alpha} for alpha in (0.1, 0.01, 1e-4, 1e-6)],
    RobustSRC: [{"alpha": alpha} for alpha in (1, 0.3, 0.03, 0.003)],
    CRC: RIDGES,
}


def digits(large=60, small=60):
    """``large`` eights and ``small`` of each other digit to train on, and 200 to test."""
    rows, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(rows))
    rows, labels = rows[order], labels[order]
    train = np.concatenate(
        [np.flatnonzero(labels[:-200] == d)[: large if d == 8 else small] for d in range(10)]
    )
    return rows[train], labels[train], rows[-200:], labels[-200:]


def mapped(change, split):
    return change(split[0]), split[1], change(split[2]), split[3]


def halves(load):
    rows, labels = load(return_X_y=True)
    return rows[::2], labels[::2], rows[1::2], labels[1::2]


def lit_faces():
    """Made-up faces: a shared pattern with faint differences, under strongly varying light."""
    random, labels = np.random.default_rng(0), np.arange(240) % 12

    def smooth(count, width):
        fields = gaussian_filter(random.normal(size=(count, 24, 20)), (0, width, width))
        return fields.reshape(count, -1) / fields.std()

    people = np.exp(0.3 * smooth(1, 1) + 0.12 * smooth(12, 1))
    rows = people[labels] * np.exp(0.35 * random.normal(size=(240, 5)) @ smooth(5, 5))
    test = rows[180:].copy()
    test[:, 300:] *= 0.1  # a dark scarf
    return rows[:180], labels[:180], test, labels[180:]


CELLS = {
    "3:1": lambda: digits(150, 50),
    "10:1": lambda: digits(150, 15),
    "30:1": lambda: digits(150, 5),
    "offset": lambda: mapped(lambda x: x + 10_000, digits(66, 60)),
    "offset 10:1": lambda: mapped(lambda x: x + 10_000, digits(150, 15)),
    "unscaled": lambda: mapped(lambda x: x * np.logspace(0, 4, 64), digits()),
    "wine": lambda: halves(load_wine),
    "cancer": lambda: halves(load_breast_cancer),
    "scarf": lit_faces,
}


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        *((kind, cell) for kind in (NSC, CRC) for cell in ("3:1", "10:1", "30:1")),
        (RobustNSC, "10:1"),
        *((kind, cell) for kind in (NSC, CRC) for cell in ("offset", "offset 10:1", "wine")),
        *((kind, "unscaled") for kind in (NSC, CRC, SRC, RobustSRC)),
        (CRC, "cancer"),
        (SRC, "30:1"),
        (RobustSRC, "offset 10:1"),
        (RobustSRC, "scarf"),
    ],
)
@pytest.mark.filterwarnings("ignore:y_pred contains")
def test_a_default_is_within_five_points_of_the_best_setting(kind, cell):
    train, labels, test, truth = CELLS[cell]()
    verdicts = kind().fit(train, labels).classify_grid(test, [{}, *GRIDS[kind]])
    default, *others = (balanced_accuracy_score(truth, one.prediction) for one in verdicts)
    assert default >= max(others) - 0.05
    assert default > 0.7


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("sizes", [(20, 20), (60, 6)])
def test_the_unit_changes_nothing_without_normalising(kind, sizes):
    train, labels, test, _ = digits(*sizes)
    expected = kind(normalize=False).fit(train, labels).classify(test[:20])
    for unit in 1 / 255, 257, 1e-9, 1e9:
        found = kind(normalize=False).fit(train * unit, labels).classify(test[:20] * unit)
        assert found.converged.all()
        assert_array_equal(found.prediction, expected.prediction)
        rtol = 1e-3 if kind is RobustSRC else 1e-7
        assert_allclose(found.residuals / unit, expected.residuals, rtol=rtol)


@pytest.mark.parametrize("kind", CLASSES)
def test_on_alike_classes_the_fitted_values_repeat_the_default(kind):
    train, labels, test, _ = digits(66, 60)
    verdict = kind().fit(train, labels).classify(test[:20])
    assert {type(value) for value in verdict.fitted.values()} <= {int, float, str}
    assert_array_equal(
        kind(**verdict.fitted).fit(train, labels).residuals(test[:20]), verdict.residuals
    )


def test_crc_penalises_unbalanced_classes_by_their_size():
    train, labels, test, _ = digits(55, 5)  # 10 in the mean
    model, atoms, samples = CRC().fit(train, labels), normalize(train), normalize(test[:5])
    verdict = model.classify(samples)
    penalties = verdict.fitted["alpha"] * np.bincount(labels)[labels] / 10
    codes = np.linalg.solve(atoms @ atoms.T + np.diag(penalties), atoms @ samples.T).T
    fits = [(codes * (labels == label)) @ atoms for label in range(10)]
    assert_allclose(verdict.residuals, np.linalg.norm(samples - fits, axis=2).T)
    told = model.explain(samples[0])
    assert_allclose(told.weights, codes[0, told.atoms])


def test_nsc_leaves_unbalanced_classes_the_same_freedom():
    train, labels, _, _ = digits(150, 15)
    # On the axes, the squared residuals add up to the trace of (1 - hat matrix) squared.
    found = (NSC().fit(train, labels).residuals(np.eye(64)) ** 2).sum(axis=0)
    freedoms = []
    for label in range(10):
        atoms = normalize(train[labels == label])
        energies = np.linalg.eigvalsh(atoms.T @ atoms)
        kept = energies / (energies + np.logspace(-3, 3, 2000)[:, None])
        freedoms.append(kept[np.abs(((1 - kept) ** 2).sum(axis=1) - found[label]).argmin()].sum())
    assert max(freedoms) < 1.2 * min(freedoms)


def test_nsc_does_not_share_a_penalty_among_classes_of_unlike_spread():
    train, labels, test, truth = halves(load_wine)
    even = np.concatenate([np.flatnonzero(labels == label)[:24] for label in range(3)])
    model = NSC().fit(train[even], labels[even])
    shared = NSC(**model.classify(test).fitted).fit(train[even], labels[even])
    assert model.score(test, truth) > shared.score(test, truth) + 0.03


def awkward(name):
    """Rows whose removal changes the most."""
    rows, labels = digits(9, 6)[:2] if name == "just balanced" else digits(20, 3)[:2]
    if name == "offset":
        rows = rows + 10_000
    if name == "unscaled":
        rows = rows * np.logspace(0, 3, 64)
    if name == "outlier":
        rows[7] *= 1000
    return rows, labels


@pytest.mark.parametrize("model", [NSC(), NSC(alpha=0), CRC(), SRC(tol=1e-8)], ids=repr)
@pytest.mark.parametrize("name", ["just balanced", "offset", "unscaled", "outlier"])
def test_leaving_a_row_out_follows_the_rules_of_a_refit(model, name):
    rows, labels = awkward(name)
    model.set_params(normalize=name != "outlier")
    found = model.fit(rows, labels).classify(rows, leave_out=np.arange(len(rows))).residuals
    for row in range(len(rows)):
        model.fit(np.delete(rows, row, axis=0), np.delete(labels, row))
        assert_allclose(found[row], model.classify(rows[[row]]).residuals[0], rtol=1e-4)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2], [0, 0, 1], [0, 0, 0, 0, 1]])
@pytest.mark.parametrize("rows", [np.eye(5) + 1, np.ones((5, 5)), np.zeros((5, 5))])
def test_the_rules_cope_with_next_to_no_data(kind, labels, rows):
    rows = rows[: len(labels)]
    verdict = kind().fit(rows, labels).classify(rows, leave_out=np.arange(len(rows)))
    assert not np.isnan(verdict.residuals).any()
    assert all(0 < value < np.inf for value in verdict.fitted.values() if value != "full")
