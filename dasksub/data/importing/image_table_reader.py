"""A table of labels whose rows name image files or, in Parquet, hold them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from dasksub.data.block import SampleBlock
from dasksub.data.importing import tables_reader
from dasksub.data.importing.files import reading
from dasksub.data.importing.formats import format_of
from dasksub.data.importing.images.decoding import decoded
from dasksub.data.importing.images.finding import ImageFile, find_images
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.importing.names import to_nfc
from dasksub.data.importing.tables.columns import Columns
from dasksub.errors import InputError
from dasksub.phrases import counted, listed


def read(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """The images in the order of the rows, which give their labels, parts and metadata."""
    files: list[ImageFile] = []
    facts: list[SampleBlock] = []
    with ExitStack() as opened:
        folders = {source.images for source in sources} - {()}
        indexes = {roots: _NameIndex(roots, opened, job) for roots in folders}
        for source in sources:
            look_up: Callable[[object], ImageFile]
            if index := indexes.get(source.images):
                column, look_up = index.column_in(source.path, job), index.take
            else:
                with reading(source.path):
                    held = format_of(source.path).module.EncodedImages(source.path, opened)
                column, look_up = held.column, held.at_row
            for block, keys in _rows(source, column, job):
                own = list(map(look_up, keys))
                metadata = dict(block.metadata)
                if job.options.no_labels:
                    metadata["file"] = np.array([file.name for file in own], object)
                facts.append(replace(block, x=len(files) + np.arange(len(own)), metadata=metadata))
                files += own
        for index in indexes.values():
            index.note_unlisted(job)
        yield from decoded(files, facts, job)


def _rows(
    source: InputSource, column: tuple[int, str], job: ImportJob
) -> Iterator[tuple[SampleBlock, list[object]]]:
    """The table's rows, without features, and their cells in the column of images."""
    position, name = column
    asked = job.options.metadata
    options = replace(job.options, metadata=(*asked, f"#{position + 1}"))
    for block in tables_reader.read([source], replace(job, options=options, has_features=False)):
        metadata = dict(block.metadata)
        keys = metadata[name] if name in asked else metadata.pop(name)
        yield replace(block, metadata=metadata), keys.tolist()


class _NameIndex:
    """Images by the ends of their paths, with or without the suffix, as tables name them."""

    def __init__(self, roots: tuple[Path, ...], archives: ExitStack, job: ImportJob) -> None:
        self._roots = roots
        self._files = [file for root in roots for file in find_images(root, archives, job)]
        self._by_end: dict[str, list[ImageFile]] = defaultdict(list)
        self._taken: set[ImageFile] = set()
        for file in self._files:
            for end in _ends(f"{file.root.name}/{file.name}"):
                for key in {end, re.sub(r"\.[^./]*$", "", end)}:
                    self._by_end[key].append(file)

    def column_in(self, path: Path, job: ImportJob) -> tuple[int, str]:
        """The column that names the most images. Words come first, as numbers may be chance."""
        with reading(path), format_of(path).module.open_table(path, job.options) as table:
            columns, rows = Columns.of(table, job.options), next(table.batches, None)
        if rows is None:
            raise InputError(f"{path} has no rows of data. Export the data again.")
        scores = {}
        for i in sorted(set(columns.needed) - set(columns.label_candidates())):
            hits = [cell for cell in set(rows.text(i).to_pylist()) if self._matches(cell)]
            n_words = sum(not cell.isdecimal() for cell in hits)
            if n_words or 2 * len(hits) > len(rows.lines):
                scores[i] = n_words, bool(columns.names[i]), len(hits)
        best = [i for i, score in scores.items() if score == max(scores.values())]
        if not best:
            raise InputError(
                f"No column of {path} names the images in {listed(self._roots)}, such as "
                f"{self._files[0].name}. If its rows are flattened images, add --shape HxW."
            )
        if len(best) > 1:
            raise InputError(
                f"{path}: each of {columns.titles(best)} could name the images. "
                "Leave out all but one with --drop."
            )
        job.note(f"Images from the files that {columns.title(best[0])} names.")
        return best[0], columns.metadata_name(best[0])

    def take(self, cell: object) -> ImageFile:
        """The image that a row names. An absent one fails later, with the other unreadable ones."""
        found = self._matches(str(cell))
        if not found:
            return ImageFile(self._roots[0], str(cell), _absent)
        if len(found) > 1:
            raise InputError(
                f'The table\'s "{cell}" could be any of {listed(found, 3)}. '
                "Give only the folder that it lists, or choose the files with --glob."
            )
        if found[0] in self._taken:
            raise InputError(f"Two rows name {found[0]}. Keep one row for each image.")
        self._taken.add(found[0])
        return found[0]

    def note_unlisted(self, job: ImportJob) -> None:
        if others := [file.name for file in self._files if file not in self._taken]:
            job.note(f"Left out {counted(len(others), 'image')} in no row: {listed(others, 3)}.")

    def _matches(self, cell: str) -> list[ImageFile]:
        """The cell is the end of a file's path, or a longer path that ends in the file's own."""
        whole, *shorter = _ends(cell)
        if whole in self._by_end:
            return self._by_end[whole]
        found = (f for end in shorter for f in self._by_end.get(end, []) if to_nfc(f.name) == end)
        return list(found)


def _ends(path: str) -> list[str]:
    """``a/b/c``, ``b/c`` and ``c``."""
    pieces = to_nfc(path).replace("\\", "/").removeprefix("./").split("/")
    return ["/".join(pieces[i:]) for i in range(len(pieces))]


def _absent(name: str) -> IO[bytes]:
    raise ValueError("there is no such image")
