"""What the ``data`` commands print."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
import numpy as np

from dasksub.arrays import Array
from dasksub.data.catalogue import ENTRIES, cache_folder, cached
from dasksub.data.dataset import Dataset, redact_url
from dasksub.data.layout import PARTS, TEST_SET
from dasksub.phrases import counted, listed, printable, shape_text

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
        ("classes", f"{len(sizes):,}: {', '.join(classes)}" if classes else "none (no labels)"),
    ]
    if test_sets := [f"{name} ({n:,})" for name, n in dataset.test_set_sizes.items()]:
        facts.append(("test sets", f"{len(test_sets):,}: {listed(test_sets, _MOST_CLASSES)}"))
    columns = [name for name in dataset.metadata_columns if name != TEST_SET or not test_sets]
    facts += [
        ("" if i else "metadata", f"{name}: {_summary(dataset.metadata_arrays([name])[name])}")
        for i, name in enumerate(columns)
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


def _summary(column: Array) -> str:
    """A column's range or first values, and how many are missing."""
    known = column[column.astype(bool) if column.dtype.hasobject else ~np.isnan(column)]
    values = list(dict.fromkeys(known.tolist())) if column.dtype.hasobject else np.unique(known)
    text = counted(len(values), "value")
    if len(values) > 1 and column.dtype.kind in "if":
        text += f" from {values[0]:.15g} to {values[-1]:.15g}"
    elif len(values):
        text += f" ({', '.join(str(v)[:40] for v in values[:4])}{', ...' * (len(values) > 4)})"
    return text + (f", missing in {len(column) - len(known):,}" if len(known) < len(column) else "")


def _untrained_classes(dataset: Dataset) -> list[str]:
    untrained = dataset.classes[dataset.counts[0] == 0]
    if not len(untrained):
        return []
    return [f'Classes without training samples: {len(untrained):,}, such as "{untrained[0]}".']


def _print(line: str) -> None:
    click.echo(printable(line))  # names come from users' files
