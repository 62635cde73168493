"""A pipeline that joblib and pickle can save, wherever its users' classes were defined."""

import pickle
from typing import Any

from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline

from dasksub.stages.sklearn_objects import unfitted
from dasksub.stages.user_code import pickling


class PortablePipeline(Pipeline):
    """Its pickle holds the code from notebooks, scripts and files beside the sweep."""

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict`. A user's class may have no ``score``, or mean another."""
        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_clone__(self) -> "PortablePipeline":
        """A user's class need not have ``get_params``."""
        return PortablePipeline([(name, unfitted(step)) for name, step in self.steps])

    def __sklearn_is_fitted__(self) -> bool:
        """A user's class need not follow the conventions by which scikit-learn would tell."""
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (pickling.dumps(vars(self))[0],)


def _restored(pickled: bytes) -> PortablePipeline:
    pipeline = PortablePipeline([])
    pipeline.__dict__.update(pickle.loads(pickled))
    return pipeline
