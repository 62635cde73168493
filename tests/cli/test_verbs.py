import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
from click.testing import CliRunner

import dasksub
from dasksub.cli import main
from dasksub.stages import registry


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_help_loads_none_of_the_stack():
    command = [sys.executable, "-X", "importtime", "-m", "dasksub", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "export" in ran.stdout
    assert not re.search(r"\b(numpy|dask|pydantic|rich)\b", ran.stderr)


def test_the_starter_file_plans_as_it_is_and_with_every_comment_taken_up(tmp_path, digits_path):
    shutil.copytree(digits_path, tmp_path / "[red].zarr")
    sweep = tmp_path / "s.toml"
    assert invoke("init", sweep).exit_code == 0
    assert 'name = "predefined"' in sweep.read_text()
    planned = invoke("plan", sweep).output
    assert "10 evaluations" in planned
    assert "[red]" in planned

    text = re.sub(r"(?m)^# (\[\[|\w+ = )", r"\1", sweep.read_text())
    sweep.write_text(text)
    (tmp_path / "my_file.py").write_text("def scratches(x, rng, count=1):\n    return x\n")
    assert "54 evaluations" in invoke("plan", sweep).output
    refused = invoke("init", sweep)
    assert (refused.exit_code, sweep.read_text()) == (2, text)
    assert not (tmp_path / "results").exists()


def test_plan_gives_reasons_and_an_estimate(tmp_path, digits_path):
    methods = "[[methods]]\nname = 'knn'\nn_neighbors = [1, 999]"
    (tmp_path / "s.toml").write_text(f"results = 'r'\ndatasets = ['{digits_path}']\n{methods}")
    output = invoke("plan", tmp_path / "s.toml", "--estimate", "--workers", 3).output
    assert "only 400 rows train" in output
    assert re.search(r"Estimate: .* on 3 workers, with [\d.]+ MiB", output)
    assert re.search(r"Memory: about [\d.]+ .iB here.* on each other host with 3 workers", output)


def test_a_broken_sweep_file_exits_with_2_and_its_place(tmp_path):
    (tmp_path / "s.toml").write_text("results = 'r'\nseed = .5")
    result = invoke("run", tmp_path / "s.toml")
    assert result.exit_code == 2
    assert "line 2" in result.stderr


def test_methods_lists_every_name():
    words = set(invoke("methods").output.split())
    assert words >= {
        *registry.METHODS,
        *registry.FEATURES,
        *registry.CORRUPTIONS,
        *registry.PROTOCOLS,
    }


def test_the_demo_runs_four_methods_and_ends_with_a_table(tmp_path):
    command = [sys.executable, "-m", "dasksub", "demo", "--out", tmp_path]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "http://127.0.0.1:" in ran.stderr
    assert "robust_src" in ran.stdout
    assert invoke("export", tmp_path / "results", tmp_path / "out.csv").exit_code == 0
    frame = pd.read_csv(tmp_path / "out.csv")
    assert frame.status.tolist() == ["complete"] * 12
    assert frame[frame.corruption == "none"].accuracy.min() > 0.93


def test_the_starter_file_imputes_where_values_are_missing(tmp_path, digit_arrays):
    x, y = digit_arrays[:2]
    dasksub.save_dataset(tmp_path / "gaps.zarr", np.where(x == 3, np.nan, x).reshape(400, -1), y)
    invoke("init", tmp_path / "s.toml")
    assert "10 pending, 0 skipped" in invoke("plan", tmp_path / "s.toml").output
