"""`dasksub init`."""

import json
from importlib.resources import files
from pathlib import Path

import click

from dasksub.errors import InputError
from dasksub.paths import shell_word


@click.command("init")
@click.argument("sweep", type=click.Path(path_type=Path))
def command(sweep: Path) -> None:
    """Write a commented starter file to SWEEP."""
    if sweep.exists():
        raise InputError(f"{sweep} exists already. Choose another name, or delete it first.")
    nearby = [*sweep.parent.glob("*.zarr"), *sweep.parent.glob("data/*.zarr")]
    dataset = min(nearby).relative_to(sweep.parent).as_posix() if nearby else "data/mnist.zarr"
    has_test_part, has_gaps = _describe(sweep.parent / dataset)
    protocol = "predefined" if has_test_part else "holdout"
    values = {'"PROTOCOL"': protocol, '"RESULTS"': f"results/{sweep.stem}", '"DATASET"': dataset}
    text = files("dasksub.cli").joinpath("starter.toml").read_text("utf-8")
    if has_gaps:  # no method could run without `impute`
        text = text.replace("# [[features]]  #", "[[features]]  #").replace("# steps =", "steps =")
    for placeholder, value in values.items():
        text = text.replace(placeholder, json.dumps(value, ensure_ascii=False))
    sweep.parent.mkdir(parents=True, exist_ok=True)
    sweep.write_text(text, "utf-8")
    click.echo(f"Wrote {sweep}. Check its `datasets`, then: dasksub run {shell_word(sweep)}")


def _describe(path: Path) -> tuple[bool, bool]:
    """Whether the dataset has a test part, and whether it has missing values."""
    from dasksub.data.dataset import open_dataset

    try:
        dataset = open_dataset(path)
    except InputError:
        return False, False
    return bool(dataset.counts[-1].any()), dataset.n_missing > 0
