"""A config's columns, stage by stage, and which of them vary across a sweep."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from dasksub.store.manifest import Config

STAGES = ("method", "protocol", "corruption", "features", "seed")

NamedStage = tuple[str, str]  # such as ("method", "src") or ("corruption", "pixels")
Parameters = tuple[tuple[str, str], ...]  # columns, with their values as text
StageSettings = dict[NamedStage, Parameters]


def stage_of(column: str, config: Config) -> str:
    """The stage that one of the config's columns describes."""
    is_methods = column in config.parameters or column == "source"
    return "method" if is_methods else column.partition("_")[0]


def stage_settings(config: Config, as_text: Callable[[Any], str]) -> StageSettings:
    """The config's stages, in the order of `STAGES`, each with its parameters."""
    own: dict[str, list[tuple[str, str]]] = {stage: [] for stage in STAGES}
    for column, value in config.columns.items():
        if column not in own:
            own[stage_of(column, config)].append((column, as_text(value)))
    return {(stage, str(config.columns[stage])): tuple(own[stage]) for stage in STAGES}


def varying_parameters(configs: Iterable[StageSettings]) -> dict[NamedStage, list[str]]:
    """For each stage, the parameters that tell its settings apart. Labels name only these."""
    distinct: defaultdict[NamedStage, dict[Parameters, None]] = defaultdict(dict)
    for config in configs:
        for stage, parameters in config.items():
            distinct[stage][parameters] = None
    found = {}
    for stage, settings in distinct.items():
        tables = list(map(dict, settings))
        names = dict.fromkeys(name for table in tables for name in table)
        found[stage] = [name for name in names if len({table.get(name) for table in tables}) > 1]
    return found
