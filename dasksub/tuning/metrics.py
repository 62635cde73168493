"""How well a method did, from its stored samples. The tuning and the results both use these.

Each gives scikit-learn's value, without the second that importing it takes, or raises `Undefined`.
Impostors count only in `rejection_auc`. A sample for which no class was singled out is wrong.
"""

from collections.abc import Callable

import numpy as np

from dasksub.arrays import Array, BoolArray, FloatArray, IntArray
from dasksub.store.blocks import scores, without_impostors

ONE_CLASS = "the rows hold fewer than two classes."
_NO_SCORES = (
    "no scores are stored. A method needs decision_function, predict_proba or residuals. If it has "
    "one, these results are from before scores were kept: `dasksub forget` them and run again."
)


class Undefined(Exception):
    """The metric has no value on these samples. The message is a clause that says why."""


def accuracy(samples: Array) -> float:
    """The share that were right."""
    known = _enrolled(samples)
    return float(np.mean(known["prediction"] == known["label"]))


def recall(samples: Array, n_classes: int) -> FloatArray:
    """The share of each class's samples that were right; NaN for a class with none."""
    right, labelled, _ = _class_counts(without_impostors(samples), n_classes)
    with np.errstate(invalid="ignore"):
        return right / labelled


def balanced_accuracy(samples: Array) -> float:
    """The mean recall of the classes that have samples."""
    right, labelled, _ = _class_counts(_enrolled(samples))
    present = labelled > 0
    if present.sum() < 2:
        raise Undefined(ONE_CLASS)
    return float(np.mean(right[present] / labelled[present]))


def macro_f1(samples: Array) -> float:
    """The mean F1 of the classes that have samples or were predicted."""
    right, labelled, predicted = _class_counts(_enrolled(samples))
    met = labelled + predicted
    return float(np.mean(2 * right[met > 0] / met[met > 0]))


def top_k(samples: Array, k: int) -> float:
    """The share whose class has one of the k highest scores. A tie counts against it."""
    known = _enrolled(samples)
    found, labels, prediction = _scores(known), known["label"], known["prediction"]
    own = np.take_along_axis(found, labels[:, None], axis=1)
    # Stored scores are rounded, so the prediction settles the first place.
    place = np.where(prediction == labels, 1, np.maximum((found >= own).sum(axis=1), 2))
    return float(np.mean((place <= k) & (prediction >= 0) & (own[:, 0] > -np.inf)))


def auc(samples: Array) -> float:
    """The area under the ROC curve of each class that has samples against the rest, averaged.

    Where two classes trained, the curve is that of their scores' difference, which decides.
    """
    known = _enrolled(samples)
    found, labels = _scores(known), known["label"]
    if len(classes := np.unique(labels)) < 2:
        raise Undefined(ONE_CLASS)
    columns = dict(enumerate(found.T))
    if len(trained := np.flatnonzero((found > -np.inf).any(axis=0))) == 2:
        first, second = np.nan_to_num(found[:, trained]).T.astype(float)
        columns |= {trained[0]: first - second, trained[1]: second - first}
    return float(np.mean([_area(columns[one], labels == one) for one in classes]))


def rejection_auc(samples: Array) -> float:
    """The chance that an enrolled sample has more confidence than an impostor."""
    fields = samples.dtype.names or ()
    if "impostor" not in fields or not samples["impostor"].any():
        raise Undefined("the rows hold no impostor. Set impostors = 0.5 in [protocol].")
    _enrolled(samples)
    if "confidence" not in fields or np.isnan(samples["confidence"]).any():
        raise Undefined(
            "no confidence is stored. A method needs decision_function, predict_proba or residuals."
        )
    return _area(samples["confidence"], ~samples["impostor"])


# What a protocol's ``tune_on`` can name. Higher is better.
TUNABLE: dict[str, Callable[[Array], float]] = {
    metric.__name__: metric for metric in (accuracy, balanced_accuracy, macro_f1, auc)
}


def _enrolled(samples: Array) -> Array:
    if not len(known := without_impostors(samples)):
        raise Undefined("the rows hold no sample of a class that trained.")
    return known


def _scores(samples: Array) -> FloatArray:
    if (found := scores(samples)) is None:
        raise Undefined(_NO_SCORES)
    if np.isnan(found).any():
        raise Undefined("some of the method's scores are NaN.")
    return found


def _class_counts(samples: Array, n_classes: int = 0) -> list[IntArray]:
    """For each class: how many samples were right, have it as label, and have it as prediction."""
    labels, prediction = samples["label"], samples["prediction"]
    size = max(n_classes, labels.max(initial=-1) + 1, prediction.max(initial=-1) + 1)
    counted = labels[labels == prediction], labels, prediction[prediction >= 0]
    return [np.bincount(one, minlength=size) for one in counted]


def _area(values: FloatArray, is_positive: BoolArray) -> float:
    """The share of (positive, negative) pairs that are in order; a tie counts half."""
    positives, negatives = np.sort(values[is_positive]), np.sort(values[~is_positive])
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.sum() / (2 * len(positives) * len(negatives)))
