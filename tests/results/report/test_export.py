import csv
import html
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from markdown_it import MarkdownIt

import dasksub
from dasksub import InputError

NAMES = ["<b>", "50%_a", "[red]", "=1+1", "*a* | `b` & $x^2$ {#~}\\", "é數σ", "_a_ --"]


@pytest.fixture
def awkward(planted, dataset_named):
    methods = [
        {"name": "mlp", "hidden_layer_sizes": [[4, 2], 3]},
        {"name": "nsc", "rank": ["auto", 2]},
    ]
    datasets = list(map(dataset_named, NAMES))
    return planted(lambda *_: "rrw", datasets=datasets, methods=methods)


def test_the_csv_is_the_frame(study, cli, tmp_path):
    assert cli("export", study.folder, tmp_path / "new" / "r.csv").exit_code == 0
    written, frame = pd.read_csv(tmp_path / "new" / "r.csv"), study.to_frame()
    assert list(written) == list(frame)
    numbers = frame.select_dtypes("number")
    np.testing.assert_allclose(written[list(numbers)], numbers)
    assert set(written["alpha"].dropna()) == {"0", "1", "auto", "0.05"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("suffix", "opener"), [("nc", xr.open_dataset), ("zarr", xr.open_zarr)])
def test_arrays_open_in_plain_xarray(awkward, tmp_path, suffix, opener):
    for _ in range(2):  # the second replaces the first
        awkward.export(tmp_path / f"out.{suffix}")
    with opener(tmp_path / f"out.{suffix}") as stored:
        np.testing.assert_array_equal(stored.accuracy, awkward.summary.accuracy)
        assert stored["dataset"].values.tolist() == NAMES
        assert stored["rank"].values.tolist() == ["", "", "auto", "2"]
        assert stored["hidden_layer_sizes"].values.tolist() == ["[4, 2]", "3", "", ""]


def test_an_export_never_replaces_a_dataset(study, dataset_named, cli):
    path = dataset_named("precious")
    assert cli("export", study.folder, path).exit_code == 2
    dasksub.open_dataset(path).verify()


def test_bad_requests_write_nothing(study, tmp_path):
    for name, table in [("r.xls", {}), ("r.csv", {"metric": "top_2"}), ("r.md", {"rows": "x"})]:
        with pytest.raises(InputError):
            study.export(tmp_path / name, **table)
    assert not list(tmp_path.iterdir())


def test_names_stay_text(awkward, tmp_path, cli):
    awkward.export(tmp_path / "r.csv")
    with (tmp_path / "r.csv").open(encoding="utf-8") as file:
        in_csv = {row["dataset"] for row in csv.DictReader(file)}
    assert in_csv == {"'=1+1", *NAMES} - {"=1+1"}

    awkward.export(tmp_path / "r.md")
    rendered = MarkdownIt().enable("table").render((tmp_path / "r.md").read_text("utf-8"))
    shown = cli("show", awkward.folder).stdout
    for name in NAMES:
        assert f">{html.escape(name)}</td>" in rendered
        assert f">{html.escape(name)}</td>" in awkward._repr_html_()
        assert name.split()[0] in shown


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(awkward, study, tmp_path):
    awkward.export(tmp_path / "names.tex")
    study.export(tmp_path / "long.tex", columns="dataset", rows="repeat")
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
    (tmp_path / "paper.tex").write_text(page % r"\input{names}\input{long}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout
    assert r"50\%\_a & \textbf{70.0 [48.1, 85.5]}" in (tmp_path / "names.tex").read_text()
    assert "Overfull" not in ran.stdout
    assert (tmp_path / "long.tex").read_text().count(r"\toprule") == 2


def test_a_name_may_start_with_a_tilde(study, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("export", study.folder, "~table.md").exit_code == 0
    assert "nsc" in (tmp_path / "~table.md").read_text()
    assert "no results" in cli("show", "~absent").output
