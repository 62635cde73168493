"""An entry's original files, downloaded or found, and always verified.

A file counts as the original if it has the published checksum, or if its content has. So a copy
that was unpacked or compressed again is accepted wherever the content's checksum is known.
"""

import hashlib
import logging
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pooch

from dasksub.data.catalogue.entry import CatalogueEntry, OriginalFile, Unpacked
from dasksub.data.importing.files import open_unpacked, reading
from dasksub.data.importing.job import ProgressCallback
from dasksub.errors import InputError

_SECONDS_OF_SILENCE = 30
_SEARCH_DEPTH = 3
_PACKINGS = ("", ".gz", ".bz2", ".xz")


def download(
    entry: CatalogueEntry, file: OriginalFile, folder: Path, progress: ProgressCallback
) -> Path:
    """Try each mirror in turn. A file appears in ``folder`` only whole and verified."""
    if (folder / file.name).is_file() and _is_original(folder / file.name, file):
        return folder / file.name
    pooch.get_logger().setLevel(logging.WARNING)
    folder.mkdir(parents=True, exist_ok=True)
    faults = []
    for mirror in entry.mirrors:
        url = _address(mirror, file)
        bar = _DownloadProgress(f"Downloading {file.name}, kB", progress)
        get = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=_SECONDS_OF_SILENCE)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
            try:
                get(url, str(arrived := Path(scratch, url.rpartition("/")[2])), None)
            except OSError as error:  # which includes every error of requests
                faults.append(f"{url}: {_cause(error)}")
                continue
            wanted = [file]
            if url == mirror:  # one archive, from which to keep the entry's other files too
                wanted = [*entry.files, *entry.test_files]
                _unpack(arrived, wanted, Path(scratch))
            intact = [one for one in wanted if _is_original(Path(scratch, one.name), one)]
            for one in intact:
                Path(scratch, one.name).replace(folder / one.name)
        if file in intact:
            return folder / file.name
        faults.append(f"{url}: the file has the wrong checksum")
    raise InputError(
        f"Cannot download {file.name} for {entry.name}.\n  " + "\n  ".join(faults) + "\n"
        f"Try again, or get the file yourself and run: dasksub data fetch {entry.name} --from DIR"
    )


def find(entry: CatalogueEntry, file: OriginalFile, folder: Path, scratch: Path) -> Path:
    """Look in and below ``folder`` for the file, or for a copy with its content."""
    altered = None
    for place in _places(folder):
        for path in _candidates(entry, file, place, scratch):
            if _is_original(path, file):
                return path
            altered = altered or path
    if altered:
        raise InputError(
            f"{altered} is not the published {file.name} of {entry.name}: its checksum differs. "
            "Get a new copy, or take this one as it is with dasksub data import."
        )
    raise InputError(
        f"{folder} does not hold {file.name}, which {entry.name} needs. "
        f"It is published at {_address(entry.mirrors[0], file)}"
    )


def extract(archive: Path, names: list[str], folder: Path) -> list[Path]:
    """Copy the members whose paths end in ``names`` to those names in ``folder``."""
    with reading(archive), zipfile.ZipFile(archive) as opened:
        for name in names:
            members = [one for one in opened.namelist() if f"/{one}".endswith(f"/{name}")]
            if not members:
                raise InputError(f"{archive} does not hold {name}. Get a new copy.")
            (folder / name).parent.mkdir(exist_ok=True)
            with opened.open(members[0]) as source, (folder / name).open("wb") as target:
                shutil.copyfileobj(source, target)
    return [folder / name for name in names]


def _unpack(archive: Path, files: list[OriginalFile], folder: Path) -> None:
    with suppress(InputError):  # the files are then absent, which the caller reports
        extract(archive, [file.name for file in files], folder)


def _address(mirror: str, file: OriginalFile) -> str:
    return mirror + file.name if mirror.endswith("/") else mirror


def _places(folder: Path) -> Iterator[Path]:
    for depth in range(_SEARCH_DEPTH + 1):
        yield from sorted(folder.glob("[!.]*/" * depth)) if depth else [folder]


def _candidates(
    entry: CatalogueEntry, file: OriginalFile, place: Path, scratch: Path
) -> Iterator[Path]:
    if (place / file.name).is_file():
        yield place / file.name
    pattern = _content(file).pattern
    if "/" in pattern:
        yield from [place] if any(place.glob(pattern)) else []
    else:
        found = (path for packing in _PACKINGS for path in sorted(place.glob(pattern + packing)))
        yield from (path for path in found if path.is_file() and path.name != file.name)
    for archive in (place / mirror.rpartition("/")[2] for mirror in entry.mirrors):
        if archive.is_file():
            _unpack(archive, [file], scratch)
            yield from scratch.glob(file.name)


def _content(file: OriginalFile) -> Unpacked:
    return file.unpacked or Unpacked(file.name, file.checksum)


def _is_original(path: Path, file: OriginalFile) -> bool:
    content = _content(file)
    with suppress(InputError), reading(path):  # what cannot be read is not the original
        if path.is_dir():
            return _holds_files(path, content)
        with path.open("rb") as stream:
            if _matches(stream, file.checksum):
                return True
        if "/" in content.pattern:
            with zipfile.ZipFile(path) as archive:
                return _zip_holds_files(archive, content)
        with open_unpacked(path) as stream:
            return _matches(stream, content.checksum)
    return False


def _matches(stream: IO[bytes], checksum: str) -> bool:
    algorithm, _, digits = checksum.rpartition(":")
    digest = hashlib.file_digest(stream, algorithm or "sha256")  # type: ignore[call-overload]
    return bool(digest.hexdigest() == digits)


def _holds_files(folder: Path, content: Unpacked) -> bool:
    files = [file for file in folder.glob(content.pattern) if file.is_file()]
    return _files_match({file.relative_to(folder).as_posix(): file for file in files}, content)


def _zip_holds_files(archive: zipfile.ZipFile, content: Unpacked) -> bool:
    paths = [PurePosixPath(name) for name in archive.namelist() if "__MACOSX" not in name]
    paths = [path for path in paths if path.match(content.pattern)]
    files = {"/".join(path.parts[-2:]): zipfile.Path(archive, str(path)) for path in paths}
    return len(files) == len(paths) and _files_match(files, content)


def _files_match(files: dict[str, Any], content: Unpacked) -> bool:
    """A folder's checksum is the SHA-256 of each file's relative name and content, in order."""
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode() + files[name].read_bytes())
    return digest.hexdigest() == content.checksum


def _cause(error: OSError) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    causes = {"ChunkedEncodingError": "the transfer broke off", "ConnectionError": "no connection"}
    return causes.get(type(error).__name__, str(error))


class _DownloadProgress:
    """The part of tqdm's interface that pooch drives."""

    def __init__(self, stage: str, progress: ProgressCallback) -> None:
        self._stage, self._progress, self._done, self.total = stage, progress, 0, 0

    def update(self, n_bytes: int) -> None:
        self._done += n_bytes
        self._progress(self._stage, self._done // 1000, self.total // 1000 or None)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        pass
