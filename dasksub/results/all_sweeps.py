"""Every sweep that a folder has seen, as one manifest."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from operator import attrgetter

from dasksub.results.frame import without_clashes
from dasksub.store.manifest import Config, DatasetInfo, Entry, Manifest
from dasksub.tuning.choice import as_older, group_key, tests_only_best


def merged(manifests: Sequence[Manifest]) -> Manifest:
    """The newest sweep, then whatever each earlier one adds to it."""
    latest = manifests[0]
    whole = replace(
        latest,
        datasets=[*latest.datasets],
        configs=[*latest.configs],
        entries=[*latest.entries],
        splits={name: check for one in manifests[::-1] for name, check in one.splits.items()},
    )
    for age, earlier in enumerate(manifests[1:], 1):
        _add(whole, earlier, age)
    return whole


def _add(whole: Manifest, earlier: Manifest, age: int) -> None:
    """Add the evaluations of an earlier sweep that ``whole`` does not cover."""
    datasets = [_place(whole.datasets, dataset) for dataset in earlier.datasets]
    places = {config.identity: place for place, config in enumerate(whole.configs)}
    looks = {_appearance(config) for config in whole.configs}
    listed = {(entry.dataset, entry.config, entry.repeat) for entry in whole.entries}
    by_size = sorted(whole.entries, key=attrgetter("n_test"))
    most_tested = {_evaluation(entry): entry.n_test for entry in by_size}
    entries = [entry._replace(dataset=datasets[entry.dataset]) for entry in earlier.entries]
    adding = {
        _merge_unit(entry, earlier)
        for entry in entries
        if entry.n_test > most_tested.get(_evaluation(entry), -1)
    }
    for entry in entries:
        config = earlier.configs[entry.config]
        is_listed = (entry.dataset, places.get(config.identity), entry.repeat) in listed
        if is_listed or _merge_unit(entry, earlier) not in adding:
            continue
        if config.identity not in places:
            if _appearance(config) in looks:  # the same settings, under an earlier revision
                config = as_older(config, age)
            places[config.identity] = len(whole.configs)
            whole.configs.append(config)
        whole.entries.append(entry._replace(config=places[config.identity]))


def _place(known: list[DatasetInfo], dataset: DatasetInfo) -> int:
    """The dataset's position among the known ones, to which it is added if it is new.

    Renamed data is the same dataset, and other data under a known name is not.
    """
    same = [place for place, one in enumerate(known) if one.fingerprint == dataset.fingerprint]
    if same:
        return min(same, key=lambda place: known[place].name != dataset.name)
    if any(one.name == dataset.name for one in known):
        dataset = replace(dataset, name=f"{dataset.name}@{dataset.fingerprint[:8]}")
    known.append(dataset)
    return len(known) - 1


def _evaluation(entry: Entry) -> tuple[int, str, int]:
    return entry.dataset, entry.key, entry.repeat


def _merge_unit(entry: Entry, manifest: Manifest) -> Hashable:
    """What is kept or dropped together: a config, or all that competed for the test rows."""
    config = manifest.configs[entry.config]
    if tests_only_best(config):
        return group_key(entry, config)
    return entry.dataset, config.identity, entry.repeat


def _appearance(config: Config) -> str:
    return repr(sorted(without_clashes(config).columns.items()))
