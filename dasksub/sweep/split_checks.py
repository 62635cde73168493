"""What a reader must know of each split: its test classes, copied rows and unlike ranges."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import numpy as np

from dasksub.arrays import IntArray
from dasksub.data.dataset import Dataset
from dasksub.data.integrity import checked_facts
from dasksub.data.layout import TEST_SET
from dasksub.data.row_survey import Coincidences, is_repeated, survey_rows
from dasksub.store.manifest import Entry, Manifest

if TYPE_CHECKING:
    from dasksub.stages.protocols import Split
    from dasksub.sweep.expansion import Expansion


class SplitCheck(TypedDict):
    test_classes: int  # in all the test rows, scored or not
    copies: int  # scored test rows that equal a training row; 0 if chance explains them
    far_ranges: list[float] | None  # as in `RowSurvey`
    # Older manifests lack the rest.
    fit_rows: NotRequired[int]  # of the largest fit
    untrained: NotRequired[list[Any]]  # as in `Outline`
    copied_test_sets: NotRequired[dict[str, list[int]]]  # the copies, and the rows scored
    far_test_sets: NotRequired[dict[str, list[float]]]


def split_name(manifest: Manifest, entry: Entry) -> str:
    """The key of this evaluation's check in ``manifest.splits``."""
    config = manifest.configs[entry.config]
    data = manifest.datasets[entry.dataset].fingerprint
    split = [data, config.stages["protocol"], config.columns["seed"], entry.repeat]
    return hashlib.sha256(json.dumps(split, sort_keys=True).encode()).hexdigest()[:16]


def one_for_each_split(manifest: Manifest, entries: Iterable[Entry]) -> dict[str, Entry]:
    """An evaluation that can work for each split among these, by the split's name."""
    configs = manifest.configs  # those of one context have one protocol and seed
    kinds = {(e.dataset, configs[e.config].context, e.repeat): e for e in entries if not e.skipped}
    return {split_name(manifest, entry): entry for entry in kinds.values()}


def with_split_checks(expansion: "Expansion") -> Manifest:
    """The sweep's manifest with its checks, which then need no dataset to be shown."""
    manifest, checks = expansion.manifest, dict[str, SplitCheck]()
    for number, source in enumerate(expansion.sources):
        if source.dataset.is_emptied():
            continue
        own = (entry for entry in manifest.entries if entry.dataset == number)
        checks |= check_splits(source.dataset, manifest, one_for_each_split(manifest, own))
    return replace(manifest, splits=checks)


def check_splits(
    dataset: Dataset, manifest: Manifest, splits: dict[str, Entry]
) -> dict[str, SplitCheck]:
    """Check these splits of one dataset, and refuse it if it has been damaged or edited."""
    from dasksub.stages.protocols import Infeasible
    from dasksub.stages.registry import PROTOCOLS

    survey, checks = cache(lambda: survey_rows(dataset)), {}
    with checked_facts(dataset) as facts:
        if "has_copies" not in facts:
            facts["has_copies"] = bool(is_repeated(survey().hashes).any())
            facts["far_ranges"] = survey().far_ranges
            facts["far_test_sets"] = survey().far_test_sets
        for name, entry in splits.items():
            config = manifest.configs[entry.config]
            written: dict[str, Any] = dict(config.stages["protocol"])
            protocol = PROTOCOLS[written.pop("name")](**written)
            drawn = dataset, config.columns["seed"], entry.repeat
            try:
                outline = protocol.outline(*drawn)
            except Infeasible:  # an earlier version made this split, or the metadata has changed
                continue
            split, fact = (
                cache(partial(protocol.split, *drawn)),
                name + protocol.fingerprint(dataset),
            )
            keeps_parts = protocol.name == "predefined"  # the others mix them
            sets = cache(partial(_scored_sets, dataset, split, entry.n_test, keeps_parts))
            if facts["has_copies"] and fact not in facts:
                copied = protocol.copied_rows(survey().hashes, split(), entry.n_test)
                facts[fact] = _beyond_chance(copied, sets(), survey().coincidences)
            copies, far = facts.get(fact, {}), facts.get("far_test_sets", {})
            check = checks[name] = SplitCheck(
                test_classes=outline.test_classes,
                copies=sum(count for count, _ in copies.values()),
                far_ranges=facts["far_ranges"] if keeps_parts else None,
                fit_rows=outline.fit_rows,
            )
            if keeps_parts and dataset.test_sets:
                check["copied_test_sets"] = copies
                check["far_test_sets"] = {one: ends for one, ends in far.items() if one in sets()}
            if outline.untrained is not None:
                check["untrained"] = dataset.classes[list(outline.untrained)].tolist()
    return checks


def _scored_sets(
    dataset: Dataset, split: Callable[[], "Split"], n_test: int, keeps_parts: bool
) -> dict[str, IntArray]:
    """The scored rows of each test set. Those of none are under the empty name."""
    rows = split().test[:n_test]
    if not (keeps_parts and dataset.test_sets):
        return {"": rows}
    names = dataset.metadata_arrays([TEST_SET])[TEST_SET][rows]
    return {name or "": rows[names == name] for name in dict.fromkeys(names.tolist())}


def _beyond_chance(
    copied: IntArray, sets: dict[str, IntArray], coincidences: Coincidences
) -> dict[str, list[int]]:
    """The copies and rows of each set that has too many. Pooled, the other sets would hide them."""
    counts = {name: [int(np.isin(own, copied).sum()), len(own)] for name, own in sets.items()}
    return {name: pair for name, pair in counts.items() if not coincidences.explain(*pair)}
