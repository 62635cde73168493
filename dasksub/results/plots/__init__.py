"""Plots of results, reached as ``results.plot``."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dasksub.results.evaluations import Evaluations
from dasksub.results.plots import predictions, sweeps
from dasksub.results.plots.canvas import new_axes, new_figure
from dasksub.results.tables.single_evaluation import SingleEvaluation, one_evaluation


class Plots:
    """The plots of some results, as given by `Results.plot`.

    Each method takes a selection as keywords, and draws on the axes or figure that it is given,
    or else on a new pyplot figure.

    Examples
    --------
    >>> import dasksub
    >>> results = dasksub.open_results("results/digits")
    >>> from matplotlib.figure import Figure
    >>> left, right = Figure(layout="constrained").subplots(1, 2)
    >>> ax = results.plot.accuracy("rank", ax=left, method="nsc")
    >>> ax = results.plot.cost(ax=right, corruption_fraction=0)
    """

    def __init__(self, results: Evaluations) -> None:
        self._results = results

    def accuracy(
        self, x: str, *, metric: str = "accuracy", ax: Axes | None = None, **selection: Any
    ) -> Axes:
        """Plot accuracy, or another metric, against any axis of the sweep.

        Whatever else varies gets a line, up to 10, with the table's spread as a band.

        Parameters
        ----------
        x : str
            A parameter, or "dataset", "method", "protocol", "corruption" or "features".
        metric : str, default="accuracy"
            Any metric of `Results.table`.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new pyplot figure.
        **selection
            As for `Results.filter`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> ax = results.plot.accuracy("corruption_fraction")
        >>> [label.get_text() for label in ax.get_legend().get_texts()]
        ['nsc (tuned)', 'knn']
        """
        return sweeps.curves(self._results.filter(**selection), x, metric, ax or new_axes())

    def heatmap(
        self, x: str, y: str, *, metric: str = "accuracy", ax: Axes | None = None, **selection: Any
    ) -> Axes:
        """Plot a metric as colours over two axes of the sweep.

        Parameters
        ----------
        x, y : str
            The parameters or stages that go across and up.
        metric : str, default="accuracy"
            Any metric of `Results.table`.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new pyplot figure.
        **selection
            As for `Results.filter`. It must fix whatever else varies.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> ax = results.plot.heatmap("rank", "corruption_fraction", method="nsc")
        >>> ax.images[0].get_array().shape
        (2, 2)
        """
        return sweeps.heatmap(self._results.filter(**selection), x, y, metric, ax or new_axes())

    def cost(self, *, ax: Axes | None = None, **selection: Any) -> Axes:
        """Plot accuracy against the time to score a test sample, with a point for each setting.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new pyplot figure.
        **selection
            As for `Results.filter`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> results.plot.cost(corruption_fraction=0).get_xlabel()
        'Time per test sample (ms), without fitting'
        """
        return sweeps.cost(self._results.filter(**selection), ax or new_axes())

    def confusion(self, *, ax: Axes | None = None, **selection: Any) -> Axes:
        """Plot one evaluation's confusion matrix, coloured by the share of each class.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new pyplot figure.
        **selection
            One evaluation, as for `Results.confusion`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> ax = results.plot.confusion(method="knn", corruption_fraction=0.3)
        >>> ax.get_title(loc="left")
        'digits, knn, pixels 0.3'
        """
        return predictions.confusion(self._results, self._one(selection), ax or new_axes())

    def mistakes(
        self, count: int = 12, *, figure: Figure | None = None, **selection: Any
    ) -> Figure:
        """Show the test samples whose own class lost by the widest margin, as they were corrupted.

        A method without residuals gives its first mistakes. This reads the dataset.

        Parameters
        ----------
        count : int, default=12
            How many to show, from 1 to 120.
        figure : matplotlib.figure.Figure, optional
            Where to draw; it is resized. By default, a new pyplot figure.
        **selection
            One evaluation, as for `Results.confusion`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure drawn on.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> figure = results.plot.mistakes(3, method="nsc", rank=2, corruption_fraction=0.3)
        >>> len(figure.axes)
        3
        """
        one = self._one(selection)
        return predictions.mistakes(self._results, one, count, figure or new_figure())

    def explain(
        self, row: int | None = None, *, figure: Figure | None = None, **selection: Any
    ) -> Figure:
        """Show why a subspace classifier gave one test sample its class.

        The figure has the sample, its fit, the error set aside, the heaviest atoms and the class
        residuals. This reads the dataset, and fits and solves again for that sample.

        Parameters
        ----------
        row : int, optional
            The sample's row in the dataset. By default, the worst mistake.
        figure : matplotlib.figure.Figure, optional
            Where to draw; it is resized. By default, a new pyplot figure.
        **selection
            One evaluation, as for `Results.confusion`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure drawn on.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> figure = results.plot.explain(method="nsc", rank=2, corruption_fraction=0.3)
        >>> "taken for" in figure.get_suptitle()
        True
        """
        return predictions.explain(self._results, self._one(selection), row, figure or new_figure())

    def _one(self, selection: dict[str, Any]) -> SingleEvaluation:
        return one_evaluation(self._results.filter(**selection))
