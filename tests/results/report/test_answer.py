"""Whom a report names, tests and shows."""

import pytest

from dasksub.results.report.answer import Answer
from dasksub.results.report.comparisons import comparisons
from dasksub.results.report.figures import error_figures, sweep_figures
from dasksub.store.reader import Failure

CORRUPTIONS = [{"name": "none"}, {"name": "pixels", "fraction": 0.5}]
RANKS = {"name": "nsc", "rank": list(range(1, 11))}


def right(count, of=200):
    return ("r" * count).ljust(of, "w")


@pytest.fixture
def first_is_worst(planted):
    """On clean rows knn is just behind nsc's last rank. On corrupted ones it wins clearly."""

    def outcome(row, _):
        is_clean = row["corruption"] == "none"
        if row["method"] == "crc":
            return right(100) if is_clean else Failure("boom", "")
        if row["method"] == "knn":
            return right(188 if is_clean else 150)
        return right(90 + 10 * row["rank"] if is_clean else 100 - abs(row["rank"] - 4))

    return planted(outcome, corruptions=CORRUPTIONS, methods=[RANKS, {"name": ["knn", "crc"]}])


def test_each_condition_has_its_winner_margin_and_ties(first_is_worst):
    table = (answer := Answer(first_is_worst)).table()
    assert table.header[1:] == ["winner", "accuracy", "margin", "tied with it", "no figure"]
    assert table.rows == [
        ["none", "nsc rank=10 †", "95.0", "+1.0", "knn", ""],
        ["pixels 0.5", "knn", "75.0", "+25.0", "none", "crc (failed)"],
    ]
    assert "picked by its test accuracy" in " ".join(table.footnotes)
    assert answer.sentence() == (
        "Of 2 conditions, nsc leads in 1 and knn in 1. By more than noise, knn leads in 1."
    )


def test_tests_and_mistakes_follow_the_leaders(first_is_worst):
    (table,) = comparisons(first_is_worst)["comparisons"]
    assert [row[2:4] for row in table.rows[:2]] == [["95.0", "94.0"], ["50.0", "75.0"]]
    shown = [one.description for one in error_figures(first_is_worst, samples=False)[0]]
    assert [words.partition(": ")[2] for words in shown] == [
        "digits, knn, pixels 0.5",
        "digits, nsc rank=4, pixels 0.5",
    ]


def test_a_tuned_method_enters_with_the_choice_of_the_validation_rows(planted):
    def outcome(row, part):
        return "r" if (row.get("rank") == 3) == (part == "validation") else "rrrw"

    results = planted(
        outcome,
        protocol={"name": "predefined", "validation": 0.1},
        methods=[{"name": "nsc", "rank": [2, 3], "label": "Ours"}, {"name": "knn"}],
    )
    table = Answer(results).table()
    assert table.rows == [["digits", "knn", "100.0", "+25.0", "none"]]
    assert "†" not in repr(table)
    (row,) = Answer(results.filter(method="Ours")).table().rows
    assert row == ["digits", "Ours (tuned)", "75.0^", "-", "no rival", "rank=3"]


@pytest.mark.parametrize("validation", [0, 0.1])
def test_a_lone_methods_best_settings_meet_each_other(planted, validation):
    results = planted(
        lambda row, _: right(10 + row["rank"], 20),
        protocol={"name": "predefined", "validation": validation},
        methods=RANKS,
    )
    (table,) = comparisons(results)["comparisons"]
    met = {name for row in table.rows for name in row[0].split(" vs ")}
    assert met == {f"nsc rank={rank}" for rank in (7, 8, 9, 10)}


def test_many_datasets_get_ranks_and_curves_but_no_scatter_plots(planted, dataset_named):
    results = planted(
        lambda row, _: "rrw" if row["method"] == "nsc" else "rw",
        datasets=list(map(dataset_named, "abcd")),
        corruptions={"name": "pixels", "fraction": [0, 0.5]},
        methods={"name": ["nsc", "knn"]},
    )
    kinds = [one.description.partition(":")[0] for one in sweep_figures(results)[0]]
    assert kinds == [
        "Average rank on 4 datasets",
        "Test accuracy (%) by Dataset",
        *["Test accuracy (%) by Fraction corrupted (pixels)"] * 4,
    ]
