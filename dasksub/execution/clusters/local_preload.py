"""What a local worker needs, imported once before the workers are forked."""

import gc
import os
import signal
import sys
from importlib import import_module

import numpy as np

from dasksub.pipeline.warm_up import warm_up


def _load() -> None:
    gc.disable()  # collections would take a fifth of the time, and find nothing
    import_module("dasksub.execution.worker.tasks")
    warm_up()
    gc.freeze()  # collections skip the libraries, whose pages so stay shared
    gc.enable()


def dask_setup(worker: object) -> None:
    """Set a forked worker's output, seed and signals. dask calls this in each new one."""
    os.dup2(2, 1)  # what an estimator prints must stay out of the run's JSON
    np.random.seed()  # or every fork would draw the same numbers
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


_load()
