from dataclasses import dataclass

import numpy as np
import pytest
from click.testing import CliRunner

from dasksub.cli import main
from dasksub.data.dataset import Dataset, open_dataset


@dataclass
class Imported:
    dataset: Dataset
    said: str

    @property
    def x(self):
        return self.dataset.read(np.arange(self.dataset.n_samples))

    @property
    def y(self):
        return self.dataset.classes[self.dataset.labels()].tolist()

    @property
    def parts(self):
        return self.dataset.parts().tolist()


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DASKSUB_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def data():
    """Run `dasksub data ...`, check its exit status and return what it printed."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, ["data", *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def load(data):
    def run(*arguments):
        said = data("import", *arguments, "--out", "out.zarr", "--overwrite")
        return Imported(open_dataset("out.zarr"), said)

    return run


@pytest.fixture
def refuse(data, tmp_path):
    """An import that must fail as bad input and leave nothing behind."""

    def run(*arguments):
        before = set(tmp_path.iterdir())
        said = data("import", *arguments, "--out", "refused.zarr", status=2)
        assert set(tmp_path.iterdir()) == before
        return said

    return run


@pytest.fixture
def file(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return name

    return write


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("dasksub.data.importing.files._BATCH_CHARACTERS", 50)
