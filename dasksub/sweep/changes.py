"""Why a sweep computes evaluations again that an earlier one has stored."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator

from dasksub.phrases import listed
from dasksub.stages.methods import Method
from dasksub.stages.protocols import Protocol
from dasksub.stages.user_code.code import UNKNOWN
from dasksub.store.manifest import Entry, Manifest
from dasksub.store.reader import StoreReader
from dasksub.sweep.plan import Plan
from dasksub.sweep.rebuild import IDENTITY

_REVISED = "this version of dasksub computes one of its stages differently; see the changelog."
_SOURCES = {
    "source": "its",
    "features_source": "its features'",
    "corruption_source": "its corruption's",
}


def reasons_to_recompute(plan: Plan) -> Counter[str]:
    """Each reason, with the number of evaluations that it applies to."""
    store, manifest, reasons = plan.store, plan.manifest, Counter[str]()
    pending = {
        look: (entry, method)
        for look, entry, state, (_, method) in zip(
            _looks(manifest), manifest.entries, plan.states, plan.expansion.evaluations, strict=True
        )
        if state.status == "partial" and not store.holds(entry.key)
    }
    current = {entry.key for entry in manifest.entries}
    for earlier in store.manifests(latest_only=False) if pending and store.runs else []:
        for look, before in zip(_looks(earlier), earlier.entries, strict=True):
            if look in pending and store.holds(before.key) and before.key not in current:
                entry, method = pending.pop(look)
                cause = _cause(method, entry, manifest, before, earlier, store)
                dataset = plan.expansion.sources[entry.dataset].dataset
                was = earlier.datasets[before.dataset].metadata
                if cause == _REVISED and was and was != dataset.metadata_fingerprint():
                    cause = "the metadata has changed."
                reasons[f"{method.title} on {manifest.datasets[entry.dataset].name}: {cause}"] += 1
    return reasons


def _looks(manifest: Manifest) -> Iterator[Hashable]:
    """For each entry, what a user would call the same evaluation."""
    settings = []
    for config in manifest.configs:
        stages = config.stages
        protocol = {k: v for k, v in stages["protocol"].items() if k not in Protocol.unkeyed}
        others = [stages["method"], *stages["corruptions"], *stages["features"]]
        others = [{k: v for k, v in one.items() if k != IDENTITY} for one in others]
        settings.append(json.dumps([protocol, others, config.columns["seed"]], sort_keys=True))
    for entry in manifest.entries:
        yield manifest.datasets[entry.dataset].name, settings[entry.config], entry.repeat


def _cause(
    method: Method, entry: Entry, now: Manifest, before: Entry, then: Manifest, store: StoreReader
) -> str:
    if now.datasets[entry.dataset].fingerprint != then.datasets[before.dataset].fingerprint:
        return "the data has changed."
    for column, owner in _SOURCES.items():
        source = now.configs[entry.config].columns.get(column, "")
        if source == (old_source := then.configs[before.config].columns.get(column, "")):
            continue
        if old_source not in then.code:
            return "its earlier key did not cover all the code that it runs."
        new, old = now.code.get(source, {}), then.code[old_source]
        if UNKNOWN in new:
            return f"{owner} code may have changed, since {new[UNKNOWN].partition(' ')[2]}."
        changed = sorted(name for name in new | old if new.get(name) != old.get(name))
        return f"{owner} code has changed, in {listed(changed)}."
    others = store.sklearn_versions(before.key) - {method.sklearn_version}
    if method.sklearn_version and others:
        return (
            f"scikit-learn {listed(sorted(others))} computed it, and new samples would come "
            f"from {method.sklearn_version}."
        )
    return _REVISED
