"""``dasksub data``: import, make, fetch and inspect datasets."""

import codecs
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dasksub.data import catalogue
from dasksub.errors import InputError
from dasksub.paths import user_path
from dasksub.phrases import printable

if TYPE_CHECKING:
    from dasksub.data.dataset import Dataset

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace the dataset if it exists."
)


def _size(context: click.Context, flag: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    sides = re.split(r"[xX×,]", text.replace(" ", ""))
    counts = (2,) if flag.name == "resize" else (2, 3)
    if len(sides) not in counts or not all(side.isdecimal() and int(side) for side in sides):
        raise click.BadParameter("give the height and the width, as in 28x28.")
    return tuple(map(int, sides))


def _delimiter(context: click.Context, flag: click.Parameter, text: str | None) -> str | None:
    words = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
    text = text and words.get(text, text)
    if text is not None and (len(text) != 1 or not text.isascii() or text in '"\r\n'):
        raise click.BadParameter("give one ASCII character, or tab or space.")
    return text


def _encoding(context: click.Context, flag: click.Parameter, name: str | None) -> str | None:
    try:
        return name and codecs.lookup(name).name
    except LookupError:
        raise click.BadParameter("give an encoding such as cp1252 or utf-16.") from None


def _named_source(text: str) -> tuple[str | None, str]:
    """The name and the source in ``fog=fog/``. A path that exists is never split."""
    name, equals, source = text.partition("=")
    if not equals or "/" in name or user_path(text).exists():
        return None, text
    if not (name.strip() and source):
        raise click.BadParameter("give NAME=SOURCE, as in fog=fog/.", param_hint="--test")
    return name, source


def _repeated(flag: str, metavar: str, text: str, **more: Any) -> Any:
    return click.option(flag, multiple=True, metavar=metavar, help=f"{text} Repeatable.", **more)


@click.group("data")
def command() -> None:
    """Import, fetch, vary and inspect datasets."""


@command.command("import")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--out", required=True, metavar="X.zarr", help="Where to write the dataset.")
@_repeated("--test", "[NAME=]SOURCE", "Samples for the test part, or for a named test set.")
@_repeated("--validation", "SOURCE", "Samples for the validation part.")
@click.option("--no-labels", is_flag=True, help="The samples have none; for dasksub predict.")
@click.option("--drop-unlabelled", is_flag=True, help="Leave out samples whose label is missing.")
@overwrite_option
@click.option(
    "--shape",
    metavar="HxW",
    callback=_size,
    help="Make images of flat samples. HxWx3 is colour, and 3xHxW colour plane by plane.",
)
@click.option(
    "--order",
    type=click.Choice(["rows", "columns"]),
    help="How those images were flattened. Default: columns for MATLAB, else rows.",
)
@click.option("--label", metavar="COL", help="Tables: the column of labels.")
@_repeated("--metadata", "COL", "Tables and arrays: kept for each row, and never a feature.")
@_repeated("--drop", "COL", "Tables: a column to leave out.")
@_repeated("--keep", "COL", "Tables: a feature that looks like an id or a date.")
@_repeated("--categorical", "COL", "Tables: a column to one-hot encode.")
@_repeated("--missing", "TEXT", "Tables: the mark of a missing value, in place of ?, NA, ...")
@click.option("--header/--no-header", default=None, help="Tables: is the first row the names?")
@_repeated("--skip", "LINE", "Tables: a line to ignore, such as units.", type=click.IntRange(1))
@click.option("--delimiter", metavar="CHAR", callback=_delimiter, help="Text: also tab or space.")
@click.option("--decimal", type=click.Choice([".", ","]), help="Text: the decimal mark.")
@click.option("--encoding", metavar="NAME", callback=_encoding, help="Text: if it is not UTF-8.")
@click.option("--sheet", metavar="NAME", help="Workbooks: the sheet to read.")
@click.option("--x", metavar="NAME", help="Arrays: the variable of samples.")
@click.option("--y", metavar="NAME", help="Arrays: the variable of labels.")
@click.option(
    "--samples",
    type=click.Choice(["rows", "columns"]),
    help="Arrays: whether samples lie along the first or the last axis.",
)
@click.option(
    "--first-index", type=click.IntRange(0, 1), help="LIBSVM: the number of the first feature."
)
@click.option("--glob", metavar="PATTERN", help="Images: the files to take, as in '*.pgm'.")
@click.option(
    "--pattern",
    metavar="REGEX",
    help="Images: a name's group (?P<label>...) is its class, and other groups are metadata.",
)
@click.option("--skip-unreadable", is_flag=True, help="Images: leave out damaged or absent files.")
@click.option("--resize", metavar="HxW", callback=_size, help="Images: give all this size.")
@click.option("--grey", "--gray", is_flag=True, default=None, help="Images: discard colour.")
def import_command(
    sources: tuple[str, ...],
    out: str,
    test: tuple[str, ...],
    validation: tuple[str, ...],
    overwrite: bool,
    **flags: Any,
) -> None:
    """Turn tables, arrays, idx files, folders of images or other datasets into a dataset.

    A SOURCE may also be a name in the catalogue, a file of labels for the SOURCE before it, or a
    table that names the images in a folder. COL is a name from the header, a number from 1,
    or "last".
    """
    from dasksub.cli.data_view import describe, progress_bar
    from dasksub.data.importing.importer import import_dataset
    from dasksub.data.importing.job import ImportOptions

    assumptions: list[str] = []
    with progress_bar() as progress:

        def located(text: str) -> str | Path:
            by_name = text in catalogue.NAMES and not Path(text).exists()
            return catalogue.fetch(text, progress=progress) if by_name else text

        dataset = import_dataset(
            list(map(located, sources)),
            out,
            ImportOptions(**flags),
            test=[(name, located(path)) for name, path in map(_named_source, test)],
            validation=list(map(located, validation)),
            overwrite=overwrite,
            progress=progress,
            on_assumption=assumptions.append,
        )
    describe(dataset)
    if assumptions:
        picture = str(Path(out).with_suffix(".png"))
        show = " ".join(f'"{word}"' if " " in word else word for word in (out, "--out", picture))
        for line in [f"Look at the images: dasksub data show {show}", *assumptions]:
            click.echo(printable(line))


@command.command()
@click.argument("dataset")
@click.option("--verify", is_flag=True, help="Read every chunk and compare its checksum.")
def info(dataset: str, verify: bool) -> None:
    """Describe DATASET: a path, a URL, or a catalogue name that has been fetched."""
    from dasksub.cli.data_view import describe

    opened = _open(dataset)
    if verify:
        opened.verify()
    else:
        opened.check_files()
    describe(opened)


@command.command()
@click.argument("dataset")
@click.option("--out", metavar="X.png", help="Draw a montage: .png, .pdf or .svg.")
@click.option("--by", metavar="COLUMN", help="Give each value of this metadata a row.")
@click.option("--count", type=click.IntRange(1, 50), help="The samples in a row. Default: 10.")
def show(dataset: str, out: str | None, by: str | None, count: int | None) -> None:
    """Describe DATASET and, with --out, draw some samples of each class and test set."""
    from dasksub.cli.data_view import describe

    if (by or count) and not out:
        raise click.UsageError("--by and --count arrange the montage. Add --out X.png.")
    opened = _open(dataset)
    opened.check_files()
    if out:
        from dasksub.data.montage import save_montage

        save_montage(opened, out, by, count or 10)
    describe(opened)
    if out:
        click.echo(f"Wrote {printable(out)}")


def _open(dataset: str) -> "Dataset":
    from dasksub.data.dataset import open_dataset

    by_name = catalogue.is_name(dataset)
    if by_name and not catalogue.cached(dataset).exists():
        raise InputError(f"{dataset} is not in the cache yet. Run: dasksub data fetch {dataset}")
    return open_dataset(catalogue.cached(dataset) if by_name else dataset)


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
        anew = overwrite or (not out and catalogue.lacks_metadata(entry.name))
        with progress_bar() as progress:
            path = catalogue.fetch(entry.name, folder, out, overwrite=anew, progress=progress)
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
    "--stretch",
    is_flag=True,
    help="Give each patch full contrast, which makes those two about as hard as the published.",
)
@click.option(
    "--split",
    nargs=3,
    type=click.IntRange(0),
    metavar="TRAIN VALIDATION TEST",
    help="Sizes of the parts. Default: 10000 2000 50000; c, or a smaller BASE, keeps its own.",
)
@overwrite_option
def variant(
    base: str,
    kind: str,
    out: str,
    seed: int,
    backgrounds: Path | None,
    stretch: bool,
    split: tuple[int, int, int] | None,
    overwrite: bool,
) -> None:
    """Re-create an MNIST variation from the images in BASE, a dataset or catalogue name.

    The kind "c" is MNIST-C: the training images as they are, and 15 corrupted test sets.
    """
    from dasksub.cli.data_view import describe, progress_bar
    from dasksub.data.catalogue.variations import Variation, write_variation
    from dasksub.data.dataset import open_dataset

    by_name = catalogue.is_name(base)
    with progress_bar() as progress:
        source = open_dataset(catalogue.fetch(base, progress=progress) if by_name else base)
        variation = Variation(kind, seed, backgrounds, split, stretch)
        dataset = write_variation(source, variation, out, overwrite=overwrite, progress=progress)
    describe(dataset)
