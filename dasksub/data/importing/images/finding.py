"""The images in a folder or zip file."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from dasksub.data.importing.files import reading, zip_members
from dasksub.data.importing.job import ImportJob
from dasksub.data.importing.names import to_nfc
from dasksub.data.importing.recognition import IMAGE_START
from dasksub.data.names import IMAGE_SUFFIXES, natural_key
from dasksub.errors import InputError
from dasksub.phrases import counted, listed


@dataclass(frozen=True, slots=True)
class ImageFile:
    """An image at ``name`` inside ``root``: a folder, an archive or a table."""

    root: Path
    name: str
    opener: Callable[[str], IO[bytes]]

    def open(self) -> IO[bytes]:
        return self.opener(self.name)

    def __str__(self) -> str:
        return str(self.root / self.name)


def find_images(root: Path, archives: ExitStack, job: ImportJob) -> list[ImageFile]:
    """The images that ``--glob`` admits, in natural order. ``archives`` keeps a zip file open."""
    opener: Callable[[str], IO[bytes]]
    with reading(root):
        if root.is_dir():
            names, opener = list(_walk(root)), lambda name: (root / name).open("rb")
        else:
            names, opener = zip_members(root), archives.enter_context(zipfile.ZipFile(root)).open
    pattern, images, others = job.options.glob, list[ImageFile](), list[ImageFile]()
    for name in sorted(names, key=lambda name: [natural_key(p) for p in to_nfc(name).split("/")]):
        path, file = PurePosixPath(name), ImageFile(root, name, opener)
        if not any(piece.startswith((".", "__MACOSX")) for piece in path.parts):
            wanted = (not pattern or path.match(pattern)) and _is_image(file, path)
            (images if wanted else others).append(file)
    skipped = [file.name for file in others]
    if not images:
        which, fix = "", "To import tables or arrays, name those files; unpack a zip file first."
        if pattern:
            which, fix = f" that match --glob {pattern}", "Check the pattern."
        held = listed(skipped, 5) or "nothing"
        raise InputError(f"{root} has no images{which}. It holds {held}. {fix}")
    if others:
        job.note(f"Skipped {counted(len(others), 'other file')}: {listed(skipped, 3)}.")
    return images


def _is_image(file: ImageFile, path: PurePosixPath) -> bool:
    """By its suffix, so that a damaged one is reported, or else by its content.

    One with a further suffix, such as Yale B's ``.pgm.bad``, has been set aside by its owner.
    """
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    if PurePosixPath(path.stem).suffix.lower() not in IMAGE_SUFFIXES:
        with suppress(OSError, zipfile.BadZipFile), file.open() as stream:
            return bool(IMAGE_START.match(stream.read(32)))
    return False


def _walk(root: Path) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise error  # by default a folder that cannot be read is passed over

    for folder, folders, files in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder).resolve()
        folders[:] = [f for f in folders if not here.is_relative_to((here / f).resolve())]
        yield from ((Path(folder).relative_to(root) / name).as_posix() for name in files)
