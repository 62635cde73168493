"""The tasks of `dasksub predict`: holding the model, and labelling a block of samples."""

import pickle
import threading
from collections.abc import Sequence

from dasksub.execution.worker.runs import Run
from dasksub.execution.worker.tasks import explaining
from dasksub.pipeline.cache import Cache
from dasksub.pipeline.streaming import Labelled, label
from dasksub.pipeline.trained import TrainedModel
from dasksub.shared import shared
from dasksub.stages.base import Stage, verified
from dasksub.stages.baselines import Classifier
from dasksub.stages.threads import task_settings
from dasksub.stages.user_code.freshness import IMPORTING

_MODELS = Cache(2**30)


def hold_model(run: Run, pickled_model: bytes) -> bytes:
    """As a task's result the model travels between workers, and outlives any of them."""
    return pickled_model


def label_block(run: Run, pickled_stages: bytes, pickled_model: bytes, samples: bytes) -> Labelled:
    with explaining():
        with IMPORTING:
            stages = pickle.loads(pickled_stages)
            for stage in stages:
                stage.import_code()
        with task_settings(), verified(stages):
            return label(_model(run, stages, pickled_model), pickle.loads(samples))


def _model(run: Run, stages: Sequence[Stage], pickled: bytes) -> TrainedModel:
    """A host's workers share the arrays of our own. A user's may write, so each thread has one."""
    if any(stage.is_users for stage in stages):
        return _MODELS.get((run.name, threading.get_ident()), lambda: pickle.loads(pickled))
    if isinstance(stages[-1], Classifier):  # some of scikit-learn's refuse read-only arrays
        return _MODELS.get(run.name, lambda: pickle.loads(pickled))
    return _MODELS.get(run.name, lambda: shared("model", lambda _: pickle.loads(pickled)))
