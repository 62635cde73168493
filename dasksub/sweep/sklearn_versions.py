"""Keeping each of knn, svm and mlp to one version of scikit-learn throughout a sweep.

The version is not in their keys, so an upgrade alone computes nothing. But tuning and the mean
over repeats join evaluations, so once a method needs any new sample, all of it is computed anew.
"""

from collections import defaultdict
from dataclasses import replace

from dasksub.stages.base import digest
from dasksub.store.manifest import Entry, Manifest
from dasksub.store.reader import StoreReader
from dasksub.sweep.expansion import Expansion
from dasksub.tuning.choice import evaluation_states


def with_one_version(expansion: Expansion, store: StoreReader) -> Expansion:
    """The same sweep, with keys under which no method mixes the samples of two versions."""
    manifest, methods = expansion.manifest, defaultdict(list)
    for index, (_, method) in enumerate(expansion.evaluations):
        if method.sklearn_version:
            methods[method.name, method.sklearn_version].append(index)
    entries = list(manifest.entries)
    used = [run.get("versions", {}).get("scikit-learn") for run in reversed(store.runs)]
    for (_, installed), indices in methods.items():
        if len(versions := dict.fromkeys([installed, *filter(None, used)])) == 1:
            continue
        own = [entries[index] for index in indices]
        choices = [[_under(version, entry, store) for entry in own] for version in versions]
        chosen = next((one for one in choices if _is_finished(one, manifest, store)), choices[0])
        for index, entry in zip(indices, chosen, strict=True):
            entries[index] = entry
    return replace(expansion, manifest=replace(manifest, entries=entries))


def _under(version: str, entry: Entry, store: StoreReader) -> Entry:
    """The entry with its key for this version. The plain key belongs to the first one used."""
    is_free = store.sklearn_versions(entry.key) <= {version}
    return entry if is_free else entry._replace(key=digest(entry.key, version))


def _is_finished(entries: list[Entry], manifest: Manifest, store: StoreReader) -> bool:
    found = evaluation_states(replace(manifest, entries=entries), store)
    return all(state.status != "partial" for state in found)
