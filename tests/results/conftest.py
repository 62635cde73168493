import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner

import dasksub
from dasksub.cli import main
from dasksub.store.blocks import ResultBlock
from dasksub.store.reader import Failure
from dasksub.store.writer import writing
from dasksub.sweep.expansion import expand
from dasksub.sweep.file import load_sweep

matplotlib.use("agg")

FIELDS = [("position", "<i8"), ("row", "<i8"), ("label", "<i4"), ("prediction", "<i4")]


@pytest.fixture(autouse=True)
def _eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def cli():
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def study(client, digits_path, tmp_path_factory):
    """A real sweep: mixed and absent parameters, a skipped setting, two repeats."""
    sweep = {
        "results": tmp_path_factory.mktemp("study"),
        "datasets": [digits_path],
        "repeats": 2,
        "protocol": {"name": "predefined", "train_per_class": 12, "max_test": 60},
        "corruptions": [{"name": "none"}, {"name": "pixels", "fraction": [0.2, 0.4]}],
        "methods": [
            {"name": "nsc", "rank": [3, 6], "alpha": [0, 1.0]},
            {"name": "src", "alpha": ["auto", 0.05]},
            {"name": "knn", "n_neighbors": [1, 999]},
        ],
    }
    return dasksub.run(sweep, client=client, progress=False)


@pytest.fixture
def planted(sweep_of):
    """Writes a store in which ``outcome(row, part)`` dictates each evaluation's samples.

    ``row`` has the config's columns, the dataset and the repeat. The outcome is text with a
    letter a sample (r right, w wrong, u undecided, n right but not converged), which repeats to
    the part's size unless it ends in "|"; or it is a Failure.
    """

    def plant(outcome, notes=lambda row: {}, **keys):
        expansion = expand(load_sweep(sweep_of(**keys)))
        manifest, seen = expansion.manifest, set()
        with writing(expansion.sweep.results) as writer:
            writer.declare(manifest)
            blocks = []
            for entry in manifest.entries:
                row = manifest.configs[entry.config].columns | {"repeat": entry.repeat}
                row["dataset"] = manifest.datasets[entry.dataset].name
                for part, size in (("validation", entry.n_validation), ("test", entry.n_test)):
                    if not size or (entry.key, part) in seen:
                        continue
                    seen.add((entry.key, part))
                    if isinstance(letters := outcome(row, part), Failure):
                        writer.fail(entry.key, letters)
                    elif len(samples := _samples(letters, size)):
                        blocks.append(ResultBlock.of(entry.key, part, samples, notes(row), 0.1))
            writer.add(blocks)
        return dasksub.open_results(expansion.sweep.results)

    return plant


def _samples(letters, size):
    kinds = np.array(list(letters[:-1] if letters.endswith("|") else (letters * size)[:size]), "U1")
    samples = np.zeros(len(kinds), [*FIELDS, ("converged", "?")])
    samples["position"] = samples["row"] = np.arange(len(kinds))
    samples["prediction"] = np.select([kinds == "w", kinds == "u"], [1, -1], 0)
    samples["converged"] = kinds != "n"
    return samples


@pytest.fixture
def dataset_named(tmp_path):
    """Saves 20 training and 20 test rows that differ from one name to the next."""

    def save(name, classes=(0, 1), **options):
        random = np.random.default_rng([*name.encode(), options.pop("seed", 0)])
        y = np.resize(np.array(classes), 20)
        path = tmp_path / f"{name}.zarr"
        dasksub.save_dataset(
            path, random.random((20, 6)), y, test=(random.random((20, 6)), y), **options
        )
        return path

    return save
