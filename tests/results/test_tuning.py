import re

import pytest

import dasksub
from dasksub import InputError
from dasksub.store.reader import Failure

PROTOCOL = {"name": "predefined", "validation": 0.1}
RANKS = {"name": "nsc", "rank": [1, 2]}


def misleading(row, part):
    """Each repeat's validation rows prefer the rank that does worse on its test rows."""
    preferred = row["rank"] == 1 + row["repeat"]
    return "r" if preferred == (part == "validation") else "rw"


@pytest.mark.parametrize("test", ["all", "best"])
def test_every_view_follows_the_validation_rows(planted, cli, test):
    results = planted(misleading, protocol=PROTOCOL | {"test": test}, methods=RANKS, repeats=2)
    best = results.best()
    assert best[["rank", "validation_accuracy", "accuracy"]].values.tolist() == [
        [1, 1, 0.5],
        [2, 1, 0.5],
    ]
    table = results.table()
    assert (table.header, table.rows) == (["dataset", "nsc (tuned)"], [["digits", "50.0 ± 0.0^"]])
    shown = cli("show", results.folder).stdout
    assert "chosen on validation rows" in shown
    assert "rank=1 (1x), rank=2 (1x)" in shown
    assert "rank=1 (1x), rank=2 (1x)" in cli("show", results.folder, "--best").stdout
    assert "nsc rank=2" in cli("show", results.folder, "--settings").stdout


def test_without_validation_rows_settings_are_listed_and_never_chosen(planted, cli):
    results = planted(misleading, methods=RANKS)
    with pytest.raises(InputError, match="Add validation"):
        results.best()
    assert cli("show", results.folder, "--best").exit_code == 2
    assert results.table().header == ["dataset", "nsc rank=1", "nsc rank=2"]


def test_over_widens_the_choice_but_not_to_easier_test_rows(planted, cli):
    def outcome(row, part):
        return "r" if (row["rank"], row["features_rank"], part) == (2, 8, "validation") else "rw"

    features = {"name": "pca", "rank": [8, 9]}
    results = planted(outcome, protocol=PROTOCOL, methods=RANKS, features=features)
    assert len(results.best()) == 2
    assert "chosen on validation rows" in repr(results.table())
    for over in ("features_rank", ["features", "method"]):
        wide = results.best(over=over)
        assert wide[["rank", "features_rank", "n_candidates"]].values.tolist() == [[2, 8, 4]]
    assert "pca 8: rank=2" in cli("show", results.folder, "--over", "features").stdout
    with pytest.raises(InputError, match='cannot choose over "corruption"'):
        results.best(over="corruption")


@pytest.mark.parametrize(
    ("block", "winner", "at_edge"),
    [
        ({"name": "nsc", "rank": [2, 3, 4]}, {"rank": 3}, ""),
        ({"name": "nsc", "rank": [2, 3, 4]}, {"rank": 2}, "rank"),
        ({"name": "nsc", "rank": [1, 3, 4]}, {"rank": 1}, ""),
        ({"name": "nsc", "rank": [2, 4, "full"]}, {"rank": 4}, ""),
        ({"name": "knn", "n_neighbors": [2, 5, 999]}, {"n_neighbors": 5}, ""),
        ({"name": "svm", "C": [1, 10]}, {"C": 1}, "C"),
        ({"name": "sklearn.svm:SVC", "C": [0.1, 0.5, 2, 2.0]}, {"C": 2}, "C"),
        ({"name": "nsc", "rank": [2, 4], "alpha": [0, 2]}, {"rank": 4, "alpha": 0}, "rank"),
        ({"name": "nsc", "rank": [2, 4], "alpha": [0, 2]}, {"rank": 4, "alpha": 2}, "rank, alpha"),
    ],
)
def test_a_choice_is_marked_where_its_grid_could_grow(planted, cli, block, winner, at_edge):
    def outcome(row, part):
        return "r" if winner.items() <= row.items() else "rw"

    results = planted(outcome, protocol=PROTOCOL, methods=block)
    assert results.best().at_edge.item() == at_edge
    assert ("Marked ^" in str(results.table())) == bool(at_edge)
    shown = cli("show", results.folder, "--best").stdout
    assert ("at_edge" in shown) == ("Marked ^" in shown) == bool(at_edge)
    assert all(re.search(rf" {name},? ", shown) for name in re.findall(r"\w+", at_edge))


def test_a_merged_number_in_two_spellings_is_still_part_of_the_grid(planted, tmp_path):
    def outcome(row, part):
        return "r" if row["C"] == 0.5 else "rw"

    for name, grid in {"mine": [0.1, 0.5, 2.0], "theirs": [2]}.items():
        block = {"name": "sklearn.svm:SVC", "C": grid}
        seed = {"seed": int(name == "theirs")}
        planted(outcome, results=tmp_path / name, protocol=PROTOCOL, methods=block, **seed)
    dasksub.merge([tmp_path / "mine", tmp_path / "theirs"], tmp_path / "all")
    assert dasksub.open_results(tmp_path / "all").filter(seed=0).best().at_edge.item() == ""


def test_nothing_is_chosen_while_a_candidate_is_still_being_validated(planted):
    results = planted(
        lambda row, _: "r" if row["rank"] == 1 else "r|", protocol=PROTOCOL, methods=RANKS
    )
    (row,) = results.best().itertuples()
    assert row.status == "partial"
    assert results.best()[["rank", "accuracy"]].isna().all(axis=None)
    assert results.table().rows == [["digits", "partial 0%"]]


def test_a_choice_among_the_survivors_is_marked(planted):
    def outcome(row, _):
        return "r" if row["rank"] == 1 else Failure("boom", "")

    results = planted(outcome, protocol=PROTOCOL, methods=RANKS)
    assert results.best()["rank"].item() == 1
    assert results.table().rows[0][1].endswith("!")


def test_a_sweep_on_another_metric_keeps_its_whole_grid_beside_a_later_one(planted):
    def outcome(row, _):
        return "r" if row["rank"] == 1 else "rw"

    planted(outcome, protocol=PROTOCOL, methods={"name": "nsc", "rank": [1, 2, 3]})
    later = planted(outcome, protocol=PROTOCOL | {"tune_on": "macro_f1"}, methods=RANKS)
    assert dasksub.open_results(later.folder, all=True).best()["rank"].tolist() == [1, 1]


def test_an_earlier_sweeps_losers_do_not_win_by_default(planted):
    def outcome(row, part):
        return "r" if row["rank"] == 1 else "w" if part == "validation" else "|"

    planted(outcome, protocol=PROTOCOL | {"test": "best"}, methods=RANKS)
    folder = planted(outcome, protocol=PROTOCOL, methods={"name": "nsc", "rank": 1}).folder
    assert dasksub.open_results(folder, all=True).sel(rank=2).status == "skipped"
