"""Checking new samples against the data that a model was trained on, and lining them up."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from dasksub.arrays import Array
from dasksub.data.dataset import Dataset, open_dataset, redact_url
from dasksub.data.feature_names import feature_matcher
from dasksub.data.row_survey import far_ranges_between
from dasksub.errors import InputError
from dasksub.estimators.reshape import described, same_layout
from dasksub.paths import shell_word, user_path
from dasksub.phrases import counted, printable, shape_text
from dasksub.pipeline.streaming import SampleStream
from dasksub.results.model import ScoredModel
from dasksub.results.parameter_values import listing

_RANGE_ROWS = 100  # of each dataset, to compare their scales

Matcher = Callable[[Array], Array]


def open_new_samples(location: str) -> Dataset:
    path = user_path(location)
    is_plain_folder = path.is_dir() and not (path / "zarr.json").exists()
    if "://" not in location and (path.is_file() or is_plain_folder):
        raise InputError(
            f"{location} is not a dataset yet. Make one with: dasksub data import "
            f"{shell_word(location)} --no-labels --out new.zarr"
        )
    return open_dataset(location)


def samples_for(scored: ScoredModel, data: Dataset) -> tuple[SampleStream, list[str]]:
    """The samples with the model's features in its order, and any reasons to doubt its answers.

    Samples that it cannot take are refused.
    """
    known, name = scored.dataset, redact_url(data.location)
    unseen = _new_categories(data.feature_names, known.feature_names)
    match = _matcher(scored, data, [*unseen, *_former_metadata(data.feature_names, known)])
    if data.n_missing and not scored.takes_missing_values:
        raise InputError(
            f"{name} has {counted(data.n_missing, 'missing value')}, which the model "
            f'({scored.title}) cannot take. Fill them, or sweep with the step "impute" first.'
        )
    data.check_files()
    doubts = []
    if unseen:
        doubts.append(
            f"{name} has categories that the training data lacks: {printable(listing(unseen, 8))}. "
            "Each counts as none of the known ones."
        )
    if ends := far_ranges_between(_spread_rows(known), match(_spread_rows(data))):
        doubts.append(
            "The range of {name} is far from that of the training data: {2:.4g} to {3:.4g} against "
            "{0:.4g} to {1:.4g}. Import both on one scale.".format(*ends, name=name)
        )
    size = math.prod(known.sample_shape)
    return SampleStream(map(match, data.blocks()), data.n_samples, size), doubts


def _new_categories(given: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Features such as ``colour=red``, where the model knows only other colours."""
    known = {name.strip().casefold() for name in wanted}
    columns = {name.partition("=")[0] for name in known if "=" in name}
    return [
        name
        for name, folded in ((name, name.strip().casefold()) for name in given)
        if "=" in name and folded not in known and folded.partition("=")[0] in columns
    ]


def _former_metadata(given: Sequence[str], known: Dataset) -> list[str]:
    """The features that come from a column which the training data kept as metadata."""
    columns = set(known.metadata_columns) - {one.partition("=")[0] for one in known.feature_names}
    return [name for name in given if known.feature_names and name.partition("=")[0] in columns]


def _matcher(scored: ScoredModel, data: Dataset, unused: list[str]) -> Matcher:
    names, source = scored.dataset.feature_names, redact_url(data.location)
    given, wanted = data.sample_shape, scored.dataset.sample_shape
    sizes = (
        f"The samples of {source} have {described(given)}, and the model ({scored.title}) takes "
        f"{described(wanted)}. "
    )
    if not (names and data.feature_names) and not same_layout(given, wanted):
        fix = "Import them with the same columns as its training data."
        if len(wanted) > 1:
            fix = f"Import images with --resize {shape_text(wanted[:2])}, in the same colours."
        raise InputError(sizes + fix)
    try:
        match = feature_matcher(data.feature_names, [*names, *unused], source, "the model")
    except InputError as error:
        raise InputError(sizes * (given != wanted) + str(error)) from None
    return (lambda x: match(x)[:, : len(names)]) if unused else match


def _spread_rows(dataset: Dataset) -> Array:
    count = min(_RANGE_ROWS, dataset.n_samples)
    return dataset.read(np.linspace(0, dataset.n_samples - 1, count).astype(int))
