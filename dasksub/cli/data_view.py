"""What the ``data`` commands print."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from dasksub.data.catalogue import ENTRIES, cache_folder, cached
from dasksub.data.dataset import Dataset, redact_url
from dasksub.data.layout import PARTS
from dasksub.phrases import printable, shape_text

_MOST_CLASSES = 50
_SECONDS_BETWEEN_LINES = 5


def describe(dataset: Dataset) -> None:
    """Samples, shape, classes, and what the import understood."""
    totals, sizes = dataset.counts.sum(axis=1), dataset.counts.sum(axis=0)
    parts = ", ".join(f"{n:,} {part}" for part, n in zip(PARTS, totals, strict=True) if n)
    classes = [f"{name} ({n:,})" for name, n in zip(dataset.classes, sizes, strict=True)]
    if len(classes) > _MOST_CLASSES:
        classes[_MOST_CLASSES:] = [f"... (sizes from {sizes.min():,} to {sizes.max():,})"]
    facts = [
        ("samples", f"{dataset.n_samples:,}" + (f" ({parts})" if dataset.has_parts else "")),
        ("shape", f"{shape_text(dataset.sample_shape)} {dataset.dtype}"),
        ("classes", f"{len(sizes):,}: {', '.join(classes)}"),
    ]
    if dataset.n_missing:
        advice = "They stay missing; start the sweep's features with an impute step."
        facts.append(("missing", f"{dataset.n_missing:,} of the feature values. {advice}"))
    facts += [
        ("" if i else "notes", note)
        for i, note in enumerate(dataset.notes + _untrained_classes(dataset))
    ]
    if dataset.credit:
        facts.append(("credit", dataset.credit))
    facts.append(("fingerprint", dataset.fingerprint[:16]))
    _print(redact_url(dataset.location) + (" (a re-creation)" if dataset.recreation else ""))
    for name, text in facts:
        _print(f"  {name:<12} {text}")


def show_catalogue() -> None:
    """One line for each dataset that has a name."""
    _print(f"{'name':<17}{'samples':>8}{'features':>10}{'classes':>9}  {'cached':<8}about")
    for entry in ENTRIES.values():
        size = f"{entry.n_samples:>8,}{shape_text(entry.shape):>10}{entry.n_classes:>9}"
        mark = "yes" if cached(entry.name).exists() else ""
        _print(f"{entry.name:<17}{size}  {mark:<8}{entry.about}")
    _print(f"The cache is {cache_folder()}. Fetching a dataset shows whom to credit for it.")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar in a terminal; in a log, a line every few seconds."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), "{task.description}", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=_progress_text(stage, done, total), completed=done, total=total
        )


def _progress_lines() -> Callable[[str, int, int | None], None]:
    last = time.monotonic()

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            click.echo(_progress_text(stage, done, total), err=True)
            last = time.monotonic()

    return show


def _progress_text(stage: str, done: int, total: int | None) -> str:
    return f"{stage}: {done:,}" + (f" of {total:,}" if total else "")


def _untrained_classes(dataset: Dataset) -> list[str]:
    untrained = dataset.classes[dataset.counts[0] == 0]
    if not len(untrained):
        return []
    return [f'Classes without training samples: {len(untrained):,}, such as "{untrained[0]}".']


def _print(line: str) -> None:
    click.echo(printable(line))  # names come from users' files
