"""A combination of settings as a manifest's `Config`, with a column for each parameter."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from dasksub.stages.base import Stage, digest
from dasksub.stages.baselines import Imported
from dasksub.stages.methods import Method
from dasksub.store.manifest import Config
from dasksub.store.settings import STAGES
from dasksub.tuning.hashes import context_hash, tie_break_hash


class StageColumns:
    """One stage or chain, described once for all the configs that it is in."""

    def __init__(self, columns: dict[str, Any], stages: Sequence[Stage]) -> None:
        self.columns = columns
        self.written = [
            {"name": stage.title} | {k: v for k, v in stage.parameters.items() if k in stage.shown}
            for stage in stages
        ]
        unkeyed = [value for stage in stages for value in stage.unkeyed_values()]
        self.identity = digest([stage.identity for stage in stages], unkeyed)


def chain_columns(prefix: str, chain: Sequence[Stage]) -> StageColumns:
    """Parameters are ``prefix_name``, or ``prefix_step_name`` where two steps have the name."""
    uses = Counter(name for stage in chain for name in stage.parameters)
    columns, seen = {prefix: "+".join(stage.title for stage in chain) or "none"}, Counter[str]()
    for stage in chain:
        seen[stage.name] += 1
        step = stage.name if seen[stage.name] == 1 else f"{stage.name}{seen[stage.name]}"
        for name, value in stage.parameters.items():
            if value is not None:
                owner = prefix if uses[name] == 1 else f"{prefix}_{step}"
                columns[f"{owner}_{name}"] = value
    return StageColumns(columns, chain)


def method_columns(methods: Sequence[Method]) -> list[StageColumns]:
    """Parameters are bare, or ``method_name`` where the config has a column of that name."""
    shown: defaultdict[str, set[str]] = defaultdict(set)
    for method in methods:
        shown[method.title] |= method.shown
    parts = []
    for method in methods:
        columns = {"method": method.title} | {
            f"method_{name}" if name in (*STAGES, "source") else name: value
            for name, value in method.parameters.items()
            if name in shown[method.title]
        }
        if isinstance(method, Imported):
            columns["source"] = method.code.source[:8]
        parts.append(StageColumns(columns, [method]))
    return parts


def configure(
    seed: int,
    protocol: StageColumns,
    corruption: StageColumns,
    features: StageColumns,
    method: StageColumns,
) -> Config:
    """The config that joins these four."""
    before = (seed, protocol.identity, corruption.identity, features.identity)
    return Config(
        identity=digest(before, method.identity),
        context=context_hash(before, method.columns["method"], method.columns.get("source")),
        tie_break=tie_break_hash(corruption.identity, features.identity, method.identity),
        columns=method.columns
        | protocol.columns
        | corruption.columns
        | features.columns
        | {"seed": seed},
        stages={
            "protocol": protocol.written[0],
            "corruptions": corruption.written,
            "features": features.written,
            "method": method.written[0],
        },
        parameters=[name for name in method.columns if name not in ("method", "source")],
    )
