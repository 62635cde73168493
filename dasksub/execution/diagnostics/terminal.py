"""Progress on standard error: redrawn in place on a terminal, plain lines in a log."""

import re
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from dasksub.execution.diagnostics.progress import Progress, ProgressRow
from dasksub.phrases import printable_lines
from dasksub.store.reader import Failure

_AGE = re.compile(r"(\d+ days?, )?\d+:\d\d:\d\d")
_MOST_METHODS = 12
_MOST_TRACEBACKS = 10
_LINE_SECONDS = 10, 300  # a log's lines thin out as the run grows long


class Terminal:
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(
            stderr=True, force_jupyter=False, markup=False, highlight=False, emoji=False
        )
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._told: set[str] = set()
        self._traced: set[Failure] = set()
        self._due, self._notice = 0.0, ""

    def __call__(self, progress: Progress) -> None:
        for row in progress.rows:
            if row.failure and row.label not in self._told:
                self._tell(row, row.failure)
        is_due = progress.ended or progress.seconds >= self._due
        news = "" if progress.ended else _AGE.sub("", progress.notice)  # the caller tells the end
        # The panel shows the age of a slow task as it grows, and a log gives it with each line.
        repeats = bool(_AGE.search(progress.notice)) and is_due and not self._console.is_interactive
        if news and (news != self._notice or repeats):
            self.say(progress.notice)
        self._notice = news
        if self._console.is_interactive:
            self._live.start()
            self._live.update(_panel(progress), refresh=True)
        elif is_due:
            self.say(headline(progress))
            least, most = _LINE_SECONDS
            self._due = progress.seconds + min(most, max(least, progress.seconds / 10))

    def say(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable_lines(text), style), soft_wrap=True)

    def close(self) -> None:
        self._live.stop()

    def _tell(self, row: ProgressRow, failure: Failure) -> None:
        self._told.add(row.label)
        self.say(f"Failed: {row.label}: {failure.summary}", "red")
        if failure.traceback and failure not in self._traced:
            self._traced.add(failure)
            if len(self._traced) <= _MOST_TRACEBACKS:
                self.say(failure.traceback.rstrip())


def headline(progress: Progress) -> str:
    share = 100 * progress.done // max(1, progress.total)
    facts = [f"{progress.done:,} of {progress.total:,} samples ({share}%)"]
    if progress.rate:
        decimals = 1 if progress.rate < 10 else 0
        facts.append(f"{progress.rate:,.{decimals}f} a second")
    if progress.seconds_left is not None and not progress.ended:
        facts.append(f"{'at least ' * progress.is_lower_bound}{clock(progress.seconds_left)} left")
    facts.append(f"{progress.workers:,} worker{'s' * (progress.workers != 1)}")
    if progress.failed:
        facts.append(f"{progress.failed:,} failed")
    return f"{clock(progress.seconds)}  {', '.join(facts)}"


def _panel(progress: Progress) -> Group:
    table = Table.grid(*(Column(no_wrap=True) for _ in range(4)), padding=(0, 2))
    for method, rows in list(progress.methods.items())[:_MOST_METHODS]:
        done, total = sum(row.done for row in rows), sum(row.total for row in rows)
        bar = ProgressBar(total, done, width=20)
        table.add_row(
            Text(printable_lines(method)), bar, f"{100 * done // total:3}%", _accuracy(rows)
        )
    aged = [line for line in (progress.notice, *progress.activities) if _AGE.search(line)]
    return Group(table, Text(headline(progress), "bold"), *map(Text, map(printable_lines, aged)))


def _accuracy(rows: list[ProgressRow]) -> Text:
    scored = [row for row in rows if row.part == "test"] or [row for row in rows if row.part]
    if not scored:
        return Text()
    if len(scored) == 1:
        (row,) = scored
        return Text(f"{row.part} {row.accuracy:.1%} ({row.low:.1%} to {row.high:.1%})")
    low, high = min(row.accuracy for row in scored), max(row.accuracy for row in scored)
    return Text(f"{scored[0].part} {low:.1%} to {high:.1%} in {len(scored):,} settings")


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
