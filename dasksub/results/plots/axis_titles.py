"""What a plot calls an axis of the sweep."""

import pandas as pd

from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.store.settings import STAGES

_TITLES = {
    "protocol_train_per_class": "Training rows per class",
    "protocol_max_test": "Most test rows",
    "protocol_max_validation": "Most validation rows",
    "protocol_validation": "Share of validation rows",
    "protocol_impostors": "Share of impostor classes",
    "protocol_groups": "Grouped by",
    "protocol_train_rows": "Training rows",
    "protocol_test_rows": "Test rows",
    "corruption_fraction": "Fraction corrupted",
    "corruption_sigma": "Noise deviation",
    "corruption_degrees": "Angle in degrees",
    "corruption_pixels": "Shift in pixels",
    "corruption_on": "Corrupted part",
    "label": "Class",
}


def axis_title(results: Evaluations, name: str, points: pd.DataFrame) -> str:
    """An axis in words. A parameter is followed by its stage's label, if the points share one."""
    stage, _, parameter = name.partition("_")
    if name not in results.settings or name in STAGES:
        return _TITLES.get(name) or _in_words(name)
    if name in results.method_parameters:
        # Its case matters: an SVM's C is not c.
        stage, title = "method", name.removeprefix("method_").replace("__", " ").replace("_", " ")
    else:
        title = _TITLES.get(name) or _in_words(parameter or name)
    if stage == "protocol" and label_column(stage) not in points:
        return title
    own = points[points[stage] != "none"]
    owners = own.get(label_column(stage), own[stage]).unique()
    return f"{title} ({owners[0]})" if len(owners) == 1 else title


def _in_words(name: str) -> str:
    words = name.removeprefix("metadata_").replace("_", " ").strip()
    return words[:1].upper() + words[1:]
