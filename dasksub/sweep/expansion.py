"""A sweep unfolded into evaluations, each with its key and, if it cannot work, the reason."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dasksub.data.dataset import public
from dasksub.errors import InputError
from dasksub.stages.base import Stage
from dasksub.stages.corruptions import Corruption
from dasksub.stages.features import Impute, Step
from dasksub.stages.methods import Method
from dasksub.stages.protocols import TRAIN, Infeasible, Protocol
from dasksub.stages.trial import Trial
from dasksub.store.manifest import Entry, Manifest
from dasksub.sweep import columns
from dasksub.sweep.file import Sweep, check_size
from dasksub.sweep.sources import Source, open_sources

T = TypeVar("T")


class Evaluation(NamedTuple):
    trial: Trial
    method: Method


@dataclass(frozen=True)
class Expansion:
    sweep: Sweep
    sources: list[Source]
    manifest: Manifest
    evaluations: list[Evaluation]  # one for each of the manifest's entries


@dataclass(frozen=True)
class _Input:
    """What reaches the methods."""

    sizes: tuple[int, int, int]  # train, validation, test
    class_sizes: tuple[int, ...]
    n_features: int
    has_gaps: bool
    to_cluster: bool


def expand(sweep: Sweep) -> Expansion:
    """This reads each dataset's description, and none of its samples."""
    protocols = _distinct(
        sweep.protocols, lambda protocol: repr(protocol.parameters) + protocol.name
    )
    corruptions = _distinct(sweep.corruptions, _identities)
    chains = _distinct(sweep.features, _identities)
    methods = _distinct(itertools.chain(*sweep.methods), lambda method: method.identity)
    axes: tuple[Sized, ...] = (sweep.datasets, protocols, corruptions, chains, methods)
    check_size(sweep.repeats * math.prod(map(len, axes)), sweep.label)
    sources = open_sources(sweep)

    parts = itertools.product(
        [columns.protocol_part(protocol) for protocol in protocols],
        [columns.chain_part("corruption", chain) for chain in corruptions],
        [columns.chain_part("features", chain) for chain in chains],
        columns.method_parts(methods),
    )
    configs = [columns.configure(sweep.seed, *four) for four in parts]
    forms = dict(zip(map(_identities, chains), _fit_forms(chains), strict=True))

    entries, evaluations = [], []
    obstacles: dict[_Input | str, list[str | None]] = {}
    for number, source in enumerate(sources):
        on_dataset = partial(Trial, source.dataset.location, source.dataset.fingerprint)
        config = itertools.count()
        for protocol, corruption, steps in itertools.product(protocols, corruptions, chains):
            trials = [
                on_dataset(
                    protocol, corruption, steps, forms[_identities(steps)], sweep.seed, repeat
                )
                for repeat in range(sweep.repeats)
            ]
            given = _input(source, protocol, corruption, steps)
            if given not in obstacles:
                obstacles[given] = [_obstacle(method, given) for method in methods]
            for method, reason, index in zip(methods, obstacles[given], config, strict=False):
                skipped = reason and f'on "{source.name}", {reason}'
                sizes = (0, 0, 0) if reason or isinstance(given, str) else given.sizes
                for trial in trials:
                    key = trial.evaluation_key(method)
                    entries.append(Entry(number, index, trial.repeat, key, *sizes, skipped))
                    evaluations.append(Evaluation(trial, method))

    _refuse_idle_blocks(sweep, entries, evaluations)
    written = sweep.written | {"datasets": [public(name) for name in sweep.datasets]}
    described = [source.describe(sweep.results) for source in sources]
    return Expansion(sweep, sources, Manifest(described, configs, entries, written), evaluations)


def _distinct(things: Iterable[T], identity: Callable[[T], Hashable]) -> list[T]:
    return list({identity(thing): thing for thing in things}.values())


def _identities(chain: Sequence[Stage]) -> tuple[str, ...]:
    return tuple(stage.identity for stage in chain)


def _fit_forms(chains: list[tuple[Step, ...]]) -> list[tuple[Step, ...]]:
    """Steps of one name, after the same earlier steps, may share a fit."""
    siblings: dict[Any, list[Step]] = {}
    families = [
        [siblings.setdefault((_identities(chain[:i]), s.name), []) for i, s in enumerate(chain)]
        for chain in chains
    ]
    for chain, own in zip(chains, families, strict=True):
        for step, family in zip(chain, own, strict=True):
            family.append(step)
    return [
        tuple(step.fit_form(family) for step, family in zip(chain, own, strict=True))
        for chain, own in zip(chains, families, strict=True)
    ]


def _input(
    source: Source, protocol: Protocol, corruptions: Sequence[Corruption], steps: Sequence[Step]
) -> _Input | str:
    """What the methods will get, or why they get nothing."""
    dataset = source.dataset
    try:
        sizes = protocol.sizes(dataset)
        wanted, class_sizes = protocol.wanted(sizes), protocol.fitted_sizes(sizes)
    except Infeasible as reason:
        return str(reason)
    shape, has_gaps = dataset.sample_shape, dataset.n_missing > 0
    for corruption in corruptions:
        if protocol.clusters and corruption.name == "label_noise":
            return "clustering uses no labels to fit, so label_noise has no meaning. Remove it."
        if obstacle := corruption.obstacle(shape):
            return obstacle
    n_train = int(class_sizes.sum())
    for step in steps:
        has_gaps &= not isinstance(step, Impute)
        if obstacle := _gaps(step.name) if has_gaps else step.obstacle(shape, n_train):
            return obstacle
        shape = step.output_shape(shape)
    counts = (int(sizes[TRAIN].sum()), *wanted)
    present = tuple(class_sizes[class_sizes > 0].tolist())
    return _Input(counts, present, math.prod(shape), has_gaps, protocol.clusters)


def _obstacle(method: Method, given: _Input | str) -> str | None:
    if isinstance(given, str):
        return given
    if method.clusters and not given.to_cluster:
        return f'{method.title} does not classify. Use name = "clustering" in [protocol].'
    if given.to_cluster and not method.clusters:
        return f'{method.title} is a classifier. The clustering protocol takes "kmeans".'
    if given.has_gaps and not method.takes_missing_values:
        return _gaps(method.title)
    return method.obstacle(given.n_features, np.array(given.class_sizes))


def _gaps(name: str) -> str:
    return (
        f"{name} cannot take the missing values (NaN) in the data. "
        'Begin the features with {name = "impute"}.'
    )


def _refuse_idle_blocks(sweep: Sweep, entries: list[Entry], evaluations: list[Evaluation]) -> None:
    reasons: dict[str, str | None] = {}
    for entry, (_, method) in zip(entries, evaluations, strict=True):
        if method.identity not in reasons or not entry.skipped:
            reasons[method.identity] = entry.skipped
    for index, block in enumerate(sweep.methods):
        if all(reasons[method.identity] for method in block):
            raise InputError(
                f"{sweep.label}, methods[{index}]: nothing is left to run: "
                f"{reasons[block[0].identity]}"
            )
