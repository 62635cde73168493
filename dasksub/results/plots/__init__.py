"""Plots of results, reached as ``results.plot``. Keywords select, as in ``results.sel``."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dasksub.results.evaluations import Evaluations
from dasksub.results.plots import errors, sweeps
from dasksub.results.plots.canvas import new_axes, new_figure
from dasksub.results.tables.single_evaluation import SingleEvaluation, one_evaluation


class Plots:
    """Each draws on the axes or figure that it is given, or else on a new pyplot figure."""

    def __init__(self, results: Evaluations) -> None:
        self._results = results

    def accuracy(
        self, x: str, *, metric: str = "accuracy", ax: Axes | None = None, **selection: Any
    ) -> Axes:
        """Accuracy, or another metric, against any axis, with a band of its spread."""
        return sweeps.curves(self._results.filter(**selection), x, metric, ax or new_axes())

    def heatmap(
        self, x: str, y: str, *, metric: str = "accuracy", ax: Axes | None = None, **selection: Any
    ) -> Axes:
        """Over two parameters. All else that varies must be selected."""
        return sweeps.heatmap(self._results.filter(**selection), x, y, metric, ax or new_axes())

    def cost(self, *, ax: Axes | None = None, **selection: Any) -> Axes:
        """Accuracy against time per test sample, with a point for each setting."""
        return sweeps.cost(self._results.filter(**selection), ax or new_axes())

    def confusion(self, *, ax: Axes | None = None, **selection: Any) -> Axes:
        return errors.confusion(self._results, self._one(selection), ax or new_axes())

    def mistakes(
        self, count: int = 12, *, figure: Figure | None = None, **selection: Any
    ) -> Figure:
        """The test samples whose own class lost by the widest margin. This reads the dataset."""
        return errors.mistakes(self._results, self._one(selection), count, figure or new_figure())

    def explain(
        self, row: int | None = None, *, figure: Figure | None = None, **selection: Any
    ) -> Figure:
        """Why the test sample at this dataset row, or else the worst mistake, got its class.

        This reads the dataset, and fits and solves again for that one sample.
        """
        return errors.explain(self._results, self._one(selection), row, figure or new_figure())

    def _one(self, selection: dict[str, Any]) -> SingleEvaluation:
        return one_evaluation(self._results.filter(**selection))
