"""Finding the images in a folder or zip file, and the class and part that their paths give."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from dasksub.data.importing.files import reading
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.importing.names import PART_WORDS, part_in, to_nfc
from dasksub.data.names import IMAGE_SUFFIXES, natural_key
from dasksub.errors import InputError
from dasksub.phrases import listed

Folders = list[list[str]]  # for each image, the folders on its path


@dataclass(frozen=True, slots=True)
class ImageFile:
    """An image at ``name`` inside the folder or archive ``root``."""

    root: Path
    name: str
    label: str
    part: int | None
    opener: Callable[[str], IO[bytes]]

    def open(self) -> IO[bytes]:
        return self.opener(self.name)

    def __str__(self) -> str:
        return str(self.root / self.name)


def find_images(source: InputSource, archives: ExitStack, job: ImportJob) -> list[ImageFile]:
    """The images of one source: by part, then in natural order."""
    root = source.path
    opener: Callable[[str], IO[bytes]]
    with reading(root):
        if root.is_dir():
            names, opener = list(_walk(root)), lambda name: (root / name).open("rb")
        else:
            archive = archives.enter_context(zipfile.ZipFile(root))
            names, opener = [n for n in archive.namelist() if not n.endswith("/")], archive.open
    names = _images_among(names, root, job)
    folders = _class_folders(names, root)
    parts = [source.part] * len(names)
    if split := _split_into_parts(folders, root):
        if source.part is not None:
            raise InputError(f"{root} has parts of its own. Import it alone, or give one of them.")
        parts, folders = split
    for name, path in zip(names, folders, strict=True):
        if not path:
            raise InputError(
                f"{root / name} lies outside the class folders, so it has no label. "
                "Move it, or leave it out with --glob."
            )
        if len(path) > 1:
            job.note("Images in deeper folders belong to the class of their top folder.")
    rows = sorted(zip(names, folders, parts, strict=True), key=lambda row: row[2] or 0)
    return [ImageFile(root, name, path[0], part, opener) for name, path, part in rows]


def _walk(root: Path) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise error  # by default a folder that cannot be read is passed over

    for folder, folders, files in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder).resolve()
        folders[:] = [f for f in folders if not here.is_relative_to((here / f).resolve())]
        yield from ((Path(folder).relative_to(root) / name).as_posix() for name in files)


def _images_among(names: list[str], root: Path, job: ImportJob) -> list[str]:
    pattern = job.options.glob
    images: list[str] = []
    others: list[str] = []
    for name in sorted(names, key=lambda name: [natural_key(p) for p in to_nfc(name).split("/")]):
        path = PurePosixPath(name)
        if not any(piece.startswith((".", "__MACOSX")) for piece in path.parts):
            wanted = path.suffix.lower() in IMAGE_SUFFIXES and (not pattern or path.match(pattern))
            (images if wanted else others).append(name)
    if not images:
        which, fix = "", "To import tables or arrays, name those files; unpack a zip file first."
        if pattern:
            which, fix = f" that match --glob {pattern}", "Check the pattern."
        held = listed(others, 5) or "nothing"
        raise InputError(f"{root} has no images{which}. It holds {held}. {fix}")
    if others:
        job.note(f"Skipped {len(others):,} other files: {listed(others, 3)}.")
    return images


def _class_folders(names: list[str], root: Path) -> Folders:
    """Each image's folders, without those that wrap the whole collection."""
    folders = [to_nfc(name).split("/")[:-1] for name in names]
    if not any(folders):  # the source is itself the folder of one class
        return [[to_nfc(root.absolute().name if root.is_dir() else root.stem)]] * len(names)
    while all(folders) and len({path[0] for path in folders}) == 1 and max(map(len, folders)) > 1:
        folders = [path[1:] for path in folders]
    return folders


def _split_into_parts(folders: Folders, root: Path) -> tuple[list[int | None], Folders] | None:
    """Each image's part and class folders, as in ``train/cat``, ``a_train/cat``, ``cat/train``."""
    seconds = {path[1].lower() if len(path) > 1 else "" for path in folders}
    if len(seconds) > 1 and seconds <= PART_WORDS.keys():
        folders = [[path[1], path[0], *path[2:]] for path in folders]
    part_of = {top: part_in(top) for top in {path[0] for path in folders if path}}
    if len(set(part_of.values()) - {None}) < 2:
        return None
    if others := sorted(top for top, part in part_of.items() if part is None):
        if max(map(len, folders)) == 1:
            return None  # classes with names such as toy_train and blood_test
        raise InputError(
            f"{root} has folders for training and testing, and also {listed(others)}. "
            "Give the training folder as the source, and the other with --test."
        )
    # Archives often repeat the part's folder inside it.
    inner = [path[2:] if path[1:2] == path[:1] else path[1:] for path in folders]
    return [part_of[path[0]] if path else None for path in folders], inner
