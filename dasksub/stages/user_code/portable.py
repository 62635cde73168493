"""A pipeline that joblib and pickle can save, wherever its users' classes were defined."""

import pickle
from typing import Any

from sklearn.pipeline import Pipeline

from dasksub.stages.user_code import pickling


class PortablePipeline(Pipeline):
    """Its pickle holds the code from notebooks, scripts and files beside the sweep."""

    def __sklearn_is_fitted__(self) -> bool:
        """A user's class need not follow the conventions by which scikit-learn would tell."""
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (pickling.dumps(vars(self))[0],)


def _restored(pickled: bytes) -> PortablePipeline:
    pipeline = PortablePipeline([])
    pipeline.__dict__.update(pickle.loads(pickled))
    return pipeline
