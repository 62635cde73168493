"""Whether a dataset still holds what was written, without reading a large one twice."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dasksub.data.catalogue import cache_folder
from dasksub.data.dataset import Dataset, redact_url

ALWAYS_READ_BYTES = 2**22  # reading this much costs no more than remembering it


def check_unchanged(dataset: Dataset) -> None:
    """Refuse a dataset that has been damaged or edited in place."""
    with checked_facts(dataset):
        pass


@contextmanager
def checked_facts(dataset: Dataset) -> Iterator[dict[str, Any]]:
    """Check the dataset, and give what earlier reads of all its rows have found out.

    The facts are kept in the user's cache, and hold while the files' sizes and times stay. Add
    one only after reading all samples, labels and parts: that read then serves as their check.
    """
    dataset.check_shapes()
    stamp = dataset.file_stamp() if dataset.stored_bytes > ALWAYS_READ_BYTES else None
    file, known = _cache_file(dataset), None
    if stamp:
        with suppress(OSError, ValueError, LookupError, TypeError):
            known = dict(json.loads(file.read_bytes())[stamp])
    facts = dict(known or {})
    yield facts
    if known is None and not facts:
        dataset.verify()
    elif known is None:
        dataset.verify_metadata()
    if stamp and facts != known:
        with suppress(OSError):  # without a cache, or with a torn one, the data is read again
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps({stamp: facts}))


def _cache_file(dataset: Dataset) -> Path:
    location = dataset.location
    place = redact_url(location) if "://" in location else os.path.realpath(location)
    name = hashlib.sha256(os.fsencode(place)).hexdigest()[:32]
    return cache_folder() / "checked" / f"{name}.json"
