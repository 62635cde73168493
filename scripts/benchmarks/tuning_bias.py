"""How far tuning under cross-validation overstates the accuracy, on tables of pure noise."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import chosen, print_header, print_row

import dasksub
from dasksub.pipeline.fitting import Pipeline
from dasksub.pipeline.scoring import score
from dasksub.store.writer import writing

N_TABLES, SHAPE, RANKS = 400, (60, 20), list(range(1, 13))


def evaluate(protocol: str, folder: Path) -> dasksub.Results:
    """Run nsc at every rank on each table, in this process."""
    tables = [folder / f"{seed}.zarr" for seed in range(N_TABLES)]
    for seed, table in enumerate(tables):
        x = np.random.default_rng(seed).normal(size=SHAPE)
        dasksub.save_dataset(table, x, np.arange(len(x)) % 2)
    plan = dasksub.plan(
        {
            "results": folder / "results",
            "datasets": tables,
            "protocol": {"name": protocol, "validation": 0.3},
            "methods": [{"name": "nsc", "rank": RANKS, "alpha": 0}],
        }
    )
    blocks = []
    for job in plan.jobs:
        request = job.keyed_settings, job.part, job.positions(), job.wanted
        blocks += score(Pipeline(job.spec), *request)
    with writing(folder / "results") as writer:
        writer.declare(plan.manifest)
        writer.add(blocks)
    return dasksub.open_results(folder / "results")


def points(differences: pd.Series) -> str:
    return f"{100 * differences.mean():+.1f} ± {100 * differences.sem():.1f}"


if __name__ == "__main__":
    protocols = chosen(__doc__, ["kfold", "leave_one_out"])
    print_header("Protocol", "Tuned less chance", "Untuned less chance", "Tuned less untuned")
    for name in protocols:
        with tempfile.TemporaryDirectory() as temporary:
            results = evaluate(name, Path(temporary))
            tuned = results.best().set_index("dataset")["accuracy"]
            untuned = results.to_frame().groupby("dataset")["accuracy"].mean()
        print_row(name, points(tuned - 0.5), points(untuned - 0.5), points(tuned - untuned))
