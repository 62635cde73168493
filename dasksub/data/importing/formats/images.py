"""Folders and zip files of images, whose paths give each its class, its part and its metadata."""

import io
import os
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dasksub.arrays import Array, IntArray
from dasksub.data.block import MIXED_PARTS, SampleBlock, block_rows
from dasksub.data.importing.file_names import NamePattern, typed_column
from dasksub.data.importing.files import reading
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.importing.names import PART_WORDS, part_in, to_nfc
from dasksub.data.labels import typed_labels
from dasksub.data.layout import label_array
from dasksub.data.limits import check_size
from dasksub.data.names import IMAGE_SUFFIXES, natural_key
from dasksub.errors import InputError
from dasksub.phrases import listed, shape_text

_DEEP_MODES = {"I;16": np.uint16, "I;16B": np.uint16, "I": np.int32, "F": np.float32}
_QUARTER_TURNS = {5, 6, 7, 8}
Folders = list[list[str]]  # for each image, the folders on its path


@dataclass(frozen=True, slots=True)
class ImageFile:
    """An image at ``name`` inside the folder or archive ``root``."""

    root: Path
    name: str
    label: str  # empty if the folders give none
    part: int | None
    opener: Callable[[str], IO[bytes]]

    def open(self) -> IO[bytes]:
        return self.opener(self.name)

    def __str__(self) -> str:
        return str(self.root / self.name)


@dataclass(frozen=True, slots=True)
class _ImageHeader:
    size: tuple[int, ...]
    dtype: type
    colour: bool


def read(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """Read the images. All headers are checked first, so that a misfit is named early."""
    pattern = None if job.options.pattern is None else NamePattern(job.options.pattern)
    by_name = bool(pattern and pattern.has_label)
    if by_name and job.options.no_labels:
        raise InputError('The group "label" in --pattern contradicts --no-labels. Rename it.')
    with ExitStack() as archives:
        files = [file for one in sources for file in _find_images(one, archives, job, by_name)]
        job.n_samples, parts = len(files), _parts(files)
        labels, metadata = _from_names(files, pattern, job)
        shape, dtype = _common_form(files, job)
        check_size(sources[0].path, len(files), shape)
        whole = SampleBlock(np.arange(len(files)), labels, str(sources[0].path), parts, metadata)
        step = block_rows(shape)
        for start in range(0, len(files), step):
            block = whole.take(slice(start, start + step))
            x: Array = np.stack([_pixels(files[row], shape, job) for row in block.x])
            yield replace(block, x=x.astype(dtype, copy=False))


def _from_names(
    files: list[ImageFile], pattern: NamePattern | None, job: ImportJob
) -> tuple[Array | None, dict[str, Array]]:
    """The labels and the metadata."""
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
    return label_array(typed_labels([*map(str, named or (f.label for f in files))])), metadata


def _parts(files: list[ImageFile]) -> IntArray | None:
    known = [file.part for file in files if file.part is not None]
    if 0 < len(known) < len(files):
        raise InputError(MIXED_PARTS)
    return np.array(known) if known else None


def _common_form(files: list[ImageFile], job: ImportJob) -> tuple[tuple[int, ...], type]:
    headers = []
    for file in files:
        headers.append(_header(file))
        job.progress("Checking", len(headers), len(files))
    sizes = [shape_text(header.size) for header in headers]
    if job.options.resize:
        common = ", ".join(f"{n:,} of {size}" for size, n in Counter(sizes).most_common(4))
        job.note(f"Resized to {shape_text(job.options.resize)}; the originals include {common}.")
    else:
        fix = "Choose the files with --glob, or give all one size with --resize HxW."
        _check_alike(files, sizes, fix)
    depths = [np.dtype(header.dtype).name for header in headers]
    _check_alike(files, depths, "Choose the files with --glob, or save all with one bit depth.")
    n_colour = sum(header.colour for header in headers)
    colour = n_colour > 0 and not job.options.grey
    if colour and n_colour < len(files):
        job.note(f"{len(files) - n_colour:,} grey images became colour; --grey does the reverse.")
    size = job.options.resize or headers[0].size
    return (*size, 3) if colour else size, headers[0].dtype


def _check_alike(files: list[ImageFile], traits: list[str], fix: str) -> None:
    usual, count = Counter(traits).most_common(1)[0]
    for file, trait in zip(files, traits, strict=True):
        if trait != usual:
            raise InputError(
                f"{file} is {trait}, but {count:,} of the {len(files):,} images are {usual}. {fix}"
            )


def _header(file: ImageFile) -> _ImageHeader:
    with reading(file), file.open() as stream, _open(stream) as image:
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise InputError(f"{file} has several pages. Save each as an image of its own.")
        size = (image.height, image.width)
        if _has_exif(image) and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
            size = size[::-1]
        colour = Image.getmodebase(image.mode) != "L"
        if image.mode == "P":
            colour = bool(np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).any())
        return _ImageHeader(size, _DEEP_MODES.get(image.mode, np.uint8), colour)


def _pixels(file: ImageFile, shape: tuple[int, ...], job: ImportJob) -> Array:
    with reading(file), file.open() as stream:
        content = stream.read()
        image = _open(io.BytesIO(content))
        _check_line_ends(file, content, image)
        if _has_exif(image):
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode not in _DEEP_MODES:
            image = _opaque(image, job).convert("RGB" if len(shape) == 3 else "L")
        if image.size != (shape[1], shape[0]):
            image = image.resize((shape[1], shape[0]), Image.Resampling.LANCZOS)
        return np.asarray(image)


def _open(stream: Any) -> Image.Image:
    try:
        return Image.open(stream)
    except Image.UnidentifiedImageError:
        raise ValueError("it is not an image") from None


def _has_exif(image: Image.Image) -> bool:
    """Whether to look for an orientation tag.

    Pillow turns a TIFF by itself, and would decode a whole PNG to look for a late tag.
    """
    return image.format != "TIFF" and "exif" in image.info


def _opaque(image: Image.Image, job: ImportJob) -> Image.Image:
    # Dropping the alpha channel would turn a black drawing on a clear ground all black.
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    pixels = np.asarray(image)
    if pixels[..., 3].min() == 255:
        return image
    visible = pixels[pixels[..., 3] > 0, :3]
    is_white = visible.size and visible.min() == 255
    ground, where = ("black", " behind white drawings") if is_white else ("white", "")
    job.note(f"Transparent pixels are {ground}{where}.")
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image)


def _check_line_ends(file: ImageFile, content: bytes, image: Any) -> None:
    """Refuse a PGM file that was copied as text, like some copies of ORL: its pixels shift."""
    if content[:2] == b"P5" and image.mode == "L" and b"\r\n" in content:
        extra = len(content) - image.tile[0][2] - image.width * image.height
        if extra > 0:
            raise InputError(
                f"{file} is {extra} bytes too long: it was copied as text, which changed its "
                "line ends and shifted its pixels. Get a binary copy."
            )


def _find_images(
    source: InputSource, archives: ExitStack, job: ImportJob, labelled_by_name: bool
) -> list[ImageFile]:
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
    if job.options.no_labels:
        return [ImageFile(root, name, "", None, opener) for name in names]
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
