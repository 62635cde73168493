"""Folders and zip files of images, whose paths give each its class, its part and its metadata."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dasksub.arrays import Array, IntArray
from dasksub.data.block import MIXED_PARTS, SampleBlock
from dasksub.data.importing.file_names import NamePattern, typed_column
from dasksub.data.importing.images.decoding import decoded
from dasksub.data.importing.images.finding import ImageFile, find_images
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.importing.names import PART_WORDS, part_in, to_nfc
from dasksub.data.labels import typed_labels
from dasksub.data.layout import label_array
from dasksub.errors import InputError
from dasksub.phrases import listed

Folders = list[list[str]]  # for each image, the folders on its path
_USUAL_PATTERNS = (r"(?P<label>.+)[-_. ]\d+\.", r"(?P<label>[^-_.]+)")  # cat.12.jpg; cat.asleep


class _Placed(NamedTuple):
    """An image with what its folders say of it."""

    file: ImageFile
    label: str  # empty if the folders give none
    part: int | None


def read(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """The images of all sources."""
    pattern = None if job.options.pattern is None else NamePattern(job.options.pattern)
    by_name = bool(pattern and pattern.has_label)
    if by_name and job.options.no_labels:
        raise InputError('The group "label" in --pattern contradicts --no-labels. Rename it.')
    with ExitStack() as archives:
        found = [_placed(s, find_images(s.path, archives, job), job, by_name) for s in sources]
        if not (by_name or job.options.no_labels):
            _check_class_folders(found)
        rows = [row for own in found for row in own]
        parts, (labels, metadata) = _parts(rows), _from_names(rows, pattern, job)
        facts = SampleBlock(np.arange(len(rows)), labels, str(sources[0].path), parts, metadata)
        yield from decoded([row.file for row in rows], [facts], job)


def _check_class_folders(found: list[list[_Placed]]) -> None:
    """A source without folders is one class, unless it is a whole part, as ``test/`` may be."""
    for own in found:
        (file, label, part), others = own[0], [rows for rows in found if rows is not own]
        if any(row.label != label for row in own):
            continue
        if any(row.label == label for rows in others for row in rows):
            continue
        is_flat = not any("/" in row.file.name for row in own)
        is_alone = all(rows[0].part != part for rows in others)
        if (is_alone and (is_flat or not part)) or (is_flat and label.lower() in PART_WORDS):
            raise InputError(
                f"{file.root} has no folder for each class, so every image would have the label "
                f'"{label}". {_other_labels(file.name)}'
            )


def _other_labels(name: str) -> str:
    """The ways to label images that lie in no class folder, shown on one of them."""
    name = name.rpartition("/")[2]
    found = next(filter(None, (re.search(pattern, name) for pattern in _USUAL_PATTERNS)), None)
    example = f" '{found.re.pattern}', which gives \"{found['label']}\" for {name}" if found else ""
    return (
        f"Labels can also come from the names, with --pattern{example}, or from a table of file "
        "names that is given after the folder. Samples without labels cannot be scored; import "
        "them alone, with --no-labels."
    )


def _from_names(
    rows: list[_Placed], pattern: NamePattern | None, job: ImportJob
) -> tuple[Array | None, dict[str, Array]]:
    """The labels and the metadata."""
    files = [row.file for row in rows]
    groups = [pattern.groups(file.name, file) for file in files] if pattern else [{}]
    words = {name: [found[name] for found in groups] for name in groups[0]}
    named = words.pop("label", None)
    metadata = {name: typed_column(column) for name, column in words.items()}
    if job.options.no_labels:
        one_root = files[0].root == files[-1].root
        paths = (file.name if one_root else str(file) for file in files)
        names = [path.encode(errors="backslashreplace").decode() for path in paths]
        return None, {"file": np.array(names, object), **metadata}
    job.note("Labels come from --pattern." if named else "Labels are the names of the folders.")
    return label_array(typed_labels([*map(str, named or (row.label for row in rows))])), metadata


def _parts(rows: list[_Placed]) -> IntArray | None:
    known = [row.part for row in rows if row.part is not None]
    if 0 < len(known) < len(rows):
        raise InputError(MIXED_PARTS)
    return np.array(known) if known else None


def _placed(
    source: InputSource, files: list[ImageFile], job: ImportJob, labelled_by_name: bool
) -> list[_Placed]:
    """The images of one source, by part."""
    root, names = source.path, [file.name for file in files]
    if job.options.no_labels:
        return [_Placed(file, "", None) for file in files]
    folders = _class_folders(names, root)
    parts = [source.part] * len(names)
    if split := _split_into_parts(folders, root):
        if source.part is not None:
            raise InputError(f"{root} has parts of its own. Import it alone, or give one of them.")
        parts, folders = split
    if labelled_by_name:
        folders = [[""]] * len(names)
    for name, path in zip(names, folders, strict=True):
        if not path:
            raise InputError(
                f"{root / name} lies outside the class folders, so it has no label. "
                f"Move it, or leave it out with --glob. {_other_labels(name)}"
            )
        if len(path) > 1:
            job.note("Images in deeper folders belong to the class of their top folder.")
    rows = map(_Placed, files, (path[0] for path in folders), parts)
    return sorted(rows, key=lambda row: row.part or 0)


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
