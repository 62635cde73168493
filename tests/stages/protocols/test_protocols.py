from collections import Counter
from dataclasses import replace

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
        protocol.outline(dataset_with(tmp_path, [10, 3])[0], 0, 0)


def test_how_a_setting_is_chosen_is_in_no_key():
    plain = Holdout(validation=0.2)
    assert plain.identity == plain.replace(tune_on="auc", search="halving", test="best").identity
    assert "tune_on" not in plain.parameters
    assert Holdout(search="halving").tests_only_best
    with pytest.raises(ValueError, match="Remove one"):
        Holdout(search="halving", test="all")


@pytest.mark.parametrize(
    "protocol",
    [
        Holdout(validation=0.2),
        KFold(folds=7),
        KFold(folds=7, validation=0.2),
        LeaveOneOut(),
        LeaveOneOut(validation=0.2),
    ],
)
def test_the_outline_from_counts_is_that_of_the_split(tmp_path, protocol, monkeypatch):
    dataset, _ = dataset_with(tmp_path, [40, 23, 9])
    counted = protocol.outline(dataset, 0, 0)
    monkeypatch.setattr(type(protocol), "reads_rows", lambda *_: True)
    read = protocol.outline(dataset, 0, 0)
    assert replace(read, class_sizes=counted.class_sizes, untrained=None) == counted
    assert sum(read.class_sizes) == pytest.approx(sum(counted.class_sizes), abs=3)


@pytest.fixture(scope="module")
def three_test_sets(tmp_path_factory):
    def rows(count):
        return np.ones((count, 2)), np.arange(count) % 2

    tests = {"fog": rows(40), "few": rows(6), "blur": rows(40)}
    return dasksub.save_dataset(tmp_path_factory.mktemp("d") / "d.zarr", *rows(20), test=tests)


@pytest.mark.parametrize("most", [1, 6, 7, 25, 99])
def test_max_test_takes_a_prefix_of_one_order_that_has_that_many_of_each_set(three_test_sets, most):
    n_test = Predefined(max_test=most).outline(three_test_sets, 0, 0).sizes[2]
    rows = Predefined().split(three_test_sets, 0, 0).test[:n_test]
    sets = three_test_sets.metadata()["test_set"].to_numpy()[rows]
    assert Counter(sets) == {"fog": min(most, 40), "few": min(most, 6), "blur": min(most, 40)}
    np.testing.assert_array_equal(rows[sets == "fog"] + 46, rows[sets == "blur"])


def test_a_key_holds_only_the_metadata_that_shapes_the_split(tmp_path):
    def fingerprints(**metadata):
        data = np.ones((4, 2)), [0, 1, 0, 1]
        dataset = dasksub.save_dataset(tmp_path / "d", *data, metadata=metadata, overwrite=True)
        protocols = Holdout(), Holdout(groups="a"), Predefined(test_rows="b > 1")
        return np.array([protocol.fingerprint(dataset) for protocol in protocols])

    one, other = [1, 1, 2, 2], [2, 1, 1, 2]
    first = fingerprints(a=one, b=one)
    assert (first == fingerprints(a=other, b=one)).tolist() == [True, False, True]
    assert (first == fingerprints(a=one, b=other)).tolist() == [True, True, False]


@pytest.mark.parametrize("kind", [Holdout, KFold, LeaveOneOut])
def test_impostors_are_tested_and_neither_train_nor_tune(tmp_path, kind):
    dataset, y = dataset_with(tmp_path, [20] * 8)
    plain = kind(validation=0.2).split(dataset, 0, 0)
    few, many = (kind(validation=0.2, impostors=s).split(dataset, 0, 0) for s in (0.25, 0.5))
    assert (len(few.impostors), len(many.impostors)) == (2, 4)
    assert set(few.impostors) < set(many.impostors)
    enrolled = set(range(8)) - set(many.impostors)
    assert set(y[many.training_rows(0)]) == set(y[many.validation]) == enrolled
    np.testing.assert_array_equal(many.test, plain.test)
    drawn = {frozenset(kind(impostors=0.5).split(dataset, 0, r).impostors) for r in range(4)}
    assert len(drawn) > 1
    with pytest.raises(Infeasible, match="takes 7 of the 8 classes"):
        kind(impostors=0.9).outline(dataset, 0, 0)


def test_a_class_that_only_the_test_part_has_is_an_impostor_first(tmp_path):
    x = np.ones((8, 2))
    dataset = dasksub.save_dataset(tmp_path / "d", x[:6], [0, 1, 2] * 2, test=(x, [0, 1, 2, 3] * 2))
    for repeat in range(5):
        assert Predefined(impostors=0.25).split(dataset, 0, repeat).impostors.tolist() == [3]
