import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut, StratifiedGroupKFold

import dasksub
from dasksub.stages.protocols import ChoiceFold, Holdout, Infeasible, KFold, LeaveOneOut


def grouped(tmp_path, y, groups):
    x, metadata = np.ones((len(y), 2)), {"subject": groups}
    return dasksub.save_dataset(tmp_path / "d.zarr", x, y, metadata=metadata, overwrite=True)


def unequal_groups(seed):
    """Forty groups of 1 to 39 rows, of one class each or of several."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(40), rng.integers(1, 40, 40)))
    return (groups + (rng.random(len(groups)) < seed % 2 / 3)) % 3, groups


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "protocol",
    [
        Holdout(groups="subject", validation=0.2),
        Holdout(groups="subject", validation=0.2, train_per_class=30),
        KFold(groups="subject", folds=7, validation=0.2),
        LeaveOneOut(groups="subject", validation=0.2),
    ],
)
def test_no_group_has_two_roles_in_any_fit(tmp_path, protocol, seed):
    y, groups = unequal_groups(seed)
    dataset = grouped(tmp_path, y, [f"s{group}" for group in groups])
    split, outline = protocol.split(dataset, seed, 0), protocol.outline(dataset, seed, 0)
    assert outline.sizes == (len(split.train), len(split.validation), len(split.test))
    assert not set(groups[split.validation]) & set(groups[split.test])
    assert len(split.validation) / len(y) == pytest.approx(0.2, abs=0.03)
    for fold in range(len(split.folds) or 1):
        trained, tested = split.training_rows(fold), split.scored("test", fold)
        assert not set(groups[trained]) & set(groups[tested])
        tuning = ChoiceFold(outer=protocol, fold=fold % 5) if split.folds else protocol
        choosing = groups[tuning.split(dataset, seed, 0).train]
        assert not set(choosing) & {*groups[tested], *groups[split.validation]}
    if getattr(protocol, "train_per_class", None):
        assert np.bincount(y[split.train]).tolist() == [30] * 3


def test_folds_are_as_balanced_as_those_of_scikit_learn(tmp_path):
    def imbalance(folds, y):
        counts = np.array([np.bincount(y[rows], minlength=3) for rows in folds])
        return np.std(counts.sum(axis=1) / len(y)), np.std(counts / counts.sum(axis=0))

    ours, theirs = [], []
    for seed in range(8):
        y, groups = unequal_groups(seed)
        split = KFold(groups="subject").split(grouped(tmp_path, y, groups), seed, 0)
        assert sorted(split.test) == list(range(len(y)))
        ours.append(imbalance([split.scored("test", fold) for fold in range(5)], y))
        theirs.append(imbalance([t for _, t in StratifiedGroupKFold().split(y, y, groups)], y))
    assert (np.mean(ours, axis=0) < np.mean(theirs, axis=0) + 0.01).all()


def test_equal_groups_are_stratified_exactly_and_differ_between_repeats(tmp_path):
    groups = np.repeat(np.arange(40), 3)
    y, dataset = groups % 4, grouped(tmp_path, groups % 4, groups)
    splits = [KFold(groups="subject").split(dataset, 0, repeat) for repeat in range(3)]
    for fold in range(5):
        assert np.bincount(y[splits[0].scored("test", fold)]).tolist() == [6] * 4
    assert len({tuple(split.training_rows(0)) for split in splits}) == 3


def test_leaving_one_group_out_is_scikit_learns(tmp_path):
    y, groups = unequal_groups(1)
    split = LeaveOneOut(groups="subject").split(grouped(tmp_path, y, groups), 0, 0)
    ours = {
        (tuple(split.training_rows(k)), tuple(sorted(split.scored("test", k)))) for k in range(40)
    }
    assert ours == {(tuple(a), tuple(b)) for a, b in LeaveOneGroupOut().split(y, y, groups)}


def test_every_class_trains_under_holdout_and_any_group_may_be_tested(tmp_path):
    groups = np.repeat(np.arange(9), [30, 9, 8, 7, 10, 11, 12, 13, 3])
    y = np.array([0, 0, 0, 0, 1, 1, 1, 1, 2])[groups]
    dataset, protocol = grouped(tmp_path, y, groups), Holdout(groups="subject", train_fraction=0.6)
    splits = [protocol.split(dataset, 0, repeat) for repeat in range(30)]
    assert all(set(y[split.train]) == {0, 1, 2} for split in splits)
    assert {group for split in splits for group in groups[split.test]} == set(range(8))


@pytest.mark.parametrize(
    ("protocol", "groups", "cause"),
    [
        (KFold(groups="subjet"), [0, 1, 2], 'Did you mean "subject"'),
        (KFold(groups="subject"), [0, 1, 2], "gives 3 groups, and 5 folds need 5"),
        (KFold(groups="subject", folds=3, validation=0.2), [0, 1, 2], "validation rows need 4"),
        (Holdout(groups="subject"), [7], "gives 1 group, and training and testing need 2"),
        (Holdout(groups="subject", train_per_class=5), [0, 1, 2], "leaves 0 groups"),
        (LeaveOneOut(groups="subject"), ["a", "b", None], "missing for 4 rows, such as sample 3"),
        (LeaveOneOut(groups="subject"), [1, 2, np.nan], "missing for 4 rows"),
        (LeaveOneOut(groups="subject"), [0, 1], "each class is a single group"),
    ],
)
def test_what_cannot_be_grouped_says_why(tmp_path, protocol, groups, cause):
    with pytest.raises(Infeasible, match=cause):
        protocol.outline(grouped(tmp_path, [0, 1] * 6, groups * (12 // len(groups))), 0, 0)
