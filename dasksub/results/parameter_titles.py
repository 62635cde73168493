"""What plots and tables call an axis of the sweep."""

import pandas as pd

from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.store.settings import STAGES

_TRAINING_SIZE = r" train_per_class=(\w+)"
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


def parameter_title(results: Evaluations, name: str) -> str:
    """A parameter of the protocol, corruption or features in words; nothing for any other axis."""
    if name not in results.settings or name in (*STAGES, *results.method_parameters):
        return ""
    return _TITLES.get(name) or _in_words(name.partition("_")[2] or name)


def axis_title(results: Evaluations, name: str, points: pd.DataFrame) -> str:
    """An axis in words. A parameter is followed by its stage's label, if the points share one."""
    if name in results.method_parameters:
        # Its case matters: an SVM's C is not c.
        stage, title = "method", name.removeprefix("method_").replace("__", " ").replace("_", " ")
    elif title := parameter_title(results, name):
        stage = name.partition("_")[0]
    else:
        return _TITLES.get(name) or _in_words(name)
    if stage not in points or (stage == "protocol" and label_column(stage) not in points):
        return title
    own = points[points[stage] != "none"]
    owners = own.get(label_column(stage), own[stage]).unique()
    return f"{title} ({owners[0]})" if len(owners) == 1 else title


def protocols_in_words(labels: pd.Series) -> pd.Series:
    """Protocols' labels for a figure, where their commonest axis is spelt out.

    Where it alone tells them apart, it stands for them.
    """
    sizes = labels.str.extract(_TRAINING_SIZE, expand=False)
    rest = labels.str.replace(_TRAINING_SIZE, "", regex=True)
    if sizes.notna().all() and rest.nunique() == 1 < sizes.nunique():
        return sizes + " training rows per class"
    return labels.str.replace(_TRAINING_SIZE, r" (\1 training rows per class)", regex=True)


def _in_words(name: str) -> str:
    words = name.removeprefix("metadata_").replace("_", " ").strip()
    return words[:1].upper() + words[1:]
