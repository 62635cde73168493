"""What a run tells whoever is watching."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from dasksub.intervals import wilson
from dasksub.store.manifest import Config, Manifest
from dasksub.store.reader import Failure
from dasksub.store.settings import stage_settings, varying_parameters
from dasksub.sweep.costs import CostModel
from dasksub.sweep.plan import Plan
from dasksub.tuning.states import EvaluationState

_RECENT_SECONDS = 60.0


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
    seconds_left: float | None
    workers: int
    notice: str  # why nothing moves, if that is so
    ended: bool


class Listener(Protocol):
    """Whatever shows a run's progress, such as the terminal or the dashboard."""

    def __call__(self, progress: Progress) -> None:
        """Called when the cluster is up, about twice a second, and at the end."""


class ProgressTracker:
    """Turns the plan as it now stands into a `Progress`, so a resumed run starts out full."""

    def __init__(self, manifest: Manifest) -> None:
        self._names = _names(manifest)
        self._places = {entry.key: (entry.dataset, entry.config) for entry in manifest.entries}
        self._history: deque[tuple[float, int, float]] = deque()  # time, samples, effort

    def label(self, key: str) -> str:
        """The name of the row that holds this evaluation."""
        return _label(*self._names[self._places[key]])

    def measure(
        self, plan: Plan, seconds: float, workers: int, notice: str, ended: bool
    ) -> Progress:
        """The progress of this plan, ``seconds`` into the run."""
        done, pending = plan.whole_workload()
        repeats = defaultdict(list)
        for state in plan.states:
            if not state.entry.skipped:
                repeats[state.entry.dataset, state.entry.config].append(state)
        rows = [_row(self._names[place], pooled) for place, pooled in repeats.items()]
        if not workers:
            self._history.clear()  # time in a queue says nothing of the pace
        rate, left = self._pace(seconds, done, *_effort(plan.states))
        failed = plan.statuses["failed"]
        return Progress(
            rows, done, done + pending, failed, seconds, rate, left, workers, notice, ended
        )

    def _pace(self, now: float, done: int, spent: float, due: float) -> tuple[float, float | None]:
        """Samples a second and seconds left, judged by the last minute."""
        history = self._history
        history.append((now, done, spent))
        while len(history) > 2 and now - history[1][0] > _RECENT_SECONDS:
            history.popleft()
        then, done_then, spent_then = history[0]
        if done <= done_then or spent <= spent_then:
            return 0.0, None
        return (done - done_then) / (now - then), due * (now - then) / (spent - spent_then)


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


def _effort(states: list[EvaluationState]) -> tuple[float, float]:
    """Seconds of scoring spent and still due, since one method may cost 1,000 times another."""
    costs, spent, left = CostModel(), 0.0, Counter[str]()
    for state in {state.entry.key: state for state in states}.values():
        method, (held, wanted) = state.config.columns["method"], _amounts(state)
        spent += (seconds := state.validation.seconds + state.test.seconds)
        costs.add(seconds, held, method, None)
        if state.status == "partial":
            left[method] += wanted - held
    return spent, sum(count * costs.per_sample(method, None) for method, count in left.items())


def _names(manifest: Manifest) -> dict[tuple[int, int], tuple[str, str, str]]:
    """For each dataset and config: a row's conditions, method and setting, naming what varies."""
    settings = [stage_settings(config, repr) for config in manifest.configs]
    varying = varying_parameters(settings)
    n_names = Counter(stage for stage, _ in varying)
    names = {}
    for index, config in enumerate(manifest.configs):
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
