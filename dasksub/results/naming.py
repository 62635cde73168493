"""Short labels that say only what tells evaluations apart."""

from collections import defaultdict
from collections.abc import Collection

import pandas as pd

from dasksub.results.evaluations import Evaluations
from dasksub.results.frame import STAGES, stage_of
from dasksub.results.values import text

# How strong a corruption is: at 0, each leaves the data clean.
STRENGTHS = {
    f"corruption_{name}" for name in ("fraction", "sigma", "degrees", "pixels", "count", "strength")
}
_HEADLINES = STRENGTHS | {"features_rank"}


def varying(results: Evaluations) -> dict[tuple[str, str], list[str]]:
    """For each stage and name, such as ("method", "src"), the parameters with several values."""
    settings: defaultdict[tuple[str, str], set[tuple[tuple[str, str], ...]]] = defaultdict(set)
    for own in _by_stage(results).values():
        for stage, (name, parameters) in own.items():
            settings[stage, name].add(tuple(parameters.items()))
    found = {}
    for owner, distinct in settings.items():
        tables = [dict(one) for one in distinct]
        names = {name for table in tables for name in table}
        differ = {name for name in names if len({table.get(name) for table in tables}) > 1}
        found[owner] = [name for name in results.settings if name in differ]
    return found


def stage_labels(results: Evaluations, without: Collection[str] = ()) -> pd.DataFrame:
    """A label for each config and stage. ``family`` is the method's, less its parameters."""
    differing, labels = varying(results), {}
    for number, own in _by_stage(results).items():
        label = {}
        for stage, (name, parameters) in own.items():
            shown = {
                key: value
                for key, value in parameters.items()
                if (key in differing[stage, name] or key in _HEADLINES) and key not in without
            }
            label[stage] = _label(stage, name, shown)
            if stage == "method":
                source = {key: value for key, value in shown.items() if key == "source"}
                label["family"] = _label(stage, name, source)
        labels[number] = label | {"seed": f"seed {label['seed']}"}
    return pd.DataFrame.from_dict(labels, orient="index")


def _label(stage: str, name: str, shown: dict[str, str]) -> str:
    if len(shown) == 1 and set(shown) <= _HEADLINES:
        return " ".join([name, *shown.values()])
    return " ".join([name, *(f"{k.removeprefix(f'{stage}_')}={v}" for k, v in shown.items())])


def _by_stage(results: Evaluations) -> dict[int, dict[str, tuple[str, dict[str, str]]]]:
    """For each config and stage, the name and the parameters as text."""
    found = {}
    for number in results.frame["config"].unique().tolist():
        config = results.manifest.configs[number]
        own: dict[str, tuple[str, dict[str, str]]] = {
            stage: (str(config.columns[stage]), {}) for stage in STAGES
        }
        for name, value in config.columns.items():
            if name not in own:
                own[stage_of(name, config)][1][name] = "None" if value is None else text(value)
        found[number] = own
    return found
