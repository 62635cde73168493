"""The workers that a run can use right now."""

import time

from distributed import Client

_REFRESH_SECONDS = 0.5


class Roster:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._threads: dict[str, int] = {}
        self._refreshed = -_REFRESH_SECONDS

    def threads(self) -> dict[str, int]:
        """By worker address."""
        if time.monotonic() - self._refreshed >= _REFRESH_SECONDS:
            self._threads, self._refreshed = self._client.nthreads(), time.monotonic()
        return self._threads

    def why_lost(self) -> str:
        return "The scheduler is gone. Finished samples are stored; run again to go on."
