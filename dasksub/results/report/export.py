"""Results as files for other programs."""

import json
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dasksub.errors import InputError
from dasksub.paths import is_zarr_with
from dasksub.results.breakdown import frame_of
from dasksub.results.evaluations import Evaluations
from dasksub.results.parameter_values import text
from dasksub.results.tables.markup import as_latex, as_markdown
from dasksub.results.tables.pivot import build_table

if TYPE_CHECKING:
    import xarray as xr

SUFFIXES = (".csv", ".nc", ".zarr", ".tex", ".md")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_OURS = "dasksub_version"  # an attribute of every summary


def export(
    results: Evaluations,
    out: Path,
    caption: str | None = None,
    label: str | None = None,
    wide: bool = False,
    **table: Any,
) -> None:
    """Write the file of `Results.export`."""
    suffix = out.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"Cannot export to {out}. End the name with one of {', '.join(SUFFIXES)}.")
    if (label is not None or wide) and suffix != ".tex":
        raise InputError("label and wide are for a LaTeX table. Leave them out, or export to .tex.")
    if (table or caption is not None) and suffix not in (".tex", ".md"):
        raise InputError(
            f"A {suffix} file holds every evaluation, so the options that shape a table do not "
            "apply. Leave them out, or export to .tex or .md."
        )
    with replacing(out) as partial:
        if suffix == ".csv":
            _write_csv(results, partial)
        elif suffix == ".nc":
            _storable(results).to_netcdf(partial, engine="h5netcdf")
        elif suffix == ".zarr":
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Consolidated metadata")  # xarray looks for it
                _storable(results).to_zarr(partial, zarr_format=3)
        else:
            text_table = build_table(results, **table).for_print()
            if suffix == ".tex":
                partial.write_text(as_latex(text_table, caption, label, wide), "utf-8")
            else:
                partial.write_text(as_markdown(text_table, caption), "utf-8")


def export_plot(
    draw: Callable[..., Any],
    out: Path,
    *,
    takes_figure: bool,
    width: float,
    height: float | None,
    title: bool,
) -> None:
    """Write the file of ``dasksub plot``. ``draw`` takes the figure, or its axes."""
    from matplotlib.figure import Figure

    from dasksub.results.plots import canvas, saving

    if (kind := out.suffix.lower().removeprefix(".")) not in saving.FORMATS:
        raise InputError(f"Cannot write a plot to {out}. End the name with .pdf, .svg or .png.")
    figure = Figure((width, height or 0.75 * width), layout="constrained")
    if takes_figure:
        draw(figure=figure).suptitle(figure.get_suptitle() * title, fontsize=canvas.TEXT)
    else:
        ax = canvas.on_figure(figure, lambda ax: draw(ax=ax))
        ax.set_title(ax.get_title("left") * title, loc="left", fontsize=canvas.TEXT)
    figure.set_figheight(height or figure.get_figheight())
    with replacing(out) as partial:
        saving.save(figure, partial, kind)


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """A path to write to, which becomes ``out`` only once it is whole."""
    if out.is_dir() and not (out.suffix.lower() == ".zarr" and is_zarr_with(out, _OURS)):
        raise InputError(f"{out} is a folder, and not an earlier export. Choose another name.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".dasksub-", dir=out.parent) as folder:
            yield (partial := Path(folder) / out.name)
            if out.is_dir():
                out.rename(Path(folder) / "replaced")
            partial.replace(out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or error}.") from None


def _write_csv(results: Evaluations, file: Path) -> None:
    frame = frame_of(results)
    for name in frame:
        if name in (*results.settings, *results.breakdown) or frame[name].dtype.kind not in "bif":
            frame[name] = [spreadsheet_text(value) for value in frame[name].tolist()]
    frame.rename(columns=spreadsheet_text).to_csv(file, index=False)


def spreadsheet_text(value: Any) -> str:
    """The value as text, with an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else text(value)


def _storable(results: Evaluations) -> "xr.Dataset":
    """The summary, with whatever mixes numbers and text turned into text."""
    from dasksub.results.summary import summary

    # Both formats read a slash in a name as a path.
    dataset = summary(results).rename(
        {n: n.replace("/", "_") for n in results.breakdown if "/" in n}
    )
    for name, variable in list(dataset.variables.items()):
        if variable.dtype.kind in "OUT":
            words = np.frompyfunc(text, 1, 1)(variable.to_numpy().astype(object))
            dataset[name] = (variable.dims, words)
    dataset.attrs["sweep"] = json.dumps(results.manifest.sweep)
    fingerprints = [results.datasets[name].fingerprint for name in dataset["dataset"].values]
    return dataset.assign_coords(fingerprint=("dataset", np.array(fingerprints, object)))
