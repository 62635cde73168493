"""The sources of an import: their parts and test sets, their formats, and who reads which."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from dasksub.data.dataset import redact_url
from dasksub.data.importing.formats import FORMATS, Format, format_of
from dasksub.data.importing.job import ImportOptions, InputSource
from dasksub.data.layout import TEST, TRAIN, VALIDATION
from dasksub.errors import InputError
from dasksub.paths import user_path

Paths = Sequence[str | Path]
TestPaths = Sequence[str | Path | tuple[str | None, str | Path]]  # a pair: a test set's name, path
_FOR_ANY_FORMAT = {"shape", "order", "resize", "grey", "no_labels"}
_CODED_TOGETHER = {"tables", "libsvm"}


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
    formats = [format_of(source.path) for source in sources]
    if (options.x or options.y) and all(entry.family != "arrays" for entry in formats):
        # A dataset that was edited in place fails its checksums, and is read as plain zarr.
        formats = [FORMATS["zarr_store"] if one.name == "dataset" else one for one in formats]
    _check_flags(sources, formats, options)
    has_tables = any(entry.family == "tables" for entry in formats)
    groups: dict[object, SourceGroup] = {}
    for source, entry in zip(sources, formats, strict=True):
        apart = None if entry.family in _CODED_TOGETHER else source.test_set
        key = source if entry.name == "dataset" else (entry.family, apart)
        own = replace(options, label=None) if has_tables and entry.family != "tables" else options
        groups.setdefault(key, SourceGroup(entry, [], own)).sources.append(source)
    for group in groups.values():
        if not any(source.part for source in group.sources):  # then they keep their own parts
            group.sources[:] = [replace(source, part=None) for source in group.sources]
    return list(groups.values())


def _check_flags(sources: list[InputSource], formats: list[Format], options: ImportOptions) -> None:
    """Refuse a flag that applies to no source, or that another contradicts."""
    known = _FOR_ANY_FORMAT.union(*(entry.flags.split() for entry in formats))
    for flag in fields(options):
        if flag.name not in known and getattr(options, flag.name) != flag.default:
            raise InputError(
                f"{sources[0].path} is {formats[0].title}, to which --{flag.name} does not apply. "
                "Leave it out."
            )
    if options.order and not options.shape:
        raise InputError("--order says how to fill the --shape. Give both, or neither.")
    if options.no_labels and (options.label or options.y):
        other = "--label" if options.label else "--y"
        raise InputError(f"{other} contradicts --no-labels. Give one of them.")
    if options.no_labels and sources[-1].part:
        raise InputError("Parts need labels. With --no-labels, give every file as a SOURCE.")
