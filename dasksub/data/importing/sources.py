"""The sources of an import: their parts and test sets, their formats, and who reads which."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from pathlib import Path

from dasksub.data.dataset import redact_url
from dasksub.data.importing.files import reading
from dasksub.data.importing.formats import FORMATS, Format, format_of
from dasksub.data.importing.job import ImportOptions, InputSource
from dasksub.data.importing.label_files import holds_only_labels
from dasksub.data.layout import TEST, TRAIN, VALIDATION
from dasksub.errors import InputError
from dasksub.paths import user_path

Paths = Sequence[str | Path]
TestPaths = Sequence[str | Path | tuple[str | None, str | Path]]  # a pair: a test set's name, path
_FOR_ANY_FORMAT = {"shape", "order", "resize", "grey", "no_labels"}
_CODED_TOGETHER = {"tables", "libsvm"}
_TABLES = {"tables", "image_table"}
_SAMPLES_AND_LABELS = {("tables", "tables"), ("tables", "arrays"), ("arrays", "tables")}


@dataclass(frozen=True)
class SourceGroup:
    """Sources that one reader takes together, with the options as it should see them."""

    format: Format
    sources: list[InputSource]
    options: ImportOptions


def with_parts(train: Paths, validation: Paths, test: TestPaths) -> list[InputSource]:
    """The sources in the order of their rows. They have parts only if some are held out."""
    tests = [given if isinstance(given, tuple) else (None, given) for given in test]
    names = [name for name, _ in tests]
    given = [
        *((path, TRAIN if validation or test else None, None) for path in train),
        *((path, VALIDATION, None) for path in validation),
        *((path, TEST, name) for name, path in sorted(tests, key=lambda t: names.index(t[0]))),
    ]
    sources: dict[Path, InputSource] = {}
    for name, part, test_set in given:
        if "://" in str(name):
            raise InputError(f"{redact_url(str(name))} is a URL. Download it, then import it.")
        path = user_path(name)
        if path.resolve() in sources:
            raise InputError(f"{path} is given twice, which repeats its samples. Give it once.")
        sources[path.resolve()] = InputSource(path, part, test_set)
    return list(sources.values())


def grouped(sources: list[InputSource], options: ImportOptions) -> list[SourceGroup]:
    """A group for each family and named test set; but all tables need one coding."""
    formats = {source.path: format_of(source.path) for source in sources}
    if (options.x or options.y) and all(entry.family != "arrays" for entry in formats.values()):
        # A dataset that was edited in place fails its checksums, and is read as plain zarr.
        formats |= {p: FORMATS["zarr_store"] for p, one in formats.items() if one.name == "dataset"}
    flags = {flag for entry in formats.values() for flag in entry.flags.split()}
    sources = _with_images(_with_label_files(sources, formats, options), formats, options)
    formats = {s.path: _reading_format(s, formats[s.path], options) for s in sources}
    _check_flags(sources, list(formats.values()), flags, options)
    has_tables = any(entry.family in _TABLES for entry in formats.values())
    groups: dict[object, SourceGroup] = {}
    for source in sources:
        entry, own = formats[source.path], replace(options, no_labels=True)
        apart = None if entry.family in _CODED_TOGETHER else source.test_set
        key = source if entry.name == "dataset" else (entry.family, apart, bool(source.labels))
        if not source.labels:
            is_for_others = has_tables and entry.family not in _TABLES
            own = replace(options, label=None) if is_for_others else options
        groups.setdefault(key, SourceGroup(entry, [], own)).sources.append(source)
    for group in groups.values():
        if not any(source.part for source in group.sources):  # then they keep their own parts
            group.sources[:] = [replace(source, part=None) for source in group.sources]
    return list(groups.values())


def _with_label_files(
    sources: list[InputSource], formats: dict[Path, Format], options: ImportOptions
) -> list[InputSource]:
    """Join a file of labels to the table or array before it. Two array files need no help."""
    joined = sources[:1]
    for before, source in pairwise(sources):
        families = formats[before.path].family, formats[source.path].family
        could_be = families in _SAMPLES_AND_LABELS and _place(before) == _place(source)
        if could_be and joined[-1] is before and holds_only_labels(source.path, options):
            if options.no_labels or options.label or options.y:
                raise InputError(
                    f"{source.path} holds the labels of {before.path}. "
                    "Leave out --label, --y and --no-labels, or else that file."
                )
            joined[-1] = replace(before, labels=source.path)
        else:
            joined.append(source)
    return joined


def _with_images(
    sources: list[InputSource], formats: dict[Path, Format], options: ImportOptions
) -> list[InputSource]:
    """Join folders of images to the tables of their part, which then name the files.

    A held-out table without a folder names files in the first part's. With ``--shape``, the rows
    of a table are images themselves.
    """
    tables = [s for s in sources if formats[s.path].family == "tables" and not options.shape]
    places = set(map(_place, tables))
    folders = [s for s in sources if formats[s.path].family == "images" and _place(s) in places]

    def folders_for(table: InputSource) -> tuple[Path, ...]:
        own = [one.path for one in folders if _place(one) == _place(table)]
        return tuple(own or (one.path for one in folders if _place(one) == _place(sources[0])))

    others = [source for source in sources if source not in folders]
    return [replace(s, images=folders_for(s)) if s in tables else s for s in others]


def _place(source: InputSource) -> tuple[int | None, str | None]:
    return source.part, source.test_set


def _reading_format(source: InputSource, own: Format, options: ImportOptions) -> Format:
    with reading(source.path):
        holds_images = own.name == "parquet" and own.module.holds_images(source.path, options)
    return FORMATS["image_table"] if source.images or holds_images else own


def _check_flags(
    sources: list[InputSource], formats: list[Format], of_files: set[str], options: ImportOptions
) -> None:
    """Refuse a flag that applies to no source, or that another contradicts."""
    known = _FOR_ANY_FORMAT.union(of_files, *(entry.flags.split() for entry in formats))
    if all(entry.name == "image_table" for entry in formats):
        known -= {"keep", "categorical", "pattern"}
    for flag in fields(options):
        if flag.name not in known and getattr(options, flag.name) != flag.default:
            raise InputError(
                f"{sources[0].path} is {formats[0].title}, to which {_spelled(flag.name)} does "
                "not apply. Leave it out."
            )
    if options.order and not options.shape:
        raise InputError("--order says how to fill the --shape. Give both, or neither.")
    for other in ("label", "y", "drop_unlabelled"):
        if options.no_labels and getattr(options, other):
            raise InputError(f"{_spelled(other)} contradicts --no-labels. Give one of them.")
    if options.no_labels and sources[-1].part:
        raise InputError("Parts need labels. With --no-labels, give every file as a SOURCE.")


def _spelled(option: str) -> str:
    return "--" + option.replace("_", "-")
