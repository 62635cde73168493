"""Each test names a private part of CPython that we use."""

import sys
import threading
import time
import traceback
from multiprocessing import forkserver

import pytest

from dasksub.compat import cpython
from dasksub.execution.clusters.fork_server import worker_source


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_forkserver_pid_and_stop_let_us_end_the_server():
    for _ in range(2):
        with worker_source() as method:
            assert method == "forkserver" and not cpython.fork_server_is_free()
        assert cpython.fork_server_is_free()


@pytest.mark.parametrize("name", ["_stop", "_forkserver_pid"])
def test_without_them_workers_are_spawned(monkeypatch, name):
    monkeypatch.delattr(forkserver.ForkServer if name == "_stop" else forkserver._forkserver, name)
    with worker_source() as method:
        assert method == "spawn"


def test_current_frames_and_set_async_exc_find_and_stop_a_thread():
    def spin():
        with pytest.raises(KeyError):
            spinning.set()
            while True:
                time.sleep(0.001)

    spinning, thread = threading.Event(), threading.Thread(target=spin, daemon=True)
    thread.start()
    spinning.wait()
    assert "in spin" in "".join(traceback.format_stack(cpython.frame_of(thread)))
    cpython.raise_in(thread, KeyError)
    thread.join(30)
    assert not thread.is_alive() and cpython.frame_of(thread) is None
