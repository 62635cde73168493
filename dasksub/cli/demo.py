"""`dasksub demo`."""

from importlib.resources import files
from pathlib import Path

import click

from dasksub.cli import run


@click.command("demo")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="dasksub-demo",
    show_default=True,
    help="The folder for the dataset, the sweep file and the results.",
)
@click.pass_context
def command(context: click.Context, out: Path) -> None:
    """Run a real sweep on scikit-learn's digits."""
    dataset, sweep = out / "digits.zarr", out / "demo.toml"
    out.mkdir(parents=True, exist_ok=True)
    if not dataset.exists():
        from sklearn.datasets import load_digits

        from dasksub.data.writer import save_dataset

        digits = load_digits()
        save_dataset(dataset, digits.images.astype("uint8"), digits.target)
    if not sweep.exists():
        sweep.write_bytes(files("dasksub.cli").joinpath("demo.toml").read_bytes())
    click.echo(f"Running {sweep}. The first run also compiles the solvers.", err=True)
    context.invoke(run.command, sweep=str(sweep))
