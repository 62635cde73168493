"""A study whose training rows are large enough to be shared, and what its workers have mapped."""

import os
import stat
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from sklearn.datasets import load_digits

import dasksub
from tests.execution.runs import N_TEST, Process, Study, until

_IMAGES, _LABELS = load_digits(return_X_y=True)
_X = np.repeat(_IMAGES.astype(np.uint8), 200, axis=1)
TRAINING_BYTES = _X[:-N_TEST].nbytes
_CORRUPTIONS = '''
import os
import time
from pathlib import Path

ROWS = []


def pause(x, rng, folder):
    Path(folder, f"worker-{os.getpid()}").touch()
    time.sleep(0 if Path(folder, "hurry").exists() else 0.05)
    return x


def die(x, rng, folder):
    """Kills its worker, once, late in the reading of the training rows."""
    ROWS.append(None)
    if len(ROWS) == 390 and not Path(folder, "died").exists():
        Path(folder, "died").write_text(Path("/proc/self/maps").read_text())
        os.kill(os.getpid(), 9)
    return x
'''


class WideStudy(Study):
    """nsc on digits with each pixel repeated. It too is slow until it is hurried."""

    def __init__(self, folder: Path, corruption: str = "pause", on: str = "test") -> None:
        super().__init__(folder)
        self.dataset, self.scratch = self.folder / "wide.zarr", self.folder / "scratch"
        self.scratch.mkdir()
        test = _X[-N_TEST:], _LABELS[-N_TEST:]
        dasksub.save_dataset(self.dataset, _X[:-N_TEST], _LABELS[:-N_TEST], test=test)
        (self.folder / "delays.py").write_text(_CORRUPTIONS)
        self.sweep.write_text(
            'results = "results"\ndatasets = ["wide.zarr"]\nmethods = [{name = "nsc"}]\n'
            f'[[corruptions]]\nname = "delays:{corruption}"\non = "{on}"\nfolder = "{folder}"\n'
        )

    def sharing(self, count: int, run: Process) -> list[list[int]]:
        """Wait until so many workers map the training rows. Gives those of each file."""

        def found() -> list[list[int]]:
            assert run.poll() is None, run.log
            users = defaultdict(list)
            for pid in (int(file.name.partition("-")[2]) for file in self.folder.glob("worker-*")):
                with suppress(psutil.Error, FileNotFoundError):
                    for file in {Path(one.path) for one in psutil.Process(pid).memory_maps()}:
                        if "dasksub-shared" in str(file) and file.stat().st_size == TRAINING_BYTES:
                            users[file].append(pid)
            if sum(map(len, users.values())) < count:
                return []
            self._folders = [file.parents[1] for file in users]
            assert {stat.S_IMODE(folder.stat().st_mode) for folder in self._folders} == {0o700}
            return list(users.values())

        return until(found)

    def files_go(self) -> None:
        until(lambda: not any(map(os.path.exists, self._folders)), 30)

    def is_right(self) -> bool:
        """Whether the stored predictions are those of the estimator alone."""
        expected = dasksub.NSC().fit(_X[:-N_TEST], _LABELS[:-N_TEST]).predict(_X[-N_TEST:])
        return [label for _, label in self.predictions()[0]] == expected.tolist()
