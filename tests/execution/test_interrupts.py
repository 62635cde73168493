import signal
from contextlib import suppress

import pytest

from dasksub.execution import interrupts


@pytest.fixture(autouse=True)
def usual_handler():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    interrupts.check()  # nothing is left over for the next run


def test_an_interrupt_waits_for_a_safe_place():
    steps = []
    with pytest.raises(KeyboardInterrupt), interrupts.deferred():
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        steps.append("before")
        interrupts.check()
        steps.append("after")
    assert steps == ["before"]


def test_an_interrupt_that_a_library_swallows_comes_again():
    steps = []
    with pytest.raises(KeyboardInterrupt), interrupts.deferred():
        with interrupts.interruptible():
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
                steps.append("not at once")
            steps.append("swallowed")
        steps.append("went on")
    assert steps == ["swallowed"]
