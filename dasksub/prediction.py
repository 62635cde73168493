"""Labelling new samples with a model from a sweep's results."""

import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dasksub.data.dataset import Dataset
from dasksub.errors import ClusterError, InputError
from dasksub.execution import interrupts
from dasksub.execution.clusters.launch import connect
from dasksub.execution.clusters.profiles import ProfileLike, Target, TLSPaths, choose_target
from dasksub.paths import user_path
from dasksub.phrases import counted, printable_lines
from dasksub.pipeline.cache import array_bytes
from dasksub.pipeline.streaming import Labelled, SampleStream, label
from dasksub.pipeline.trained import TrainedModel
from dasksub.results.evaluations import Evaluations
from dasksub.results.model import ScoredModel
from dasksub.results.new_samples import open_new_samples, samples_for
from dasksub.results.opening import read_results
from dasksub.results.report.export import replacing
from dasksub.results.report.predictions import PredictionWriter
from dasksub.stages.base import verified
from dasksub.stages.threads import task_settings
from dasksub.sweep.footprint import Footprint

if TYPE_CHECKING:
    from distributed import Client

    from dasksub.results.views import Results

_WORTH_A_CLUSTER = 8.0  # seconds of work on one thread; local workers take a few to start
_REPORT_SECONDS = 10.0

Say = Callable[[str], None]


def predict(
    results: "Results | str | PathLike[str]",
    data: Dataset | str | PathLike[str],
    out: str | PathLike[str],
    *,
    where: Mapping[str, Any] | None = None,
    client: "Client | None" = None,
    workers: int | None = None,
    scheduler: str | None = None,
    tls: TLSPaths | None = None,
    cluster: ProfileLike | None = None,
    progress: bool = True,
) -> Path:
    """Label every sample of a dataset with the model of `Results.model`, and write a CSV file.

    The model is fitted in this process. The samples are streamed to the workers, which need see
    no dataset. For a few samples in an array, ``results.model().predict(x)`` is simpler.

    Parameters
    ----------
    results : Results, str or path
        Open results, a results folder, or a sweep file that has been run.
    data : Dataset, str or path
        The samples, with or without labels.
    out : str or path
        The .csv file. It has each sample's ``row``, its metadata (such as a file name or id), its
        ``prediction`` and a ``confidence`` from 0 to 1. It is replaced once the new one is whole.
    where : dict, optional
        The arguments of `Results.model`, which select one model.
    client, workers, scheduler, tls, cluster : optional
        Where to compute, as for `run`. By default, on local processes, unless it is little work.
    progress : bool, default=True
        Print the model's name and the progress to standard error.

    Returns
    -------
    pathlib.Path
        The file.

    Raises
    ------
    InputError
        As `Results.model` does, or if the samples are not of the kind that it was trained on.

    Warns
    -----
    UserWarning
        If the samples are on another scale than the training rows, or have new categories.

    Examples
    --------
    >>> import dasksub, pandas
    >>> from sklearn.datasets import load_digits
    >>> new = dasksub.save_dataset("new.zarr", load_digits().images[:2], metadata={"id": [71, 72]})
    >>> where = {"method": "nsc", "corruption_fraction": 0}
    >>> file = dasksub.predict("results/digits", new, "new.csv", where=where)
    >>> pandas.read_csv(file)[["row", "id", "prediction"]]
       row  id  prediction
    0    0  71           0
    1    1  72           1
    """
    options: dict[str, Any] = {"client": client, "workers": workers, "scheduler": scheduler}
    options |= {"tls": tls, "cluster": cluster}
    target, is_chosen = choose_target(**options), any(one is not None for one in options.values())
    file, selection = user_path(out), dict(where or {})
    if file.suffix.lower() != ".csv":
        raise InputError(f"Predictions are written as CSV, so end the name of {file} with .csv.")

    def say(text: str) -> None:
        if progress:
            print(printable_lines(text), file=sys.stderr, flush=True)

    with interrupts.deferred(), replacing(file) as partial:
        with interrupts.interruptible():
            data = data if isinstance(data, Dataset) else open_new_samples(str(data))
            scored = ScoredModel(_evaluations(results), selection.pop("fold", None), **selection)
            samples, doubts = samples_for(scored, data)
            for doubt in doubts:
                warnings.warn(doubt, stacklevel=2)
            say(f"Fitting {scored.title}.")
            model = scored.fit()
        answers = _answers(model, samples, target, is_chosen, say)
        with partial.open("w", encoding="utf-8", newline="") as stream, closing(answers):
            writer = PredictionWriter(stream, data, model.classes)
            _write(answers, writer, data.n_samples, say)
    say(f"Labelled {counted(writer.written, 'sample')}. Wrote {file}")
    if writer.undecided:
        say(f"For {writer.undecided:,} of them all classes tie, and the prediction is empty.")
    if not writer.has_confidence:
        say("There is no confidence without residuals, decision_function or predict_proba.")
    return file


def _evaluations(results: "Results | str | PathLike[str]") -> Evaluations:
    if isinstance(results, Evaluations):
        return results
    return Evaluations(*read_results(user_path(results), every_sweep=False))


def _answers(
    model: TrainedModel, samples: SampleStream, target: Target, is_chosen: bool, say: Say
) -> Generator[Labelled]:
    """Unless a cluster was chosen, it is started only if the first blocks show that it pays."""
    count = 0
    while samples.left and not is_chosen:
        if (count := count + 1) > 2 and samples.seconds_left > _WORTH_A_CLUSTER:
            break
        block = samples.take()
        try:
            with interrupts.interruptible(), task_settings(), verified(model.stages):
                labelled = label(model, block)
        except Exception as error:
            raise InputError(f"{model.method.title} cannot label the samples: {error}") from error
        samples.note(labelled)
        yield labelled
    if samples.left:
        try:
            size = array_bytes(model)  # each worker has the pickle, and may have its own model
            need = Footprint(private=2 * size, largest=model.method.title)
            with connect(target, need) as connection:
                from dasksub.execution.labelling import label_on_cluster  # as dask is slow to load

                yield from label_on_cluster(model, samples, connection, say)
        except ClusterError as error:  # whose advice is for a sweep
            cause = str(error).partition(" Finished samples")[0]
            raise ClusterError(f"{cause} No predictions were written.") from None


def _write(answers: Iterator[Labelled], writer: PredictionWriter, total: int, say: Say) -> None:
    due = time.monotonic() + _REPORT_SECONDS
    for labelled in answers:
        writer.write(labelled)
        if time.monotonic() > due:
            say(f"{writer.written:,} of {total:,} samples ({100 * writer.written // total}%)")
            due = time.monotonic() + _REPORT_SECONDS
