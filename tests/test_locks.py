import errno
import os
import sys
import tempfile
from pathlib import Path

import pytest

from dasksub.errors import InputError
from dasksub.store.writer import writing

fcntl = pytest.importorskip("fcntl")


@pytest.mark.skipif(sys.platform != "linux", reason="asks /proc for a file's name")
@pytest.mark.parametrize("fault", [errno.ENOSYS, errno.ENOLCK])
def test_a_folder_without_locks_still_has_one_writer_and_no_marker(fault, tmp_path, monkeypatch):
    def flock(file, how, lock=fcntl.flock):
        number = file if isinstance(file, int) else file.fileno()
        if Path(f"/proc/self/fd/{number}").readlink().parent.name == "results":
            raise OSError(fault, os.strerror(fault))
        lock(file, how)

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "local"))
    Path(tempfile.tempdir).mkdir()
    (results := tmp_path / "results").mkdir()
    (results / ".lock").write_text("4242\nanother-node\n")  # filelock's marker, after a kill
    with writing(results), pytest.raises(InputError, match="Another run"), writing(results):
        pass
    with writing(results):
        pass
