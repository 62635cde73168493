"""Plots of results, reached as ``results.plot``."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dasksub.results.evaluations import Evaluations
from dasksub.results.plots import predictions, ranks, rejection, sweeps
from dasksub.results.plots.canvas import make_room, new_figure, on_figure
from dasksub.results.tables.single_evaluation import SingleEvaluation, one_evaluation

_WIDE = 6.4  # inches, for a figure of many pictures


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
        self,
        x: str,
        *,
        metric: str = "accuracy",
        by: str | Sequence[str] | None = None,
        ax: Axes | None = None,
        **selection: Any,
    ) -> Axes:
        """Plot accuracy, or another metric, against any axis of the sweep.

        Whatever else varies gets a line, up to 10, with the table's spread as a band. Each
        test set does too if there is room, and otherwise only their mean.

        Parameters
        ----------
        x : str
            A parameter, a metadata column such as "test_set", or "dataset", "method", "protocol",
            "corruption" or "features".
        metric : str, default="accuracy"
            Any metric of `Results.table`.
        by : str or sequence of str, optional
            Metadata to break the test samples down by, as for `Results.by`.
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
        return _drawn(ax, sweeps.curves, self._results.filter(**selection).by(by), x, metric)

    def heatmap(
        self, x: str, y: str, *, metric: str = "accuracy", ax: Axes | None = None, **selection: Any
    ) -> Axes:
        """Plot a metric as colours over two axes of the sweep.

        Parameters
        ----------
        x, y : str
            The parameters, stages or metadata columns that go across and up.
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
        return _drawn(ax, sweeps.heatmap, self._results.filter(**selection), x, y, metric)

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
        'Time per test sample (ms)'
        """
        return _drawn(ax, sweeps.cost, self._results.filter(**selection))

    def ranks(self, *, metric: str = "accuracy", ax: Axes | None = None, **selection: Any) -> Axes:
        """Plot each method's average rank over the datasets: a critical-difference diagram.

        Bars join the methods that Wilcoxon's test, with Holm's correction, cannot tell apart.

        Parameters
        ----------
        metric : str, default="accuracy"
            Any metric of `Results.table`.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new pyplot figure.
        **selection
            As for `Results.filter`. It must leave one condition for each dataset.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> try:
        ...     results.plot.ranks(corruption_fraction=0)
        ... except dasksub.InputError as error:  # this sweep has one dataset
        ...     print("two or more datasets" in str(error))
        True
        """
        return _drawn(ax, ranks.ranks, self._results.filter(**selection), metric)

    def roc(
        self, *, by: str | Sequence[str] | None = None, ax: Axes | None = None, **selection: Any
    ) -> Axes:
        """Plot how many enrolled samples each threshold on confidence accepts, against impostors.

        Whatever varies gets a line, up to 10. The protocol must have ``impostors``.

        Parameters
        ----------
        by : str or sequence of str, optional
            Metadata to break the test samples down by, as for `Results.by`.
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
        >>> try:
        ...     results.plot.roc()
        ... except dasksub.InputError as error:  # this sweep has none
        ...     print("impostors = 0.5" in str(error))
        True
        """
        return _drawn(ax, rejection.roc, self._results.filter(**selection).by(by))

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
        return _drawn(ax, predictions.confusion, *self._one(selection))

    def mistakes(
        self, count: int = 12, *, figure: Figure | None = None, **selection: Any
    ) -> Figure:
        """Show the test samples whose own class lost by the widest margin, as they were corrupted.

        A method without scores gives its first mistakes. This reads the dataset.

        Parameters
        ----------
        count : int, default=12
            How many to show, from 1 to 120.
        figure : matplotlib.figure.Figure, optional
            Where to draw; it gets the height it needs. By default, a new pyplot figure.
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
        return predictions.mistakes(*self._one(selection), count, figure or new_figure(_WIDE))

    def explain(
        self, row: int | None = None, *, figure: Figure | None = None, **selection: Any
    ) -> Figure:
        """Show why one of our classifiers, or a subclass, gave one test sample its class.

        The figure has the sample, its fit, the error set aside, any pixel weights, the heaviest
        atoms and the class residuals. This reads the dataset, and fits and solves again.

        Parameters
        ----------
        row : int, optional
            The sample's row in the dataset. By default, the worst mistake.
        figure : matplotlib.figure.Figure, optional
            Where to draw; it gets the height it needs. By default, a new pyplot figure.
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
        return predictions.explain(*self._one(selection), row, figure or new_figure(_WIDE))

    def _one(self, selection: dict[str, Any]) -> tuple[Evaluations, SingleEvaluation]:
        selected = self._results.filter(**selection)
        return selected, one_evaluation(selected)


def _drawn(ax: Axes | None, plot: Callable[..., Axes], *arguments: Any) -> Axes:
    draw = partial(plot, *arguments)
    return draw(make_room(ax)) if ax else on_figure(new_figure(), draw)
