"""A sweep unfolded into evaluations, each with its key and, if it cannot work, the reason."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple, TypeVar

from dasksub.errors import InputError
from dasksub.pipeline.data_spec import DataSpec
from dasksub.stages.base import Stage
from dasksub.stages.features import Step
from dasksub.stages.methods import Method
from dasksub.store.manifest import Entry, Manifest
from dasksub.sweep import columns
from dasksub.sweep.blocks import Chain
from dasksub.sweep.file import Sweep
from dasksub.sweep.obstacles import MethodInput, method_input, method_obstacle
from dasksub.sweep.origin import origin_of
from dasksub.sweep.reading import as_stored
from dasksub.sweep.sources import NamedDataset, open_sources

T = TypeVar("T", bound=Stage | Chain)


class Evaluation(NamedTuple):
    spec: DataSpec
    method: Method


@dataclass(frozen=True)
class Expansion:
    sweep: Sweep
    sources: list[NamedDataset]
    manifest: Manifest
    evaluations: list[Evaluation]  # one for each of the manifest's entries


def expand(sweep: Sweep) -> Expansion:
    """List the sweep's evaluations, which reads none of the datasets' samples."""
    sources = open_sources(sweep)
    protocols = _distinct(sweep.protocols, lambda one: (one.name, repr(one.parameters)))
    corruptions = _distinct(sweep.corruptions, _identities)
    chains = _distinct(sweep.features, _identities)
    methods = _distinct(itertools.chain(*sweep.methods), lambda method: method.identity)

    parts = (
        columns.protocol_columns(protocols),
        columns.chain_columns("corruption", corruptions),
        columns.chain_columns("features", chains),
        columns.method_columns(methods),
    )
    configs = [columns.configure(sweep.seed, *four) for four in itertools.product(*parts)]
    features = list(zip(chains, _fit_forms(chains), strict=True))

    @cache
    def obstacles(place: int, given: MethodInput | str) -> list[str | None]:
        return [method_obstacle(method, protocols[place], given) for method in methods]

    entries, evaluations = [], []
    for number, source in enumerate(sources):
        dataset, config_numbers = source.dataset, itertools.count()
        splits = [one.outlines(dataset, sweep.seed, sweep.repeats) for one in protocols]
        for (place, protocol), damage, (steps, forms) in itertools.product(
            enumerate(protocols), corruptions, features
        ):
            given = cache(partial(method_input, dataset, protocol, damage, steps))
            repeats = []
            for repeat, outline in enumerate(splits[place]):
                folds = () if isinstance(outline, str) else outline.folds
                spec = DataSpec.of(
                    dataset, protocol, damage, steps, forms, sweep.seed, repeat, folds
                )
                repeats.append((spec, outline, obstacles(place, given(outline))))
            for index, method in enumerate(methods):
                config = next(config_numbers)
                for spec, outline, reasons in repeats:
                    known = number, config, spec.repeat, spec.evaluation_key(method)
                    if reasons[index] or isinstance(outline, str):
                        entry = Entry(*known, 0, 0, 0, f'on "{source.name}", {reasons[index]}')
                    else:
                        entry = Entry(*known, *outline.sizes, None, outline.choice_folds)
                    entries.append(entry)
                    evaluations.append(Evaluation(spec, method))

    _refuse_idle_blocks(sweep, entries, evaluations)
    written = as_stored(sweep.written)
    described = [source.describe(sweep.results) for source in sources]
    origin = origin_of(sweep.written, sweep.folder, sweep.results)
    code = {key: one.code[key] for one in itertools.chain(*parts) for key in one.code}
    manifest = Manifest(described, configs, entries, written, origin=origin, code=code)
    return Expansion(sweep, sources, manifest, evaluations)


def _distinct(things: Iterable[T], identity: Callable[[T], Hashable]) -> list[T]:
    return list({(identity(thing), thing.label): thing for thing in things}.values())


def _identities(chain: Sequence[Stage]) -> tuple[str, ...]:
    return tuple(stage.identity for stage in chain)


def _fit_forms(chains: list[Chain]) -> list[tuple[Step, ...]]:
    """Steps of one name, after the same earlier steps, may share a fit."""
    siblings: defaultdict[Hashable, dict[str, Step]] = defaultdict(dict)

    def family(chain: tuple[Step, ...], place: int) -> dict[str, Step]:
        return siblings[_identities(chain[:place]), chain[place].name]

    for chain in chains:
        for place, step in enumerate(chain):
            family(chain, place)[step.identity] = step
    return [
        tuple(step.fit_form(family(chain, place).values()) for place, step in enumerate(chain))
        for chain in chains
    ]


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
