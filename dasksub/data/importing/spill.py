"""Setting parsed rows aside for a second pass."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


class Spill:
    """Parsed blocks that wait on disk until all files have been seen."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0

    def add(self, block: Any) -> None:
        pickle.dump(block, self._file, protocol=5)
        self._count += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


@contextmanager
def spilling(folder: Path) -> Iterator[Spill]:
    """A spill in a private file that has no name and so outlives nothing."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Spill(file)
