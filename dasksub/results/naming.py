"""Short labels that say only what tells a sweep's configs apart."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache

import pandas as pd

from dasksub.results.frame import STAGES, stage_of
from dasksub.results.values import scalar, text
from dasksub.store.manifest import Config

# How strong a corruption is: at 0, each leaves the data clean.
STRENGTHS = {
    f"corruption_{name}" for name in ("fraction", "sigma", "degrees", "pixels", "count", "strength")
}
_HEADLINES = STRENGTHS | {"features_rank"}

Owner = tuple[str, str]  # a stage and its name, such as ("method", "src")
Parameters = tuple[tuple[str, str], ...]


class Names:
    """Labels follow from the whole sweep, so that a selection never hides which setting it is."""

    def __init__(self, configs: Sequence[Config]) -> None:
        self._configs = configs
        self._labels: dict[frozenset[str], pd.DataFrame] = {}

    def varying(self, configs: Iterable[int]) -> dict[Owner, list[str]]:
        """The parameters that have several values among these configs."""
        settings: defaultdict[Owner, dict[Parameters, None]] = defaultdict(dict)
        for number in configs:
            for owner, parameters in self._stages[number]:
                settings[owner][parameters] = None
        found = {}
        for owner, distinct in settings.items():
            tables = [dict(one) for one in distinct]
            names = dict.fromkeys(name for table in tables for name in table)
            found[owner] = [name for name in names if len({t.get(name) for t in tables}) > 1]
        return found

    def labels(self, without: Collection[str]) -> pd.DataFrame:
        """A row for each config, a column for each stage; ``family`` is the bare method."""
        if (key := frozenset(without)) not in self._labels:
            differing = self.varying(range(len(self._configs)))
            shown = {
                owner: frozenset({*names, *_HEADLINES} - key) for owner, names in differing.items()
            }
            rows = []
            for stages in self._stages:
                row = {owner[0]: _label(owner, own, shown[owner]) for owner, own in stages}
                method, own = stages[0]
                row["family"] = _label(method, own, shown[method] & {"source"})
                rows.append(row | {"seed": f"seed {row['seed']}"})
            self._labels[key] = pd.DataFrame(rows, dtype=object)
        return self._labels[key]

    @cached_property
    def _stages(self) -> list[list[tuple[Owner, Parameters]]]:
        """For each config and stage, the parameters as text."""
        found, as_text = [], lru_cache(maxsize=None, typed=True)(text)  # few values, often met
        for config in self._configs:
            own: dict[str, list[tuple[str, str]]] = {stage: [] for stage in STAGES}
            for name, value in config.columns.items():
                if name not in own:
                    own[stage_of(name, config)].append((name, as_text(scalar(value))))
            found.append([((s, str(config.columns[s])), tuple(own[s])) for s in STAGES])
        return found


@lru_cache(maxsize=4096)
def _label(owner: Owner, parameters: Parameters, wanted: frozenset[str]) -> str:
    stage, name = owner
    shown = [(key, value) for key, value in parameters if key in wanted]
    if len(shown) == 1 and shown[0][0] in _HEADLINES:
        return f"{name} {shown[0][1]}"
    return " ".join([name, *(f"{key.removeprefix(f'{stage}_')}={value}" for key, value in shown)])
