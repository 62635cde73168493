"""The tables that say what a sweep ran on, and with which parameters."""

from collections import defaultdict
from typing import Any

from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.results.parameter_values import in_order, listing, scalar, text
from dasksub.results.tables.text_table import TextTable
from dasksub.store.settings import STAGES, stage_of

_MOST_VALUES = 100
_DEFAULTS = (
    "Defaults are filled in. What is not listed of scikit-learn's or a user's class has the "
    "default of the version below."
)


def parameters(results: Evaluations) -> TextTable:
    """Every stage with the values of its parameters, the defaults among them."""
    values: defaultdict[tuple[str, str], defaultdict[str, list[Any]]]
    values = defaultdict(lambda: defaultdict(list))
    for number in results.frame["config"].unique():
        config = results.manifest.configs[number]
        for column, value in config.columns.items():
            stage = stage_of(column, config)
            if (name := text(config.columns[stage])) == "none":
                continue
            if stage in config.labels:
                name = f"{config.labels[stage]} ({name})"
            own = values[stage, name]
            if column not in (stage, label_column(stage)):
                own[column.removeprefix(f"{stage}_")].append(scalar(value))
    rows = []
    for stage, name in sorted(values, key=lambda owner: STAGES.index(owner[0])):
        listed = {
            key: listing(in_order(own), _MOST_VALUES) for key, own in values[stage, name].items()
        }
        rows.append([stage, name, "; ".join(f"{key} = {own}" for key, own in listed.items())])
    return TextTable("Parameters", ["stage", "name", "values"], rows, 2, [_DEFAULTS])


def datasets(results: Evaluations) -> TextTable:
    """Every dataset with its shape, fingerprint and credit."""
    rows = []
    for name in results.frame["dataset"].unique():
        one = results.datasets[name]
        shape = " x ".join(map(text, one.sample_shape))
        facts = [shape, text(len(one.classes)), one.fingerprint, one.credit]
        rows.append([results.dataset_label(name), *facts])
    return TextTable("Data", ["dataset", "sample", "classes", "fingerprint", "credit"], rows)
