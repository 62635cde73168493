"""A combination of settings as a manifest's `Config`, with a column for each parameter."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from dasksub.stages.base import Stage, digest
from dasksub.stages.methods import Method
from dasksub.stages.user_stage import UserStage
from dasksub.store.manifest import Config
from dasksub.store.settings import STAGES
from dasksub.sweep.blocks import Chain
from dasksub.sweep.rebuild import written_form
from dasksub.tuning.hashes import context_hash, tie_break_hash


class StageColumns:
    """One stage or chain, described once for all the configs that it is in."""

    def __init__(
        self, columns: dict[str, Any], stages: Sequence[Stage], label: str | None, source: str
    ) -> None:
        self.columns, self.label = columns, label
        self.written = list(map(written_form, stages))
        unkeyed = [value for stage in stages for value in stage.unkeyed_values()]
        self.identity = digest([stage.identity for stage in stages], unkeyed)
        self.code: dict[str, dict[str, str]] = {}  # as in `Manifest.code`
        if codes := [stage.code for stage in stages if isinstance(stage, UserStage)]:
            whole = digest([one.source for one in codes]) if codes[1:] else codes[0].source
            self.columns[source] = whole[:8]
            self.code[whole[:8]] = {name: part for one in codes for name, part in one.parts.items()}


def protocol_columns(protocols: Sequence[Stage]) -> list[StageColumns]:
    return [_chain_columns("protocol", [one], one.label, {}) for one in protocols]


def chain_columns(prefix: str, chains: Sequence[Chain]) -> list[StageColumns]:
    shown = _shown(stage for chain in chains for stage in chain if stage.is_users)
    return [_chain_columns(prefix, chain, chain.label, shown) for chain in chains]


def _chain_columns(
    prefix: str, chain: Sequence[Stage], label: str | None, shown: dict[str, set[str]]
) -> StageColumns:
    """Parameters are ``prefix_name``, or ``prefix_step_name`` where two steps have the name."""
    listed = [
        {k: v for k, v in stage.parameters.items() if k in shown[stage.title]}
        if stage.is_users
        else {k: v for k, v in stage.parameters.items() if v is not None}
        for stage in chain
    ]
    uses = Counter(
        name
        for one, own in zip(chain, listed, strict=True)
        for name in (own if one.is_users else one.parameters)
    )
    uses["source"] += 1
    columns, seen = {prefix: "+".join(stage.title for stage in chain) or "none"}, Counter[str]()
    for stage, parameters in zip(chain, listed, strict=True):
        seen[step := stage.title.rpartition(":")[2]] += 1
        step += str(seen[step]) if seen[step] > 1 else ""
        for name, value in parameters.items():
            columns[f"{prefix}_{name}" if uses[name] == 1 else f"{prefix}_{step}_{name}"] = value
    return StageColumns(columns, chain, label, f"{prefix}_source")


def method_columns(methods: Sequence[Method]) -> list[StageColumns]:
    """Parameters are bare, or ``method_name`` where the config has a column of that name."""
    shown, parts = _shown(methods), []
    for method in methods:
        columns = {"method": method.title} | {
            f"method_{name}" if name in (*STAGES, "source") else name: value
            for name, value in method.parameters.items()
            if name in shown[method.title]
        }
        parts.append(StageColumns(columns, [method], method.label, "source"))
    return parts


def _shown(stages: Iterable[Stage]) -> dict[str, set[str]]:
    """For each name, the parameters that any of its settings shows."""
    shown: defaultdict[str, set[str]] = defaultdict(set)
    for stage in stages:
        shown[stage.title] |= stage.shown
    return shown


def configure(
    seed: int,
    protocol: StageColumns,
    corruption: StageColumns,
    features: StageColumns,
    method: StageColumns,
) -> Config:
    """The config that joins these four."""
    before: tuple[Any, ...] = (seed, protocol.identity, corruption.identity, features.identity)
    parts = zip(STAGES, (method, protocol, corruption, features), strict=False)
    if labels := {stage: part.label for stage, part in parts if part.label}:
        before += (labels,)  # blocks under two labels are listed and tuned apart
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
        labels=labels,
    )
