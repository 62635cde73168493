"""Single evaluations, named in a line each."""

import pandas as pd

from dasksub.phrases import printable
from dasksub.results.evaluations import Evaluations


def evaluation_titles(results: Evaluations, rows: pd.DataFrame) -> list[str]:
    """For these rows of the frame, what tells each from the folder's other evaluations."""
    labels = results.labels(rows)[["dataset", "protocol", "corruption", "features", "method"]]
    for name in ("seed", "repeat"):
        if results.frame[name].nunique() > 1:
            labels = labels.assign(**{name: [f"{name} {number}" for number in rows[name]]})
    return [
        printable(", ".join(fact for fact in row if fact != "none")) for row in labels.to_numpy()
    ]
