"""A user's class, function or object, ready to send and keyed by the code that it runs."""

import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle

from dasksub.stages.base import digest
from dasksub.stages.user_code import freshness
from dasksub.stages.user_code.imports import Sources

UNKNOWN = "unknown"  # a part that differs every time, as the code could not be compared

_verified: set[str] = set()  # the loads that this process has checked


@dataclass(frozen=True)
class Code:
    name: str  # as the sweep gives it, or an object's own
    parts: dict[str, str]  # the hash of each module that it reaches, and each library's version
    pickled: bytes  # by value if it comes from the script or lies beside the sweep
    imported: Sources  # those of the parts that a worker imports for itself
    optional: frozenset[str]  # neighbours that were not sent, and which a worker may lack
    is_named: bool = True  # so that another process can import it
    load: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def path(self) -> str:
        """The name in one spelling. Two classes may share their source and their own name."""
        return self.name.replace(".py:", ":").replace(":", ".")

    @cached_property
    def source(self) -> str:
        return digest(self.parts)

    @property
    def value(self) -> Any:
        """The class, function or object. This process's users of it share one."""
        return _unpickled(self.pickled, self.load)

    @contextmanager
    def verified(self) -> Iterator[None]:
        """Raise unless this very code runs inside. An edit after its import changes nothing."""
        try:
            with freshness.IMPORTING:
                if self.load not in _verified:
                    freshness.prepare(self.imported)
                    _unpickled(self.pickled, self.load)  # which imports it, and may extend sys.path
                    freshness.verify(self.imported.files, self.optional)
                    _verified.add(self.load)
            try:
                yield
            finally:  # other code may also be why it failed
                freshness.confirm(self.imported)
        except freshness.OtherCode as error:
            place = f"A worker on {socket.gethostname()} cannot run {self.name}"
            raise freshness.OtherCode(f"{place}: {error}") from None


@lru_cache(maxsize=32)
def _unpickled(pickled: bytes, load: str) -> Any:
    return cloudpickle.loads(pickled)
