import numpy as np
import pytest
from scipy import stats

from dasksub import InputError
from dasksub.results.mcnemar import holm, mcnemar
from dasksub.results.stats import significance
from dasksub.results.stats.comparison_tables import p_text
from dasksub.results.tables.cells import signed

TWO = {"name": ["nsc", "knn"]}


@pytest.mark.parametrize(("only_a", "only_b"), [(0, 1), (3, 3), (2, 12), (150, 110)])
def test_one_repeat_is_the_exact_binomial_test(only_a, only_b):
    expected = stats.binomtest(only_a, only_a + only_b).pvalue
    assert mcnemar(only_a, only_b, 1000).p == pytest.approx(expected)


@pytest.mark.parametrize(("n", "a", "b"), [(40, 0.1, 0.1), (100, 0.15, 0.02), (2000, 0.01, 0.02)])
def test_the_interval_covers_about_95_percent(n, a, b):
    counts = np.random.default_rng(0).multinomial(n, [a, b, 1 - a - b], 1000)
    tests = [mcnemar(*row[:2], n) for row in counts]
    assert 0.93 <= np.mean([test.low <= a - b <= test.high for test in tests]) <= 0.985


@pytest.mark.parametrize("repeats", [2, 3, 10])
def test_copies_of_a_repeat_add_no_evidence(repeats):
    once, copied = (
        mcnemar(12, 4, 100),
        mcnemar(*np.tile([[12], [4], [100]], repeats)),
    )
    assert once.p <= copied.p <= 2 * once.p
    assert copied.low <= once.low < once.high <= copied.high


def test_repeats_that_disagree_decide_nothing():
    assert mcnemar([30, 0], [0, 30], [100, 100]).p == 1


def test_the_printed_interval_holds_zero_just_when_p_is_not_significant():
    random = np.random.default_rng(0)
    for _ in range(600):
        a, b = random.poisson(random.uniform(0, 14, 2), (random.integers(1, 5), 2)).T
        test = mcnemar(a, b, np.full(len(a), random.choice([80, 1000, 50_000])))
        low, high = (float(signed(100 * end)) for end in test[:2])
        assert (float(p_text(test.p)) < 0.05) == (low > 0 or high < 0)


def test_holm():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.9]), [0.09, 0.04, 0.09, 0.9])


def test_pairs_are_counted_on_the_same_samples(study):
    comparison = study.compare("src:alpha=0.05", {"method": "knn"})
    assert comparison.pairs["corruption"].tolist() == ["none", "pixels 0.2", "pixels 0.4"]
    hard = study.filter(corruption_fraction=0.4, repeat=1)
    sides = [hard.filter(**one).samples("digits") for one in ({"alpha": 0.05}, {"n_neighbors": 1})]
    a, b = ((side.prediction == side.label).values.ravel() for side in sides)
    found = comparison.repeats.iloc[-1]
    assert (found.only_a, found.only_b) == ((a & ~b).sum(), (b & ~a).sum())
    assert found.difference == pytest.approx(a.mean() - b.mean())


def test_repeats_computed_once_count_once(planted, cli):
    results = planted(
        lambda row, _: "r" * 19 + "rw"[row["method"] == "knn"], methods=TWO, repeats=5
    )
    (pair,) = results.compare("nsc", "knn").pairs.itertuples()
    assert (pair.repeats, pair.only_a, pair.only_b, pair.p) == (1, 10, 0, pytest.approx(2 / 2**10))
    printed = cli("compare", results.folder, "knn", "nsc").stdout.split()
    assert {"-5.0", "0:10", "0.002"} <= set(printed)
    assert printed[printed.index("0:10") + 3] == "B"


def test_several_settings_are_all_listed_or_chosen_on_validation(study, planted):
    assert set(study.compare("src", "knn").pairs["a"]) == {"src alpha=auto", "src alpha=0.05"}
    tuned = planted(
        lambda row, part: "r" if (row.get("rank") == 1) == (part == "validation") else "rw",
        protocol={"name": "predefined", "validation": 0.1},
        methods=[{"name": "nsc", "rank": [1, 2]}, {"name": "knn"}],
    ).compare("nsc", "knn")
    assert tuned.pairs[["a", "accuracy_a"]].values.tolist() == [["nsc (tuned)", 0.5]]
    assert "chosen on validation" in repr(tuned)


def test_selectors_may_differ_in_another_stage(study):
    clean, noisy = "knn:corruption=none", "knn:corruption_fraction=0.4"
    (pair,) = study.compare(clean, noisy).pairs.itertuples()
    assert pair.a.endswith("no corruption")
    assert pair.difference > 0


def test_features_compete_when_one_method_judges_them(planted):
    features = {"name": ["2dsvd", "gkrsl"], "rank": 4}
    results = planted(lambda row, _: "r" if row["features"] == "gkrsl" else "rw", features=features)
    assert results.table().header == ["dataset", "2dsvd 4", "gkrsl 4"]
    for names in [(), ("2dsvd", "gkrsl")]:
        assert results.compare(*names).pairs["difference"].item() == -0.5


def test_tests_across_datasets_equal_scipys(planted, dataset_named):
    names, methods = list("abcdefg"), ["nsc", "crc", "knn"]
    right = np.random.default_rng(1).integers([12, 8, 4], [21, 17, 13], (7, 3))

    def outcome(row, _):
        return ("r" * right[names.index(row["dataset"]), methods.index(row["method"])]).ljust(
            20, "w"
        )

    results = planted(outcome, datasets=list(map(dataset_named, names)), methods={"name": methods})
    comparison = results.compare()
    expected = [
        stats.wilcoxon(right[:, a], right[:, b]).pvalue for a, b in [(0, 1), (0, 2), (1, 2)]
    ]
    np.testing.assert_allclose(comparison.wilcoxon["p"], expected)
    np.testing.assert_allclose(comparison.wilcoxon["p_holm"], holm(expected))
    ranks = comparison.friedman.set_index("method").loc[methods]
    np.testing.assert_allclose(ranks["average_rank"], stats.rankdata(-right, axis=1).mean(axis=0))
    np.testing.assert_allclose(ranks["p"], significance.friedman(right)[1])


def test_every_table_marks_a_choice_at_the_edge(planted, dataset_named):
    results = planted(
        lambda row, _: "r" if row.get("C") == 10 else "rw",
        datasets=list(map(dataset_named, "ab")),
        protocol={"name": "predefined", "validation": 0.2},
        methods=[{"name": "svm", "C": [0.1, 1, 10]}, {"name": ["crc", "knn"]}],
    )
    tables = [results.table(), *results.compare().tables()]
    assert [repr(table).count("^") > 1 for table in tables] == [True] * 4
    assert all("Marked ^" in repr(table) for table in tables)


def test_features_compete_when_the_one_method_is_tuned(planted):
    results = planted(
        lambda row, _: "r" if row["features"] == "pca" else "rw",
        protocol={"name": "predefined", "validation": 0.1},
        features=[{"name": "none"}, {"name": "pca", "rank": 4}],
        methods={"name": "knn", "n_neighbors": [1, 3]},
    )
    assert results.compare().pairs["difference"].tolist() == [-0.5]


def test_identical_methods_do_not_differ(planted, dataset_named):
    datasets = list(map(dataset_named, "ab"))
    found = planted(
        lambda *_: "rw", datasets=datasets, methods={"name": ["nsc", "crc", "knn"]}
    ).compare()
    assert {*found.pairs["p"], *found.wilcoxon["p"], *found.friedman["p"]} == {1}


def test_unfinished_work_is_not_compared(planted):
    results = planted(lambda row, _: "r" if row["method"] == "nsc" else "rr|", methods=TWO)
    with pytest.raises(InputError, match=r"nothing to compare.*Finished: nsc\."):
        results.compare("nsc", "knn")
