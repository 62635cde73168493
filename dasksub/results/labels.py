"""Short labels that say only what tells a sweep's configs apart."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import pandas as pd

from dasksub.results.parameter_values import scalar, text
from dasksub.store import settings
from dasksub.store.manifest import Config

# How strong a corruption is: at 0, each leaves the data clean.
STRENGTHS = {
    f"corruption_{name}" for name in ("fraction", "sigma", "degrees", "pixels", "count", "strength")
}
_HEADLINES = STRENGTHS | {"features_rank"}


def label_column(stage: str) -> str:
    """The column that holds the labels which the sweep gave to this stage's blocks."""
    return f"{stage}_label"


def with_labels(configs: list[Config]) -> list[Config]:
    """The configs, with a column for each stage that has labels. Other blocks give the name."""
    stages = [stage for stage in settings.STAGES if any(stage in one.labels for one in configs)]

    def labelled(config: Config) -> Config:
        labels = {label_column(s): config.labels.get(s, config.columns[s]) for s in stages}
        return replace(config, columns=config.columns | labels)

    return list(map(labelled, configs)) if stages else configs


class ConfigLabels:
    """The labels of a sweep's configs.

    They follow from the whole sweep, so that a selection never hides which setting it is.
    """

    def __init__(self, configs: Sequence[Config]) -> None:
        self._configs = configs
        self._labels: dict[frozenset[str], pd.DataFrame] = {}

    def varying(self, configs: Iterable[int]) -> dict[settings.NamedStage, list[str]]:
        """The parameters that have several values among these configs."""
        return settings.varying_parameters(self._stages[number] for number in configs)

    def labels(self, without: Collection[str]) -> pd.DataFrame:
        """A row for each config and a column for each stage.

        ``family`` is the bare method, and ``setting`` the rest of its label.
        """
        if (key := frozenset(without)) not in self._labels:
            differing = self.varying(range(len(self._configs)))
            shown = {
                owner: frozenset({*names, *(() if owner in self._named else _HEADLINES)} - key)
                for owner, names in differing.items()
            }
            rows = []
            for stages in self._stages:
                row = {owner[0]: _label(owner, own, shown[owner]) for owner, own in stages.items()}
                method, own = next(iter(stages.items()))
                row["family"] = _label(method, own, shown[method] & {"source"})
                row["setting"] = row["method"][len(method[1]) + 1 :]
                rows.append(row | {"seed": f"seed {row['seed']}"})
            self._labels[key] = pd.DataFrame(rows, dtype=object)
        return self._labels[key]

    @cached_property
    def _named(self) -> set[settings.NamedStage]:
        """The stages that the sweep labelled. Only what varies is added to such a label."""
        return {pair for one in self._configs for pair in one.labels.items()}

    @cached_property
    def _stages(self) -> list[settings.StageSettings]:
        spell = lru_cache(maxsize=None, typed=True)(text)  # few values, often met
        return [
            settings.stage_settings(_as_labelled(one), lambda v: spell(scalar(v)))
            for one in self._configs
        ]


def _as_labelled(config: Config) -> Config:
    """The config with each stage's label in place of its name."""
    return replace(config, columns=config.columns | config.labels) if config.labels else config


@lru_cache(maxsize=4096)
def _label(
    owner: settings.NamedStage, parameters: settings.Parameters, wanted: frozenset[str]
) -> str:
    stage, name = owner
    shown = [(key, value) for key, value in parameters if key in wanted]
    if len(shown) == 1 and shown[0][0] in _HEADLINES:
        return f"{name} {shown[0][1]}"
    return " ".join([name, *(f"{key.removeprefix(f'{stage}_')}={value}" for key, value in shown)])
