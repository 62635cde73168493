import numpy as np
import pytest

from dasksub.results.selection import selector
from dasksub.results.tables.cells import Cell
from dasksub.store.reader import Failure

HOLDOUT = {"name": "holdout", "max_test": 20}


def test_repeats_give_a_sample_deviation(planted):
    results = planted(
        lambda row, _: ["r", "rw", "rrrw"][row["repeat"]], repeats=3, protocol=HOLDOUT
    )
    assert results.table().rows == [["digits", "75.0 ± 25.0"]]


def test_repeats_with_nothing_random_are_one_run(planted):
    results = planted(lambda *_: "rw", repeats=3)
    assert results.table().rows == [["digits", "50.0 [43.1, 56.9]"]]
    assert "computed, and count, once" in " ".join(repr(results).split())


def test_doubtful_work_is_marked(planted, cli):
    outcomes = {
        1: ["r", "r", "r|"],
        2: [
            "r",
            "r",
            Failure("ValueError: [red]", "Traceback\n  line 3\nValueError: [red]\x1b[2J"),
        ],
        3: ["r", "r", "n"],
        4: ["ru"] * 3,
        5: ["rrrrr|"] * 3,
        6: [Failure("other", "")] * 3,
        7: ["r"] * 3,
    }
    results = planted(
        lambda row, _: outcomes[row.get("rank", 5)][row["repeat"]],
        notes=lambda row: {"fitted_features_converged": row.get("rank") != 7},
        repeats=3,
        protocol=HOLDOUT,
        methods=[{"name": "nsc", "rank": [*outcomes]}, {"name": "knn", "n_neighbors": [1, 999]}],
    )
    assert [row[1] for row in results.table().rows] == [
        "100.0 ± 0.0*",
        "100.0 ± 0.0*!",
        "100.0 ± 0.0~",
        "50.0 ± 0.0?",
        "partial 25%",
        "failed",
        "100.0 ± 0.0~",
        "partial 25%",
    ]
    shown = cli("show", results.folder).stdout
    assert "  line 3\n  ValueError: [red]\\x1b[2J" in shown
    assert "Failed: 3 evaluations of nsc rank=6 on digits\n  other" in shown
    assert "Skipped 3" in shown
    assert "Skipped 3" in cli("show", results.folder, "--where", "status=skipped").stdout


def test_a_pivot_averages_nothing_but_repeats(study):
    table = study.filter(method="nsc").table(columns="rank")
    assert table.header == ["corruption", "method", "rank=3", "rank=6"]
    chosen = study.sel(method="nsc", rank=6, alpha=1, corruption_fraction=0.4).accuracy * 100
    assert table.rows[-1][:2] == ["pixels 0.4", "nsc alpha=1"]
    assert table.rows[-1][3] == f"{chosen.mean():.1f} ± {chosen.std(ddof=1):.1f}"


def test_show_filters_and_refuses_clearly(study, cli):
    shown = cli("show", study.folder, "--where", "method=src,knn", "--metric", "top_2").stdout
    assert "Top-2" in shown
    assert "nsc" not in shown
    assert "nsc rank=3 alpha=1" in cli("show", study.folder, "--where", "rank=3,alpha=1").stdout
    assert 'src: alpha = "auto" became' in shown
    for options, message in [
        (["--where", "rank=4"], "The values are: 3, 6."),
        (["--where", "rank"], "NAME=VALUE"),
        (["--metric", "nmi"], "clustering"),
        (["--columns", "rnak"], '"rank"'),
    ]:
        refused = cli("show", study.folder, *options)
        assert (refused.exit_code, message in refused.stderr) == (2, True)


def test_a_large_sweep_stays_short_and_shows_every_method(planted, cli):
    results = planted(
        lambda *_: "rrw",
        protocol=HOLDOUT,
        corruptions={"name": "pixels", "fraction": [step / 20 for step in range(10)]},
        methods=[{"name": "nsc", "rank": list(range(1, 50))}, {"name": "knn"}],
    )
    lines = cli("show", results.folder).stdout.splitlines()
    assert len(lines) < 65
    assert max(map(len, lines)) <= 80
    assert {"knn", "--full"} <= set(" ".join(lines).split())
    assert cli("show", results.folder, "--full").stdout.count("70.0") == 500


def test_a_reconstruction_error_counts_once_whatever_the_methods(run, sweep_of):
    methods = [{"name": "knn"}, {"name": "sklearn.naive_bayes:GaussianNB"}]
    features = [{"name": "none"}, {"name": "pca", "rank": 8}]
    results = run(sweep_of(features=features, methods=methods, repeats=2))
    table, error = results.table("reconstruction_error"), results.summary.reconstruction_error.max()
    assert (table.header, table.rows) == (["dataset", "pca 8"], [["digits", f"{error:.4g}"]])


def test_clustering_shows_nmi(run, sweep_of):
    results = run(
        sweep_of(protocol={"name": "clustering"}, methods={"name": "kmeans", "n_init": 1})
    )
    assert f"{100 * results.to_frame()['nmi'].item():.1f}" in repr(results).partition("mutual")[2]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("src", {"method": "src"}),
        ("src:alpha=0.05", {"method": "src", "alpha": "0.05"}),
        ("nsc:rank=3,6, alpha=auto", {"method": "nsc", "rank": ["3", "6"], "alpha": "auto"}),
        ("mine:Model", {"method": "mine:Model"}),
        ("mine:Model:sizes=[4, 2],k=1", {"method": "mine:Model", "sizes": "[4, 2]", "k": "1"}),
        ("features=pca", {"features": "pca"}),
    ],
)
def test_selectors(written, meant):
    assert selector(written) == meant


@pytest.mark.parametrize("side", ["--rows", "--columns"])
def test_a_table_needs_an_axis_for_each_side(side, study, cli):
    shown = cli("show", study.folder, side, "dataset,protocol,corruption,features,seed,method")
    assert shown.exit_code == 2 and "other side" in shown.output


def test_a_tie_is_rounded_alike_however_it_was_summed():
    means = np.nextafter(93.35, [0, 100])
    assert len({Cell(mean, repeats=3).brief for mean in means}) == 1


def test_the_best_and_its_ties_are_marked_in_every_format(planted, cli, tmp_path):
    right = {"nsc": 190, "knn": 186, "crc": 170}  # p is 2 / 2**4 and 2 / 2**20
    results = planted(
        lambda row, _: ("r" * right[row["method"]]).ljust(200, "w"), methods={"name": [*right]}
    )
    shown = cli("show", results.folder, "--no-spread").stdout
    assert "digits 95.0 # 93.0 = 85.0 The" in " ".join(shown.split())
    results.export(tmp_path / "t.md", spread=False)
    assert "| **95.0** | _93.0_ | 85.0 |" in (tmp_path / "t.md").read_text("utf-8")
    options = ["--no-spread", "--caption", "100% of it", "--label", "tab:a", "--wide"]
    cli("export", results.folder, tmp_path / "t.tex", *options)
    written = (tmp_path / "t.tex").read_text("utf-8")
    assert r"\textbf{95.0} & \underline{93.0} & 85.0" in written
    assert written.count("{table*}") == 2
    assert all(words in written for words in [r"\caption{100\% of it.", r"\label{tab:a}", "Bold:"])


def test_other_metrics_have_ties_or_say_that_they_have_none(study):
    clean = study.filter(corruption="none", method="nsc")
    assert set(clean.table("macro_f1").emphasis.values()) == {"best", "tied"}
    assert "ties were not tested" in " ".join(repr(clean.table("seconds_per_sample")).split())


def test_a_papers_table_names_a_parameter_in_words(planted, tmp_path):
    results = planted(lambda *_: "rw", protocol=HOLDOUT | {"train_per_class": [5, 10]})
    results.export(tmp_path / "t.md", rows="protocol_train_per_class", spread=False)
    lines = (tmp_path / "t.md").read_text("utf-8").splitlines()
    assert [lines[2], lines[4]] == ["| Training rows per class | nsc |", "| 5 | 50.0 |"]


def test_a_shortened_table_keeps_the_best_setting(planted, cli):
    methods = {"name": "nsc", "rank": list(range(1, 60))}
    results = planted(lambda row, _: "r" if row["rank"] == 57 else "rw", methods=methods)
    shown = cli("show", results.folder).stdout
    assert "of 59 rows" in shown and "rank=57" in shown
