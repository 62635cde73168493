"""Figures at a column's width, and the two that have statistics of their own."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats
from sklearn.metrics import roc_curve

from dasksub.results.plots.canvas import on_figure
from dasksub.store.reader import Failure

LABELS = ["_ours", "$a^$ <b>", "A method whose name goes on for rather a long time", "c", "d"]


@pytest.fixture
def labelled(planted):
    """Five labelled methods, of which the first fails on the larger training set."""

    def outcome(row, _):
        is_lost = row["method"] == "nsc" and row["protocol_train_per_class"] == 20
        return Failure("boom", "") if is_lost else "r" * 199 + "w"

    names = ["nsc", "crc", "knn", "svm", "src"]
    return planted(
        outcome,
        protocol={"name": "predefined", "train_per_class": [10, 15, 20]},
        methods=[{"name": n, "label": label} for n, label in zip(names, LABELS, strict=True)],
    )


def assert_whole(figure):
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert min(drawn.min) > -0.01
    assert (drawn.max < figure.get_size_inches() + 0.01).all()


def test_a_curve_fits_a_column_and_reads_without_colour(labelled):
    figure = Figure((3.4, 2), layout="constrained")
    ax = on_figure(figure, lambda ax: labelled.plot.accuracy("protocol_train_per_class", ax=ax))
    assert_whole(figure)
    legend = ax.get_legend()
    assert ax.get_xlabel() == "Training rows per class"
    assert [" ".join(one.get_text().split()).replace("\\", "") for one in legend.texts] == LABELS
    assert "left out of _ours" in " ".join(legend.get_title().get_text().split())
    assert not legend.get_window_extent().overlaps(ax.bbox)
    assert min(ax.bbox.size / figure.dpi) > 1.5
    for look in ("get_marker", "get_linestyle"):
        assert len({getattr(line, look)() for line in ax.lines}) >= 4


def test_a_legend_spells_out_the_training_size(labelled):
    ax = labelled.plot.accuracy("method", ax=Figure().subplots())
    assert ax.get_legend().texts[0].get_text().endswith(" training rows per class")


def test_nothing_falls_off_a_users_plain_figure(labelled):
    ax = Figure((3.4, 3.4)).subplots()
    assert_whole(labelled.plot.accuracy("protocol_train_per_class", ax=ax).figure)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("f.png", ["heatmap", "method", "protocol_train_per_class"]),
        ("f.pdf", ["cost", "--no-title"]),
        ("f.svg", ["confusion", "--where", "method=c,protocol_train_per_class=10"]),
    ],
)
def test_the_command_writes_each_format(labelled, cli, tmp_path, name, words):
    assert cli("plot", labelled.folder, *words, "--out", tmp_path / name).exit_code == 0
    if name.endswith("png"):
        pixels = np.array(Image.open(tmp_path / name).convert("L"))
        assert pixels.shape[1] == 3.4 * 300
        assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255  # no ink at the edge
    else:
        wanted = b"MediaBox [ 0 0 244.8" if name.endswith("pdf") else b'width="244.8pt"'
        assert wanted in (tmp_path / name).read_bytes()


def test_the_command_refuses_clearly_and_writes_nothing(labelled, cli, tmp_path):
    for name, words, message in [
        ("f.jpg", ["cost"], ".pdf, .svg or .png"),
        ("f.pdf", ["accuracy"], "accuracy X"),
        ("f.pdf", ["accuracy", "train_per_class"], "protocol_train_per_class"),
        ("f.pdf", ["roc"], "impostors = 0.5"),
        ("f.pdf", ["cost", "--count", "3"], "is for mistakes"),
    ]:
        refused = cli("plot", labelled.folder, *words, "--out", tmp_path / name)
        assert (refused.exit_code, message in " ".join(refused.stderr.split())) == (2, True)
        assert not (tmp_path / name).exists()


def test_ranks_join_the_methods_that_do_not_differ(planted, dataset_named):
    names, methods = list("abcdefgh"), ["knn", "nsc", "crc"]
    right = np.random.default_rng(0).integers([2, 12, 12], [8, 21, 21], (8, 3))

    def outcome(row, _):
        return ("r" * right[names.index(row["dataset"]), methods.index(row["method"])]).ljust(
            20, "w"
        )

    results = planted(outcome, datasets=list(map(dataset_named, names)), methods={"name": methods})
    ax = on_figure(Figure((3.4, 2), layout="constrained"), lambda ax: results.plot.ranks(ax=ax))
    assert_whole(ax.figure)
    dots, bar = ax.lines
    found = dict(
        zip([one.get_text() for one in ax.get_yticklabels()], dots.get_xdata(), strict=True)
    )
    assert found == dict(zip(methods, stats.rankdata(-right, axis=1).mean(axis=0), strict=True))
    assert (list(found)[-1], np.round(bar.get_ydata()).tolist()) == ("knn", [0, 1])


def test_the_roc_curve_is_scikit_learns(run, sweep_of):
    def curve(own):
        return own.plot.roc(ax=Figure().subplots()).lines[1].get_data()

    protocol = {"name": "predefined", "impostors": 0.4}
    results = run(sweep_of(protocol=protocol, methods={"name": "knn"}, repeats=2))
    one = results.filter(repeat=1)
    samples = one.samples("digits").squeeze().compute()
    expected = roc_curve(~samples.impostor, samples.confidence, drop_intermediate=False)[:2]
    np.testing.assert_allclose(curve(one), 100 * np.array(expected))
    across, up = curve(results)
    area = np.sum(np.diff(across) * (up[1:] + up[:-1]) / 2) / 100**2
    assert area == pytest.approx(results.metrics("digits")["rejection_auc"].mean().item())
