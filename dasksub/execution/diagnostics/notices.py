"""What the workers are busy with, if that is not scoring samples."""

from collections.abc import Iterable
from typing import Protocol

from dasksub.execution.diagnostics.progress import ProgressTracker
from dasksub.execution.diagnostics.terminal import clock
from dasksub.execution.worker import timeouts
from dasksub.timing import COMPILING, SETTING_UP

FIRST_COMPILE = "Compiling kernels for this machine. They are kept, so later runs start sooner."
_MOST_METHODS = 3
_NOTICEABLE_SECONDS = 1.0


class RunningTask(Protocol):
    """What is told of a `SubmittedTask`."""

    seconds: float
    activity: str
    set_up_until: float
    compiled_until: float

    @property
    def kind(self) -> str: ...

    @property
    def title(self) -> str: ...

    @property
    def evaluation(self) -> str: ...


def task_notices(
    tasks: Iterable[RunningTask], names: ProgressTracker
) -> tuple[list[str], list[str]]:
    """Sentences on the tasks that are compiling or fitting, and on those that take long.

    Each method is told by its oldest such task. Only the long ones belong in a log.
    """
    brief, long = dict[str, str](), dict[str, str]()
    for task in sorted(tasks, key=lambda task: task.seconds):
        if task.seconds >= _NOTICEABLE_SECONDS:
            sentence, is_long = _sentence(task, names)
            if sentence:
                (long if is_long else brief)[task.title] = sentence
    return _first_few(brief), _first_few(long)


def _sentence(task: RunningTask, names: ProgressTracker) -> tuple[str, bool]:
    """What to say of a task, if anything, and whether it takes long."""
    name = names.label(task.evaluation)
    age, limits = clock(task.seconds), timeouts.OVERDUE_SECONDS
    if task.activity == COMPILING:
        return f"Compiling kernels for {names.method(task.evaluation)}: {age}.", False
    if task.kind == "fit" or task.activity == SETTING_UP:
        fitting = task.seconds - task.compiled_until
        if fitting > limits["fit"]:
            return f"Slow: a fit of {name} has run for {age}.", True
        return f"Fitting {name}: {age}.", fitting > limits["block"]
    is_slow = task.seconds - task.set_up_until > limits["block"]
    return f"Slow: a block of {name} has run for {age}." * is_slow, is_slow


def _first_few(sentences: dict[str, str]) -> list[str]:
    return [sentence for _, sentence in sorted(sentences.items())[:_MOST_METHODS]]
