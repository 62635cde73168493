import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NUMBER = r"[-+]?\d+(?:\.\d+)?"


def words_and_numbers(line):
    return re.sub(NUMBER, "#", line).split(), [float(n) for n in re.findall(NUMBER, line)]


def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path):
    def run(*command):
        ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHON": sys.executable, "COLUMNS": "80"}
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page):
        if language == "python":
            run(sys.executable, "-c", block)
        elif language == "toml":
            (tmp_path / "wine.toml").write_text(block)
        else:
            for command, *shown in map(str.splitlines, re.split(r"(?m)^\$ ", block)[1:]):
                output = run("sh", "-c", re.sub("^dasksub", '"$PYTHON" -m dasksub', command))
                printed = [words_and_numbers(line) for line in output.splitlines()]
                for words, numbers in map(words_and_numbers, shown):
                    # Rounding on another machine may change one prediction, which is 0.5 points.
                    assert (words, pytest.approx(numbers, abs=0.9)) in printed, output

    assert (tmp_path / "wine-figure.pdf").read_bytes().startswith(b"%PDF")
    assert "robust_nsc" in (tmp_path / "wine-report.html").read_text("utf-8")
