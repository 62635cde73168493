"""Sending the client's datasets to the hosts that ask for them, a few megabytes at a time."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dask.utils import format_bytes

from dasksub.data.dataset import Dataset
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.worker.dataset_copies import Parcel, identity_of, topic_of
from dasksub.execution.worker.runs import deliver

_PARCEL_BYTES = 2**22
_PARCELS_AT_ONCE = 4


class DatasetSender:
    """Answers workers' requests on the client's event loop. It gives out only these datasets."""

    def __init__(self, connection: Connection, datasets: Iterable[Dataset]) -> None:
        self._connection, self._client = connection, connection.client
        # Local workers see what we do, and a URL leads everywhere to the same place.
        self._datasets = {
            dataset.location: dataset
            for dataset in datasets
            if connection.kind != "local" and "://" not in dataset.location
        }
        self.offered = {place: identity_of(dataset) for place, dataset in self._datasets.items()}
        self._files: dict[str, list[str]] = {}
        self._answering: dict[str, asyncio.Task[None]] = {}  # by request, which may come twice
        self._turns = asyncio.Semaphore(_PARCELS_AT_ONCE)
        if self.offered:
            self._client.subscribe_topic(topic_of(connection.run), self._receive)

    def close(self) -> None:
        if self.offered and self._client.status == "running":
            self._client.unsubscribe_topic(topic_of(self._connection.run))

    def _receive(self, event: tuple[float, dict[str, Any]]) -> None:
        request = event[1]["request"]
        if request not in self._answering and event[1]["location"] in self._datasets:
            self._answering[request] = answering = asyncio.create_task(self._answer(**event[1]))
            answering.add_done_callback(lambda _: self._answering.pop(request))

    async def _answer(
        self, request: str, worker: str, host: str, location: str, first_file: int, **_: Any
    ) -> None:
        dataset = self._datasets[location]
        if not first_file:
            name, size = Path(location).name, format_bytes(dataset.stored_bytes)
            self._connection.messages.append(f"Sending {name} ({size}) to {host}, which lacks it.")
        async with self._turns:
            answer = await asyncio.to_thread(self._read, dataset, first_file)
            with suppress(Exception):  # a worker that still lives asks again
                given = self._connection.run, request, answer
                await self._client.run(deliver, *given, workers=[worker])

    def _read(self, dataset: Dataset, first_file: int) -> Parcel | str:
        """The next files, or why they cannot be read."""
        folder, files, size = Path(dataset.location), {}, 0
        if dataset.location not in self._files:
            self._files[dataset.location] = dataset.files()
        names = self._files[dataset.location]
        try:
            while first_file < len(names) and size < _PARCEL_BYTES:
                files[names[first_file]] = content = (folder / names[first_file]).read_bytes()
                first_file, size = first_file + 1, size + len(content)
        except OSError as error:
            return f"The client cannot read it either ({error}). Restore it, and run again."
        return Parcel(files, len(names), dataset.stored_bytes)
