"""A sweep file stands for its results."""

import os

import pytest

import dasksub


@pytest.fixture
def sweep_file(tmp_path, digits_path):
    """Writes a file in a folder of its own. All such files share their results folder."""

    def write(method, name=None):
        path = tmp_path / "my sweeps" / f"{name or method}.toml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            f'results = "../out"\ndatasets = "{digits_path.as_posix()}"\n'
            'protocol = {name = "predefined", train_per_class = 5, max_test = 20}\n'
            f'methods = {{name = "{method}"}}\n'
        )
        return path

    return write


def methods(*arguments, **options):
    return dasksub.open_results(*arguments, **options).to_frame()["method"].tolist()


def test_a_file_gives_its_own_sweep_and_not_the_latest(sweep_file, run, cli, tmp_path):
    first, second = sweep_file("knn"), sweep_file("crc")
    run(first)
    assert cli("show", first).output == cli("show", tmp_path / "out").output
    run(second)
    assert (methods(first), methods(second)) == (["knn"], ["crc"])
    assert methods(first, all=True) == ["crc", "knn"]
    assert "crc vs knn" in cli("compare", first, "--all").output
    assert cli("export", first, tmp_path / "a.md").exit_code == 0
    assert "knn" in (tmp_path / "a.md").read_text()


def test_a_file_that_has_not_run_says_what_to_type(sweep_file, run, cli, tmp_path):
    path = sweep_file("knn")
    shown = cli("show", path)
    assert shown.exit_code == 2 and f"dasksub run '{path}'" in shown.output
    run(path)
    shown = cli("report", sweep_file("crc", name="knn"))
    assert shown.exit_code == 2 and f"dasksub run '{path}'" in shown.output
    assert str(tmp_path / "out") in shown.output


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "No such file"), (b"results = ", "valid TOML"), (b"\xff", "UTF-8"), (b"", "names no")],
)
def test_a_bad_file_is_named(content, message, cli, tmp_path):
    path = tmp_path / "bad.toml"
    if content is not None:
        path.write_bytes(content)
    shown = cli("show", path)
    assert shown.exit_code == 2 and message in shown.output and str(path) in shown.output


@pytest.mark.skipif(os.name == "nt", reason="only administrators can make links")
def test_results_behind_a_link_find_their_dataset(run, sweep_of, tmp_path):
    (real := tmp_path / "far/away/real").mkdir(parents=True)
    (tmp_path / "link").symlink_to(real)
    run(sweep_of(results=tmp_path / "link/results"))
    for folder in (tmp_path / "link", real):
        figure = dasksub.open_results(folder / "results").plot.mistakes(1)
        assert any(ax.images for ax in figure.axes)
