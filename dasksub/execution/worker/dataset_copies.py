"""Finding a dataset on a worker's host, or else fetching it from the client, once for the host."""

import socket
import uuid
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dasksub.data.dataset import Dataset, open_dataset
from dasksub.errors import InputError
from dasksub.pipeline.split_loader import DatasetError
from dasksub.shared import Scratch, ScratchError
from dasksub.shared.building import turn_to_build
from dasksub.shared.holds import remove
from dasksub.stages.base import digest
from dasksub.timing import setting_up

_ASK_AGAIN_SECONDS = 30


class Parcel(NamedTuple):
    """Some of a dataset's files, by their paths within it."""

    files: dict[str, bytes]
    total_files: int
    total_bytes: int


def identity_of(dataset: Dataset) -> str:
    return digest(dataset.fingerprint, dataset.metadata_fingerprint())


def topic_of(run: str) -> str:
    """Where workers post their requests, as dask events."""
    return f"dasksub-datasets-{run}"


class DatasetFinder:
    """One worker's way to the datasets of one run."""

    def __init__(self, run: str, scratch: Scratch, worker: Any) -> None:
        self._topic, self._scratch, self._worker = topic_of(run), scratch, worker
        self._found: dict[str, str] = {}
        self._answers: dict[str, Future[Parcel | str]] = {}
        self._closed = False

    def locate(self, location: str, identity: str) -> str:
        """``location``, if that very dataset lies there, whole; or else the host's copy."""
        if location not in self._found:
            with setting_up():
                is_here = _lies_at(location, identity)
                self._found[location] = location if is_here else self._copy(location, identity)
        return self._found[location]

    def deliver(self, request: str, answer: Parcel | str) -> None:
        if waiting := self._answers.pop(request, None):
            waiting.set_result(answer)

    def close(self) -> None:
        self._closed = True
        for request in list(self._answers):
            self.deliver(request, "The run has ended.")

    def _copy(self, location: str, identity: str) -> str:
        copy = self._scratch.folder("datasets") / identity
        with turn_to_build(self._scratch, identity):
            if not copy.exists():
                for left in copy.parent.glob(f"{identity}.*"):  # by a worker that was killed
                    remove(left)
                draft = copy.with_suffix(f".{uuid.uuid4().hex}")
                try:
                    self._fetch(location, draft)
                    _check_copy(draft, location, identity)
                    draft.rename(copy)
                except (OSError, InputError):
                    if not copy.exists():  # or else another took over while we were stopped
                        raise
                finally:
                    remove(draft)
        return str(copy)

    def _fetch(self, location: str, folder: Path) -> None:
        done, total = 0, 1
        while done < total:
            parcel = self._ask(location, done)
            with self._scratch.explaining(parcel.total_bytes):
                if not done:
                    self._scratch.make_room(parcel.total_bytes)
                for name, content in parcel.files.items():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(content)
            done, total = done + len(parcel.files), parcel.total_files

    def _ask(self, location: str, first_file: int) -> Parcel:
        request, answer = uuid.uuid4().hex, Future[Parcel | str]()
        self._answers[request] = answer
        sender = {"worker": self._worker.address, "host": socket.gethostname()}
        while not answer.done():
            if self._closed:
                raise ScratchError("The run has ended.")
            wanted = {"request": request, "location": location, "first_file": first_file}
            self._worker.log_event(self._topic, sender | wanted)
            wait([answer], _ASK_AGAIN_SECONDS)
        if isinstance(parcel := answer.result(), str):
            raise DatasetError(parcel)
        return parcel


def _lies_at(location: str, identity: str) -> bool:
    with suppress(InputError):
        dataset = open_dataset(location)
        if identity_of(dataset) == identity:
            dataset.check_files()
            return True
    return False


def _check_copy(folder: Path, location: str, identity: str) -> None:
    try:
        dataset = open_dataset(folder)
        dataset.check_fingerprint()
        if identity_of(dataset) != identity:
            raise InputError("It holds other data than when the run was planned. Run again.")
    except InputError as error:
        cause = str(error).replace(str(folder), location)
        raise DatasetError(f"The copy of {location} from the client is unfit. {cause}") from None
