"""The results of a sweep, as users meet them in Python."""

import warnings
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dasksub.paths import user_path
from dasksub.results import tuned_rows
from dasksub.results.data_checks import ChangedDataWarning
from dasksub.results.evaluations import Evaluations
from dasksub.results.opening import read_results
from dasksub.results.tables import footnotes

if TYPE_CHECKING:
    import xarray as xr

    from dasksub.results.plots import Plots
    from dasksub.results.stats.comparison import Comparison
    from dasksub.results.stats.pairing import Selector
    from dasksub.results.tables.text_table import TextTable


class Results(Evaluations):
    """A results folder at the moment of opening. Open it again to see newer work."""

    def __repr__(self) -> str:
        from dasksub.results.tables.terminal import overview

        return overview(self)

    def _repr_html_(self) -> str:
        from dasksub.results.tables.terminal import overview

        return overview(self, as_page=True)

    @property
    def summary(self) -> "xr.Dataset":
        """Over (dataset, config, repeat); the method and all parameters are coordinates."""
        from dasksub.results.summary import summary

        return summary(self)

    def sel(self, /, **selection: Any) -> "xr.Dataset":
        """The summary where these values hold. One dataset or repeat drops its dimension."""
        chosen = self.filter(**selection).summary
        single = [n for n in ("dataset", "repeat") if n in selection and np.isscalar(selection[n])]
        return chosen.squeeze(single)

    def cube(self, method: str) -> "xr.Dataset":
        """One method's results, with a dimension for everything that varies."""
        from dasksub.results.summary import cube

        return cube(self.filter(method=method))

    def samples(self, dataset: str, part: str = "test") -> "xr.Dataset":
        """Lazy, over (config, repeat, sample[, class]). ``done`` says which were scored."""
        from dasksub.results.samples import samples

        return samples(self.filter(dataset=dataset), part)

    def to_frame(self) -> pd.DataFrame:
        """A row for each evaluation."""
        return self.frame.reset_index(drop=True).copy()

    def best(self, over: str | Sequence[str] = ()) -> pd.DataFrame:
        """The rows of the settings that did best on validation rows, with their test accuracy.

        Each method chooses among its own parameters, separately for each dataset, repeat,
        protocol, corruption and feature setting. ``over`` names more to choose among, such as
        "features_rank", "features" or "method".
        """
        return tuned_rows.best(self, over)

    def table(
        self,
        metric: str = "accuracy",
        rows: str | Sequence[str] = (),
        columns: str | Sequence[str] = (),
        *,
        tune: bool = True,
    ) -> "TextTable":
        """The table of `dasksub show`, in full. ``tune=False`` lists every setting."""
        from dasksub.results.tables.pivot import build_table

        return build_table(self, metric, rows, columns, tune=tune).fitted_to_page().as_text()

    def metrics(self, dataset: str, top_k: int = 5) -> "xr.Dataset":
        """Accuracy, balanced accuracy, recall by class, top-k accuracy and time per sample."""
        from dasksub.results.summary import sample_metrics

        return sample_metrics(self.filter(dataset=dataset), top_k)

    def confusion(self, /, **selection: Any) -> pd.DataFrame:
        """Counts of labels by predictions, for the one evaluation that is selected."""
        from dasksub.results.tables.single_evaluation import confusion, one_evaluation

        return confusion(self, one_evaluation(self.filter(**selection)).position)

    def compare(self, *methods: "Selector") -> "Comparison":
        """Paired tests between methods such as "src" or "src:alpha=0.05"; by default, all."""
        from dasksub.results.stats.comparison import Comparison

        return Comparison(self, methods)

    @property
    def plot(self) -> "Plots":
        """``accuracy``, ``heatmap``, ``cost``, ``confusion``, ``mistakes`` and ``explain``."""
        from dasksub.results.plots import Plots

        return Plots(self)

    def export(self, out: str | PathLike[str], **table: Any) -> None:
        """Write .csv, .nc or .zarr; or .tex or .md, shaped by the arguments of `table`."""
        from dasksub.results.report.export import export

        export(self, user_path(out), **table)

    def report(self, out: str | PathLike[str], *, samples: bool = False) -> None:
        """Write one HTML file. With ``samples``, it has pictures of misclassified samples."""
        from dasksub.results.report.page import write_report

        write_report(self, user_path(out), samples=samples)


def open_results(folder: str | PathLike[str], all: bool = False) -> Results:
    """The evaluations of a folder's latest sweep or, given a .toml file, of that sweep.

    With ``all``, those of every sweep in the folder. It warns if a dataset has been replaced or
    edited since.
    """
    results = Results(*read_results(user_path(folder), all))
    for change in footnotes.changed_data(results):
        warnings.warn(change, ChangedDataWarning, stacklevel=2)
    return results
