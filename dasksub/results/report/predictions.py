"""The CSV file of `dasksub predict`, written block by block."""

import csv
from typing import Any, TextIO

import numpy as np

from dasksub.arrays import Array
from dasksub.data.dataset import Dataset
from dasksub.pipeline.streaming import Labelled
from dasksub.results.report.export import spreadsheet_text

_OWN = ("row", "prediction", "confidence")


class PredictionWriter:
    """A line for each sample: its row, its metadata, any label, the prediction and confidence."""

    def __init__(self, file: TextIO, data: Dataset, classes: Array) -> None:
        self.written = self.undecided = 0
        self.has_confidence = True
        self._data, self._csv = data, csv.writer(file, lineterminator="\n")
        self._classes = np.array([*_cells(classes), ""], object)  # the index -1 leads to the last
        self._labels = data.labels() if data.is_labelled else None
        self._label_names = np.array(_cells(data.classes), object)
        names = [f"metadata_{name}" if name in _OWN else name for name in data.metadata_columns]
        names += ["label"] * data.is_labelled
        self._csv.writerow([_OWN[0], *map(spreadsheet_text, names), *_OWN[1:]])

    def write(self, labelled: Labelled) -> None:
        prediction, confidence, _ = labelled
        rows = slice(self.written, self.written + len(prediction))
        known = list(map(_cells, self._data.metadata_arrays(rows=rows).values()))
        if self._labels is not None:
            known.append(self._label_names[self._labels[rows]].tolist())
        self.has_confidence &= confidence is not None
        sure = [""] * len(prediction) if confidence is None else map("{:.6g}".format, confidence)
        numbers = range(rows.start, rows.stop)
        self._csv.writerows(zip(numbers, *known, self._classes[prediction], sure, strict=True))
        self.written, self.undecided = rows.stop, self.undecided + int((prediction < 0).sum())


def _cells(values: Array) -> list[Any]:
    """Text stays text in a spreadsheet, and what is missing is empty."""
    if values.dtype.kind == "f":
        return np.where(np.isnan(values), np.array(None), values).tolist()
    return [spreadsheet_text(one) if isinstance(one, str) else one for one in values.tolist()]
