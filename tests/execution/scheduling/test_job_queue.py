import pytest

import dasksub
from dasksub.execution.scheduling.job_queue import JobQueue
from dasksub.execution.scheduling.job_state import JobState
from dasksub.stages.methods import SRC


def test_work_that_is_blamed_twice_comes_back_once(sweep_of):
    """As when a worker dies with a block and a fit of the same job."""
    (job,) = dasksub.plan(sweep_of(methods=[{"name": "src", "decision": ["l1", "l2"]}])).jobs
    state = JobState(job)
    taken = state.take(50)
    again = state.each_setting(state.abandon(), alone=True)
    assert [one.job.keys for one in again] == [(key,) for key in job.keys]
    assert all(sorted([*taken, *one.job.positions()]) == list(range(200)) for one in again)
    assert not JobQueue(
        state.each_setting(state.abandon(), alone=True)
    )  # or the run would never end


@pytest.mark.parametrize(
    ("solver", "slots", "size"),
    [("split_bregman", 2, 32), ("split_bregman", 20, 5), ("irls", 2, 1)],
)
def test_a_slow_narrow_block_does_not_keep_the_next_ones_narrow(sweep_of, solver, slots, size):
    (job,) = dasksub.plan(sweep_of(methods=[{"name": "robust_src", "solver": solver}])).jobs
    state = JobState(job)
    queue = JobQueue([state])
    queue.measured(state, size=3, seconds=6)
    assert queue.block_size(state, 3, slots) == size


class Narrower(dasksub.SRC):
    pass


@pytest.mark.parametrize("name", ["src", f"{__name__}:Narrower"])
@pytest.mark.parametrize(("slots", "sizes"), [(1, [67, 67, 66]), (2, [50] * 4), (3, [67, 67, 66])])
def test_blocks_that_must_be_wide_are_so_throughout_and_equal_for_each_worker(
    sweep_of, monkeypatch, name, slots, sizes
):
    monkeypatch.setattr(SRC, "least_block", lambda self, n_training: 60)
    (job,) = dasksub.plan(sweep_of(methods=[{"name": name}])).jobs
    state, taken = JobState(job), []
    queue = JobQueue([state])
    while state.left:
        taken.append(len(state.take(queue.block_size(state, 3, slots))))
        queue.measured(state, taken[-1], seconds=6)
    assert taken == sizes
