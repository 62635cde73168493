import numpy as np
import pytest

import dasksub
from dasksub.stages.protocols import Holdout, Infeasible, KFold, LeaveOneOut, Predefined


def dataset_with(tmp_path, sizes, seed=0):
    y = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    dasksub.save_dataset(tmp_path / "d.zarr", np.ones((len(y), 2)), y)
    return dasksub.open_dataset(tmp_path / "d.zarr"), y


@pytest.mark.parametrize("seed", range(10))
def test_holdout_is_a_stratified_partition_with_every_class_in_training(tmp_path, seed):
    rng = np.random.default_rng(seed)
    sizes = np.array([1, 2, *rng.integers(3, 60, 5)])
    dataset, y = dataset_with(tmp_path, sizes, seed)
    fraction = float(rng.uniform(0.2, 0.7))
    split = Holdout(train_fraction=fraction, validation=0.15).split(dataset, seed, 0)

    assert sorted([*split.train, *split.validation, *split.test]) == list(range(len(y)))
    trained = np.bincount(y[split.train])
    assert trained.min() >= 1
    assert np.abs(trained - fraction * sizes).max() <= 1
    assert set(y[split.test]) == set(range(1, 7))


def test_repeats_and_seeds_differ_and_reproduce(tmp_path):
    dataset, _ = dataset_with(tmp_path, [30, 30])
    draws = [tuple(Holdout().split(dataset, *a).train) for a in [(0, 0), (0, 0), (0, 1), (1, 0)]]
    assert draws[0] == draws[1]
    assert len(set(draws)) == 3


def test_more_training_rows_extend_fewer(digits_path):
    dataset = dasksub.open_dataset(digits_path)
    few, many = (Predefined(train_per_class=n).split(dataset, 0, 0) for n in (5, 20))
    assert set(few.train) < set(many.train) < set(range(400))
    assert np.bincount(dataset.labels()[few.train]).tolist() == [5] * 10
    assert sorted(few.test) == list(range(400, 600))


def test_a_prefix_of_the_test_order_mixes_the_classes(tmp_path):
    y = np.repeat([0, 1], 500)
    dasksub.save_dataset(tmp_path / "d.zarr", np.ones((1000, 2)), y, test=(np.ones((1000, 2)), y))
    dataset = dasksub.open_dataset(tmp_path / "d.zarr")
    assert 30 < dataset.labels()[Predefined().split(dataset, 0, 0).test[:100]].sum() < 70


def test_folds_are_stratified_and_never_train_on_their_own_rows(tmp_path):
    dataset, y = dataset_with(tmp_path, [40, 21, 2, 1])
    split = KFold(folds=4, validation=0.2).split(dataset, 0, 0)
    assert sorted([*split.validation, *split.test]) == list(range(64))
    for fold in range(4):
        held_out = [*split.validation[fold::4], *split.test[fold::4]]
        assert sorted([*split.training_rows(fold), *held_out]) == list(range(64))
        assert np.count_nonzero(y[split.test[fold::4]] == 0) == 8


def test_tuning_rows_stay_atoms_but_are_not_tested(tmp_path):
    dataset, _ = dataset_with(tmp_path, [50, 50])
    split = LeaveOneOut(validation=0.1).split(dataset, 0, 0)
    assert (len(split.train), len(split.validation), len(split.test)) == (100, 10, 90)
    assert not set(split.validation) & set(split.test)


def test_a_subset_of_classes(tmp_path):
    dataset, y = dataset_with(tmp_path, [10, 10, 10])
    split = Holdout(classes=[2, 0]).split(dataset, 0, 0)
    assert set(y[split.train]) == set(y[split.test]) == {0, 2}
    assert Holdout(classes=[2, 0]).identity == Holdout(classes=["0", "2"]).identity


@pytest.mark.parametrize(
    ("protocol", "cause"),
    [
        (Holdout(train_per_class=4), 'class "1" has only 3'),
        (Holdout(classes=[0, 7]), 'no class "7"'),
        (Predefined(), "no test part"),
    ],
)
def test_what_cannot_be_split_says_why(tmp_path, protocol, cause):
    with pytest.raises(Infeasible, match=cause):
        protocol.sizes(dataset_with(tmp_path, [10, 3])[0])


def test_how_a_setting_is_chosen_is_in_no_key():
    plain = Holdout(validation=0.2)
    assert plain.identity == plain.replace(tune_on="auc", search="halving", test="best").identity
    assert "tune_on" not in plain.parameters
    assert Holdout(search="halving").tests_only_best
    with pytest.raises(ValueError, match="Remove one"):
        Holdout(search="halving", test="all")
