"""The results of a sweep, as users meet them in Python.

xarray, scipy.stats and matplotlib are imported only by the views that need them, as they are slow.
"""

import warnings
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dasksub.paths import user_path
from dasksub.results.breakdown import frame_of
from dasksub.results.data_checks import ChangedDataWarning
from dasksub.results.evaluations import Evaluations
from dasksub.results.opening import read_results
from dasksub.results.report.export import export
from dasksub.results.tables import footnotes
from dasksub.results.tables.pivot import build_table
from dasksub.results.tables.single_evaluation import confusion, one_evaluation
from dasksub.results.tables.terminal import overview
from dasksub.results.tables.text_table import TextTable
from dasksub.results.tuned_rows import best

if TYPE_CHECKING:
    import xarray as xr
    from sklearn.pipeline import Pipeline

    from dasksub.results.plots import Plots
    from dasksub.results.stats.comparison import Comparison
    from dasksub.results.stats.pairing import Selector

Columns = str | Sequence[str]


class Results(Evaluations):
    """The evaluations in a results folder, as they stood when it was opened.

    `open_results` and `dasksub.run` return one; open the folder again to see newer work. It prints
    as the table of ``dasksub show``, and its length is the number of evaluations. No view computes
    an evaluation again.

    Attributes
    ----------
    folder : pathlib.Path
        The results folder.

    Examples
    --------
    >>> import dasksub
    >>> results = dasksub.open_results("results/digits")
    >>> len(results), len(results.filter(method="nsc"))
    (6, 4)
    """

    def __repr__(self) -> str:
        return overview(self)

    def _repr_html_(self) -> str:
        return overview(self, as_page=True)

    @property
    def summary(self) -> "xr.Dataset":
        """The columns of `to_frame` as an xarray dataset.

        Returns
        -------
        xarray.Dataset
            Over (dataset, config, repeat). The stages' names and parameters are coordinates along
            ``config``.

        Examples
        --------
        >>> import dasksub
        >>> summary = dasksub.open_results("results/digits").summary
        >>> dict(summary["accuracy"].sizes)
        {'dataset': 1, 'config': 6, 'repeat': 1}
        >>> summary["method"].values.tolist()
        ['nsc', 'nsc', 'knn', 'nsc', 'nsc', 'knn']
        """
        from dasksub.results.summary import summary

        return summary(self)

    def sel(self, /, **selection: Any) -> "xr.Dataset":
        """Select part of the `summary` by the values of its columns.

        Parameters
        ----------
        **selection
            Column names and their values, as for `filter`.

        Returns
        -------
        xarray.Dataset
            Naming one ``dataset`` or one ``repeat`` drops that dimension.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> nsc = results.sel(dataset="digits", method="nsc", rank=8)
        >>> nsc["accuracy"].dims, nsc["corruption_fraction"].values.tolist()
        (('config', 'repeat'), [0.0, 0.3])
        """
        chosen = self.filter(**selection).summary
        sides = ("dataset", "repeat", *self.breakdown)
        single = [n for n in sides if np.isscalar(selection.get(n)) and chosen.sizes[n] == 1]
        return chosen.squeeze(single)

    def cube(self, method: str) -> "xr.Dataset":
        """Arrange one method's results with a dimension for everything that varies.

        Parameters
        ----------
        method : str
            The method's name in the sweep.

        Returns
        -------
        xarray.Dataset
            The variables of `summary`, over dataset, each swept parameter and repeat. Clean data
            stands at corruption strength 0.

        Examples
        --------
        >>> import dasksub
        >>> accuracy = dasksub.open_results("results/digits").cube("nsc")["accuracy"]
        >>> accuracy.dims
        ('dataset', 'rank', 'corruption_fraction', 'repeat')
        >>> accuracy.sel(rank=8, corruption_fraction=0).item() > 0.9
        True
        """
        from dasksub.results.summary import cube

        return cube(self.filter(method=method))

    def samples(self, dataset: str, part: str = "test") -> "xr.Dataset":
        """Give the outcome for every sample, as lazy arrays that read the results folder.

        Parameters
        ----------
        dataset : str
            The dataset's name.
        part : {"test", "validation"}, default="test"
            Which rows.

        Returns
        -------
        xarray.Dataset
            ``label``, ``prediction``, ``done``, ``undecided``, ``converged``, ``gap``,
            ``iterations``, ``confidence``, ``score`` and ``residuals``, over (config, repeat,
            sample, class). A higher score is likelier, and NaN stands where a method has none.
            ``sample`` is the dataset row, with the metadata as coordinates, and ``done`` says
            which evaluation scored which.

        Examples
        --------
        >>> import dasksub
        >>> samples = dasksub.open_results("results/digits").samples("digits")
        >>> dict(samples["score"].sizes)
        {'config': 6, 'repeat': 1, 'sample': 200, 'class': 10}
        >>> right = (samples.prediction == samples.label).where(samples.done)
        >>> right.mean("sample").compute().shape
        (6, 1)
        """
        from dasksub.results.samples import samples

        return samples(self.filter(dataset=dataset), part)

    def to_frame(self, by: Columns | None = None) -> pd.DataFrame:
        """Give a row for each evaluation, or for each value of some metadata in each evaluation.

        Parameters
        ----------
        by : str or sequence of str, optional
            Metadata columns to break the test samples down by, as for `by`.

        Returns
        -------
        pandas.DataFrame
            The dataset, the stages' names and parameters, the repeat, the status, the accuracy
            from 0 to 1, and counts of samples. It is a copy.

        Examples
        --------
        >>> import dasksub
        >>> frame = dasksub.open_results("results/digits").to_frame()
        >>> frame[["method", "rank", "corruption_fraction", "status"]].head(3)
          method  rank  corruption_fraction    status
        0    nsc   2.0                  0.0  complete
        1    nsc   8.0                  0.0  complete
        2    knn   NaN                  0.0  complete
        """
        return frame_of(self.by(by))

    def best(self, over: Columns = (), by: Columns | None = None) -> pd.DataFrame:
        """Give the settings that did best on validation rows, with their test accuracy.

        Each method chooses among its own parameters, separately for each dataset, repeat,
        protocol, corruption and feature setting. Test rows take no part in the choice.

        Parameters
        ----------
        over : str or sequence of str, optional
            What else to choose among: "method", "features", or a parameter of the features such as
            "features_rank".
        by : str or sequence of str, optional
            Metadata columns to break the test samples down by, as for `by`. The choice stays one.

        Returns
        -------
        pandas.DataFrame
            The winners' rows of `to_frame`, and ``n_candidates``. While a choice is still open,
            its row has no setting and no accuracy.

        Raises
        ------
        InputError
            If there are no validation rows to choose by.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits").filter(corruption_fraction=0)
        >>> results.best()[["method", "rank", "n_candidates"]]
          method  rank  n_candidates
        0    nsc   8.0             2
        1    knn   NaN             1
        >>> results.best(over="method")["n_candidates"].tolist()
        [3]
        """
        return best(self.by(by), over)

    def table(
        self,
        metric: str = "accuracy",
        rows: Columns = (),
        columns: Columns = (),
        *,
        by: Columns | None = None,
        tune: bool = True,
        spread: bool | None = None,
    ) -> TextTable:
        """Make the table of ``dasksub show``, in full. Only repeats and test sets are averaged.

        Parameters
        ----------
        metric : str, default="accuracy"
            "accuracy", "balanced_accuracy", "macro_f1", "auc", "top_2" (or any k), "rejection_auc",
            "validation_accuracy", "nmi", "reconstruction_error" or "seconds_per_sample".
        rows, columns : str or sequence of str, optional
            The axes of each side: "dataset", "method", "protocol", "corruption", "features",
            "repeat", any parameter or any metadata column. Whatever else varies goes to the rows,
            or to the columns if only rows are named.
        by : str or sequence of str, optional
            Metadata columns to break the test samples down by, as for `by`. By default,
            "test_set" if there are test sets.
        tune : bool, default=True
            Show a method at the setting that validation rows chose, if there are any. If false,
            list every setting.
        spread : bool, optional
            Whether each cell shows its deviation or interval. By default it does, unless that
            makes a breakdown wider than a page; a footnote then gives the largest.

        Returns
        -------
        TextTable
            It prints as text, and shows as HTML in a notebook.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> results.table().header
        ['corruption', 'nsc (tuned)', 'knn']
        >>> results.filter(method="nsc").table(columns="rank").header
        ['corruption', 'rank=2', 'rank=8']
        """
        table = build_table(self.by(by), metric, rows, columns, tune=tune, spread=spread)
        return table.fitted_to_page().as_text()

    def metrics(self, dataset: str, top_k: int = 5, by: Columns | None = None) -> "xr.Dataset":
        """Compute further metrics from the stored predictions.

        Parameters
        ----------
        dataset : str
            The dataset's name.
        top_k : int, default=5
            The largest k for top-k accuracy, which every method with scores has.
        by : str or sequence of str, optional
            Metadata columns to break the test samples down by, as for `by`.

        Returns
        -------
        xarray.Dataset
            ``status``, ``accuracy``, ``balanced_accuracy``, ``macro_f1``, ``auc``,
            ``seconds_per_sample`` and, with impostors, ``rejection_auc`` over (config, repeat);
            ``recall`` also over ``class``, and ``top_k`` over ``top``.

        Examples
        --------
        >>> import dasksub
        >>> metrics = dasksub.open_results("results/digits").metrics("digits", top_k=3)
        >>> metrics["recall"].dims, metrics["top"].values.tolist()
        (('config', 'repeat', 'class'), [1, 2, 3])
        """
        from dasksub.results.summary import sample_metrics

        return sample_metrics(self.filter(dataset=dataset).by(by), top_k)

    def confusion(self, /, **selection: Any) -> pd.DataFrame:
        """Count one evaluation's test samples by label and prediction.

        Parameters
        ----------
        **selection
            As for `filter`. It must leave one setting, or several among which validation rows
            choose. The first finished repeat is taken unless ``repeat`` is given.

        Returns
        -------
        pandas.DataFrame
            A row for each label and a column for each prediction. A last column, "(none)", counts
            the samples for which no class was singled out, if there are any.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> counts = results.confusion(method="knn", corruption_fraction=0.3)
        >>> counts.shape, int(counts.to_numpy().sum())
        ((10, 10), 200)
        """
        selected = self.filter(**selection)
        return confusion(selected, one_evaluation(selected).position)

    def compare(self, *methods: "Selector", by: Columns | None = None) -> "Comparison":
        """Test whether methods differ by more than noise, on the test rows that they share.

        Parameters
        ----------
        *methods : str or dict
            Each is a method or feature step, perhaps with settings: "src", "src:alpha=0.05" or
            ``{"method": "src", "alpha": 0.05}``. By default, all methods.
        by : str or sequence of str, optional
            Metadata columns to break the test samples down by, as for `by`. Each value
            has its own tests. By default, "test_set" if there are test sets.

        Returns
        -------
        Comparison
            The tests as data frames. It prints as tables.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> results.compare("nsc:rank=8", "knn").pairs[["corruption", "a", "b", "n_test"]]
           corruption           a    b  n_test
        0    pixels 0  nsc rank=8  knn     200
        1  pixels 0.3  nsc rank=8  knn     200
        """
        from dasksub.results.stats.comparison import Comparison

        return Comparison(self.by(by), methods)

    @property
    def plot(self) -> "Plots":
        """The plots of these results.

        Returns
        -------
        Plots
            Its methods are ``accuracy``, ``heatmap``, ``cost``, ``ranks``, ``roc``,
            ``confusion``, ``mistakes`` and ``explain``.

        Examples
        --------
        >>> import dasksub
        >>> ax = dasksub.open_results("results/digits").plot.accuracy("corruption_fraction")
        >>> ax.figure.savefig("accuracy.png")
        """
        from dasksub.results.plots import Plots

        return Plots(self)

    def model(self, /, *, fold: int | None = None, **selection: Any) -> "Pipeline":
        """Give the fitted scikit-learn pipeline that was scored. It takes raw samples.

        It is fitted again in this process, on the same rows, training corruptions and seeds, so
        the dataset and your own code must be here, and unchanged. joblib can save it.

        Parameters
        ----------
        fold : int, optional
            Under ``kfold``, the model that scored this fold, from 0. By default, under ``kfold``
            and ``leave_one_out``, the setting is fitted on all rows.
        **selection
            As for `filter`. It must leave one model, or settings among which validation rows
            choose. The first finished repeat is taken unless ``repeat`` is given.

        Returns
        -------
        sklearn.pipeline.Pipeline
            The feature steps and the method. It predicts the dataset's own labels.

        Raises
        ------
        InputError
            If several models are left, with what to select by; or if the data or code has changed.

        Examples
        --------
        >>> import dasksub
        >>> from sklearn.datasets import load_digits
        >>> results = dasksub.open_results("results/digits")
        >>> model = results.model(method="nsc", corruption_fraction=0)
        >>> model[-1]
        NSC(rank=8)
        >>> model.predict(load_digits().images[:4]).tolist()
        [0, 1, 2, 3]
        """
        from dasksub.results.model import ScoredModel

        return ScoredModel(self, fold, **selection).fit().to_sklearn()

    def export(self, out: str | PathLike[str], *, by: Columns | None = None, **table: Any) -> None:
        """Write the results to a file for another program.

        Parameters
        ----------
        out : str or path
            Its suffix gives the format: .csv for `to_frame`, .nc or .zarr for `summary`, and .tex
            or .md for `table`. An existing file is replaced once the new one is whole.
        by : str or sequence of str, optional
            Metadata columns to break the test samples down by, as for `by`.
        **table
            For .tex and .md only: the arguments of `table`, a ``caption`` in place of its title,
            and for .tex a ``label`` to refer to it by and ``wide=True`` to span two columns.

        Examples
        --------
        >>> import dasksub, pandas
        >>> results = dasksub.open_results("results/digits")
        >>> results.export("table.tex", rows="method")
        >>> results.export("digits.csv")
        >>> len(pandas.read_csv("digits.csv"))
        6
        """
        export(self.by(by), user_path(out), **table)

    def report(
        self, out: str | PathLike[str], *, by: Columns | None = None, samples: bool = False
    ) -> None:
        """Write the winners, tables, plots, comparisons, failures and provenance as an HTML file.

        Parameters
        ----------
        out : str or path
            The file, ending in .html. It has no scripts and needs no other file.
        by : str or sequence of str, optional
            Metadata columns to break the test samples down by, as for `by`.
        samples : bool, default=False
            Include what shows the data itself: pictures of misclassified samples, the numbers in a
            warning about ranges, and arrays that an error message quotes.

        Examples
        --------
        >>> import dasksub
        >>> dasksub.open_results("results/digits").filter(method="knn").report("report.html")
        """
        from dasksub.results.report.page import write_report

        write_report(self.by(by), user_path(out), samples=samples)


def open_results(folder: str | PathLike[str], all: bool = False) -> Results:
    """Open the results of a sweep, also while it runs.

    Parameters
    ----------
    folder : str or path
        A results folder, which gives its latest sweep; or a sweep's .toml file, which gives that
        sweep.
    all : bool, default=False
        Add the evaluations of the folder's earlier sweeps that later ones do not cover.

    Returns
    -------
    Results
        The evaluations as they stand now.

    Raises
    ------
    InputError
        If there are no results there, or the file has not been run as it stands.

    Warns
    -----
    ChangedDataWarning
        If a dataset has been replaced or edited since its figures were computed.

    Examples
    --------
    >>> import dasksub
    >>> results = dasksub.open_results("results/digits")
    >>> results.to_frame()["method"].unique().tolist()
    ['nsc', 'knn']
    """
    results = Results(*read_results(user_path(folder), all))
    for change in footnotes.changed_data(results):
        warnings.warn(change, ChangedDataWarning, stacklevel=2)
    return results
