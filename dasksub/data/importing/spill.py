"""Setting parsed rows aside for a second pass."""

import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Spill:
    """Parsed blocks that wait on disk until all files have been seen, in a file without a name."""

    def __init__(self, folder: Path) -> None:
        self._file, self._count = tempfile.TemporaryFile(dir=folder), 0  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def add(self, block: Any) -> None:
        pickle.dump(block, self._file, protocol=5)
        self._count += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))
