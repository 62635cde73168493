"""Short labels that say only what tells a sweep's configs apart."""

from collections.abc import Collection, Iterable, Sequence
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
        """A row for each config, a column for each stage; ``family`` is the bare method."""
        if (key := frozenset(without)) not in self._labels:
            differing = self.varying(range(len(self._configs)))
            shown = {
                owner: frozenset({*names, *_HEADLINES} - key) for owner, names in differing.items()
            }
            rows = []
            for stages in self._stages:
                row = {owner[0]: _label(owner, own, shown[owner]) for owner, own in stages.items()}
                method, own = next(iter(stages.items()))
                row["family"] = _label(method, own, shown[method] & {"source"})
                rows.append(row | {"seed": f"seed {row['seed']}"})
            self._labels[key] = pd.DataFrame(rows, dtype=object)
        return self._labels[key]

    @cached_property
    def _stages(self) -> list[settings.StageSettings]:
        spell = lru_cache(maxsize=None, typed=True)(text)  # few values, often met
        return [settings.stage_settings(one, lambda v: spell(scalar(v))) for one in self._configs]


@lru_cache(maxsize=4096)
def _label(
    owner: settings.NamedStage, parameters: settings.Parameters, wanted: frozenset[str]
) -> str:
    stage, name = owner
    shown = [(key, value) for key, value in parameters if key in wanted]
    if len(shown) == 1 and shown[0][0] in _HEADLINES:
        return f"{name} {shown[0][1]}"
    return " ".join([name, *(f"{key.removeprefix(f'{stage}_')}={value}" for key, value in shown)])
