"""What a run tells whoever is watching."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from dasksub.intervals import wilson
from dasksub.store.manifest import Config, Manifest
from dasksub.store.reader import Failure
from dasksub.store.settings import stage_settings, varying_parameters
from dasksub.sweep.plan import Plan
from dasksub.tuning.states import EvaluationState

_RECENT_SECONDS = 60.0
State = Literal[
    "starting", "running", "finished", "finished with failures", "interrupted", "stopped"
]


class ProgressRow(NamedTuple):
    """One setting on one dataset, with its repeats pooled."""

    conditions: str  # the dataset, and whichever of the earlier stages' parameters vary
    method: str
    setting: str
    done: int
    total: int
    part: str  # what the accuracy is measured on so far; empty if there is none
    accuracy: float
    low: float
    high: float
    failure: Failure | None

    @property
    def label(self) -> str:
        return _label(self.conditions, self.method, self.setting)


@dataclass(frozen=True)
class Progress:
    """A run's state at one moment."""

    rows: list[ProgressRow]
    done: int  # validation and test samples, earlier runs' included
    total: int
    failed: int  # evaluations
    seconds: float
    rate: float  # samples a second, lately
    workers: int = 0
    seconds_left: float | None = None
    is_lower_bound: bool = False  # the time left, while some method has not been timed
    state: State = "running"
    notice: str = ""  # why nothing moves, or why the run stopped
    activities: list[str] = field(default_factory=list)  # fits and compiling that are not long yet

    @property
    def ended(self) -> bool:
        return self.state not in ("starting", "running")

    @property
    def methods(self) -> dict[str, list[ProgressRow]]:
        found = defaultdict(list)
        for row in self.rows:
            found[row.method].append(row)
        return found


class ProgressTracker:
    """Turns the plan as it now stands into a `Progress`, so a resumed run starts out full."""

    def __init__(self, manifest: Manifest) -> None:
        self._names = _names(manifest)
        self._places = {entry.key: (entry.dataset, entry.config) for entry in manifest.entries}
        self._history: deque[tuple[float, int]] = deque()  # time and samples

    def label(self, key: str) -> str:
        """The name of the row that holds this evaluation."""
        return _label(*self._names[self._places[key]])

    def method(self, key: str) -> str:
        return self._names[self._places[key]][1]

    def measure(self, plan: Plan, seconds: float, workers: int) -> Progress:
        """The progress of this plan, ``seconds`` into the run."""
        done, pending = plan.whole_workload()
        repeats = defaultdict(list)
        for state in plan.states:
            if not state.entry.skipped:
                repeats[state.entry.dataset, state.entry.config].append(state)
        rows = [_row(self._names[place], pooled) for place, pooled in repeats.items()]
        if not workers:
            self._history.clear()  # time in a queue says nothing of the pace
        failed, rate = plan.statuses["failed"], self._rate(seconds, done)
        return Progress(rows, done, done + pending, failed, seconds, rate, workers)

    def _rate(self, now: float, done: int) -> float:
        """Samples a second, over the last minute."""
        history = self._history
        history.append((now, done))
        while len(history) > 2 and now - history[1][0] > _RECENT_SECONDS:
            history.popleft()
        then, done_then = history[0]
        return (done - done_then) / (now - then) if done > done_then and now > then else 0.0


def _label(conditions: str, method: str, setting: str) -> str:
    return f"{method} {setting}".strip() + f" on {conditions}"


def _amounts(state: EvaluationState) -> tuple[int, int]:
    """Samples done and wanted, in both parts."""
    validated, n_validation = state.progress("validation")
    tested, n_test = state.progress("test")
    return validated + tested, n_validation + n_test


def _row(names: tuple[str, str, str], repeats: list[EvaluationState]) -> ProgressRow:
    done, total = map(sum, zip(*map(_amounts, repeats), strict=True))
    failure = next((one.failure for one in repeats if one.status == "failed"), None)
    part, counts = "test", [one.test for one in repeats if one.meets_test_rows and one.test.done]
    if not counts:
        part, counts = "validation", [one.validation for one in repeats if one.validation.done]
    # A cluster's number is not a class until all rows are in and have been matched.
    if not counts or repeats[0].config.columns["protocol"] == "clustering":
        return ProgressRow(*names, done, total, "", 0.0, 0.0, 0.0, failure)
    accuracy = sum(one.correct for one in counts) / sum(one.done for one in counts)
    # Repeats score the same rows again, so they do not narrow the interval.
    interval = wilson(accuracy, max(one.done for one in counts))
    return ProgressRow(*names, done, total, part, accuracy, *interval, failure)


def _names(manifest: Manifest) -> dict[tuple[int, int], tuple[str, str, str]]:
    """For each dataset and config: a row's conditions, method and setting, naming what varies."""
    configs = [replace(one, columns=one.columns | one.labels) for one in manifest.configs]
    settings = [stage_settings(config, repr) for config in configs]
    varying = varying_parameters(settings)
    n_names = Counter(stage for stage, _ in varying)
    names = {}
    for index, config in enumerate(configs):
        method, *earlier = settings[index]
        shown = []
        for stage, name in earlier:
            shown += [stage] * (n_names[stage] > 1) + varying[stage, name]
        conditions, setting = _spelled(config, shown), ", ".join(_spelled(config, varying[method]))
        for number, dataset in enumerate(manifest.datasets):
            names[number, index] = ", ".join([dataset.name, *conditions]), method[1], setting
    return names


def _spelled(config: Config, columns: list[str]) -> list[str]:
    values = config.columns
    return [f"{name}={values[name]}" for name in columns if name in values and name != "source"]
