"""``dasksub data``: make, fetch and inspect datasets."""

from pathlib import Path

import click

from dasksub.cli.data_import import import_command, overwrite_option
from dasksub.data import catalogue
from dasksub.errors import InputError


@click.group("data")
def command() -> None:
    """Import, fetch, vary and inspect datasets."""


command.add_command(import_command)


@command.command()
@click.argument("dataset")
@click.option("--verify", is_flag=True, help="Read every chunk and compare its checksum.")
def info(dataset: str, verify: bool) -> None:
    """Describe DATASET: a path, a URL, or a catalogue name that has been fetched."""
    from dasksub.cli.data_view import describe
    from dasksub.data.dataset import open_dataset

    by_name = catalogue.is_name(dataset)
    if by_name and not catalogue.cached(dataset).exists():
        raise InputError(f"{dataset} is not in the cache yet. Run: dasksub data fetch {dataset}")
    opened = open_dataset(catalogue.cached(dataset) if by_name else dataset)
    if verify:
        opened.verify()
    else:
        opened.check_files()
    describe(opened)


@command.command("list")
def list_catalogue() -> None:
    """List the datasets that can be fetched by name."""
    from dasksub.cli.data_view import show_catalogue

    show_catalogue()


@command.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "--from",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Take the original files from this folder instead of downloading them.",
)
@click.option("--out", metavar="X.zarr", help="Write the dataset here instead of to the cache.")
@overwrite_option
def fetch(names: tuple[str, ...], folder: Path | None, out: str | None, overwrite: bool) -> None:
    """Download and import datasets of the catalogue."""
    from dasksub.cli.data_view import describe, progress_bar
    from dasksub.data.dataset import open_dataset

    if out and len(names) > 1:
        raise click.UsageError("--out takes one dataset. Fetch each NAME on its own.")
    for entry in [catalogue.entry_for(name) for name in names]:
        with progress_bar() as progress:
            path = catalogue.fetch(entry.name, folder, out, overwrite=overwrite, progress=progress)
        dataset = open_dataset(path)
        dataset.check_files()
        describe(dataset)


@command.command()
@click.argument("base")
@click.argument("kind", type=click.Choice(catalogue.VARIATIONS))
@click.option("--out", required=True, metavar="X.zarr", help="Where to write the variation.")
@click.option("--seed", default=0, show_default=True, help="Fixes the split and every draw.")
@click.option(
    "--backgrounds",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of photographs for bg-img and bg-img-rot.",
)
@click.option(
    "--split",
    nargs=3,
    type=click.IntRange(0),
    metavar="TRAIN VALIDATION TEST",
    help="Sizes of the parts. Default: 10000 2000 50000; a smaller BASE keeps its own parts.",
)
@overwrite_option
def variant(
    base: str,
    kind: str,
    out: str,
    seed: int,
    backgrounds: Path | None,
    split: tuple[int, int, int] | None,
    overwrite: bool,
) -> None:
    """Re-create an MNIST variation from the images in BASE, a dataset or catalogue name."""
    from dasksub.cli.data_view import describe, progress_bar
    from dasksub.data.catalogue.variations import Variation, write_variation
    from dasksub.data.dataset import open_dataset

    by_name = catalogue.is_name(base)
    with progress_bar() as progress:
        source = open_dataset(catalogue.fetch(base, progress=progress) if by_name else base)
        variation = Variation(kind, seed, backgrounds, split)
        dataset = write_variation(source, variation, out, overwrite=overwrite, progress=progress)
    describe(dataset)
