"""What a reader must know of each split: its test classes, copied rows and unlike ranges."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from dasksub.data.dataset import Dataset
from dasksub.data.integrity import checked_facts
from dasksub.data.layout import TEST
from dasksub.data.row_survey import is_repeated, survey_rows
from dasksub.store.manifest import Entry, Manifest

if TYPE_CHECKING:
    from dasksub.sweep.expansion import Expansion


class SplitCheck(TypedDict):
    test_classes: int  # in all the test rows, scored or not
    copies: int  # scored test rows that equal a training row; 0 if chance explains them
    far_ranges: list[float] | None  # as in `RowSurvey`


def split_name(manifest: Manifest, entry: Entry) -> str:
    """The key of this evaluation's check in ``manifest.splits``."""
    config = manifest.configs[entry.config]
    data = manifest.datasets[entry.dataset].fingerprint
    split = [data, config.stages["protocol"], config.columns["seed"], entry.repeat]
    return hashlib.sha256(json.dumps(split, sort_keys=True).encode()).hexdigest()[:16]


def one_for_each_split(manifest: Manifest, entries: Iterable[Entry]) -> dict[str, Entry]:
    """An evaluation that can work for each split among these, by the split's name."""
    stages = [repr((one.stages["protocol"], one.columns["seed"])) for one in manifest.configs]
    kinds = {(e.dataset, stages[e.config], e.repeat): e for e in entries if not e.skipped}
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
    from dasksub.stages.registry import PROTOCOLS

    survey, checks = cache(lambda: survey_rows(dataset)), {}
    with checked_facts(dataset) as facts:
        if "has_copies" not in facts:
            facts["has_copies"] = bool(is_repeated(survey().hashes).any())
            facts["far_ranges"] = survey().far_ranges
        for name, entry in splits.items():
            config = manifest.configs[entry.config]
            written: dict[str, Any] = dict(config.stages["protocol"])
            protocol = PROTOCOLS[written.pop("name")](**written)
            if facts["has_copies"] and name not in facts:
                split = protocol.split(dataset, config.columns["seed"], entry.repeat)
                copies = protocol.count_copies(survey().hashes, split, entry.n_test)
                facts[name] = 0 if survey().coincidences.explain(copies, entry.n_test) else copies
            checks[name] = SplitCheck(
                test_classes=int(np.count_nonzero(protocol.sizes(dataset)[TEST])),
                copies=facts.get(name, 0),
                # The other protocols mix the parts.
                far_ranges=facts["far_ranges"] if protocol.name == "predefined" else None,
            )
    return checks
