import io
from dataclasses import replace

import pytest
from rich.console import Console

import dasksub
from dasksub.execution.diagnostics.progress import Progress, ProgressRow, ProgressTracker
from dasksub.execution.diagnostics.terminal import Terminal
from dasksub.store.reader import Failure


def test_rows_are_named_by_what_varies(sweep_of):
    sweep = sweep_of(
        corruptions=[{"name": "none"}, {"name": "pixels", "fraction": [0.1, 0.2]}],
        methods=[{"name": "nsc", "rank": 3}, {"name": "knn", "n_neighbors": [1, 3]}],
    )
    plan = dasksub.plan(sweep)
    labels = [row.label for row in ProgressTracker(plan.manifest).measure(plan, 0, 1).rows]
    assert len(set(labels)) == 9
    assert labels[0] == "nsc on digits, corruption=none"
    assert labels[-1] == "knn n_neighbors=3 on digits, corruption=pixels, corruption_fraction=0.2"


def test_a_resumed_run_starts_from_the_store_and_paces_only_new_work(sweep_of, run):
    def sweep(max_test):
        protocol = {"name": "predefined", "max_test": max_test}
        return sweep_of(protocol=protocol, methods=[{"name": "knn", "n_neighbors": [1, 3]}])

    frame = run(sweep(50)).to_frame()
    tracker = ProgressTracker(dasksub.plan(sweep(200)).manifest)
    first = tracker.measure(dasksub.plan(sweep(200)), 0, 2)
    assert (first.done, first.total, first.rate, first.seconds_left) == (100, 400, 0, None)
    assert [row.label for row in first.rows] == [
        "knn n_neighbors=1 on digits",
        "knn n_neighbors=3 on digits",
    ]
    assert [row.accuracy for row in first.rows] == pytest.approx(list(frame["accuracy"]))
    run(sweep(100))
    later = tracker.measure(dasksub.plan(sweep(200)), 10, 2)
    assert later.rate == 10


ROWS = [
    ProgressRow("digits", "[red]src", "", 50, 100, "test", 0.9, 0.79, 0.96, None),
    ProgressRow(
        "digits", "svm", "C=1", 0, 100, "", 0, 0, 0, Failure("[/x]\x1b[2J", "Traceback: here")
    ),
]
PROGRESS = Progress(ROWS, 50, 200, 1, 0.0, 25.0, 2, 61.0)


def test_a_log_gets_few_plain_lines_and_each_failure_once():
    log = io.StringIO()
    terminal = Terminal(Console(file=log, force_terminal=False))
    for seconds in range(16):
        terminal(replace(PROGRESS, seconds=seconds))
    facts = "50 of 200 samples (25%), 25 a second, 0:01:01 left, 2 workers, 1 failed"
    assert log.getvalue().splitlines() == [
        "Failed: svm C=1 on digits: [/x]\\x1b[2J",
        "Traceback: here",
        f"0:00:00  {facts}",
        f"0:00:10  {facts}",
    ]


def test_a_terminal_gets_a_bar_and_the_accuracy_of_each_method():
    screen = io.StringIO()
    terminal = Terminal(
        Console(file=screen, force_interactive=True, force_terminal=True, _environ={})
    )
    terminal(PROGRESS)
    terminal.close()
    for words in ("[red]src", "━", "50%", "test 90.0% (79.0% to 96.0%)", "0:01:01 left"):
        assert words in screen.getvalue()
