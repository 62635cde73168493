"""The sweep file: read, checked, and with every list unfolded into settings."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from dasksub.paths import user_path
from dasksub.stages.base import refuse_unknown
from dasksub.stages.methods import Method
from dasksub.stages.protocols import Protocol
from dasksub.stages.sklearn_objects import is_plain
from dasksub.stages.user_code.loading import name_of
from dasksub.sweep.blocks import Blocks, Chain, Grid, check_size, label_of
from dasksub.sweep.reading import TomlTable, as_toml_would, faults_at, read_toml

SweepLike = str | PathLike[str] | Mapping[str, Any]


class _Outline(BaseModel):
    model_config = ConfigDict(strict=True)

    results: Annotated[str, Field(min_length=1)]
    datasets: Annotated[list[Any], Field(min_length=1)]
    seed: Annotated[int, Field(ge=0)] = 0
    repeats: Annotated[int, Field(ge=1)] = 1
    protocol: Annotated[list[TomlTable], Field(min_length=1)] = [{}]
    corruptions: list[TomlTable] = []
    features: list[TomlTable] = []
    methods: Annotated[list[TomlTable], Field(min_length=1)]

    @field_validator("datasets", "protocol", "corruptions", "features", "methods", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]


@dataclass(frozen=True)
class Sweep:
    label: str  # how messages name it
    folder: Path  # what its paths are relative to
    written: TomlTable  # with each object as its name
    results: Path
    datasets: list[str]
    dataset_labels: list[str | None]
    seed: int
    repeats: int
    protocols: list[Protocol]
    corruptions: list[Chain]
    features: list[Chain]
    methods: list[list[Method]]  # the settings of each [[methods]] block


def load_sweep(source: SweepLike) -> Sweep:
    """Read a sweep from a TOML file, or from a dict whose paths are relative to here."""
    if isinstance(source, Mapping):
        return _parse(as_toml_would(source), "the sweep", Path.cwd())
    path = user_path(source)
    written = read_toml(path, "sweep file", if_absent="`dasksub init` writes one.")
    return _parse(written, str(path), path.resolve().parent)


def _parse(written: TomlTable, label: str, folder: Path) -> Sweep:
    with faults_at(label, written):
        refuse_unknown("a sweep", written, _Outline.model_fields, noun="key")
        outline = _Outline.model_validate(written)
        if "://" in outline.results:
            raise ValueError("results must be a folder on this machine, not a URL.")

    stages = Blocks(folder, _Outline.model_fields, outline.seed)
    readers: dict[str, Callable[[TomlTable], Grid]] = {
        "datasets": _dataset,
        "protocol": lambda one: stages.grid("protocol", {"name": "predefined"} | one),
        "corruptions": partial(stages.chains, "corruption"),
        "features": partial(stages.chains, "feature step"),
        "methods": partial(stages.grid, "method"),
    }

    def grids(section: str) -> Iterator[Grid]:
        for index, block in enumerate(getattr(outline, section)):
            place = f"{section}[{index}]" if isinstance(written.get(section), list) else section
            table = block if isinstance(block, dict) else {"name": block}  # a dataset's path
            yield _placed(readers[section], table, f"{label}, {place}")

    sections = {section: list(grids(section)) for section in readers}
    sizes = [sum(grid.size for grid in own) or 1 for own in sections.values()]
    check_size(outline.repeats * math.prod(sizes), label)

    def joined(section: str) -> list[Any]:
        return [one for grid in sections[section] for one in grid.build()] or [Chain()]

    datasets = joined("datasets")
    return Sweep(
        label,
        folder,
        _with_names(written),
        folder / user_path(outline.results),
        [path for path, _ in datasets],
        [label for _, label in datasets],
        outline.seed,
        outline.repeats,
        joined("protocol"),
        joined("corruptions"),
        joined("features"),
        [grid.build() for grid in sections["methods"]],
    )


def _placed(read: Callable[[TomlTable], Grid], block: TomlTable, place: str) -> Grid:
    """The block's grid. A fault in reading it, or later in building it, names its place."""
    with faults_at(place, block):
        size, build = read(block)
    return Grid(size, faults_at(place, block)(build))


def _dataset(block: TomlTable) -> Grid:
    refuse_unknown("a dataset", block, {"name": ..., "label": ...}, noun="key")
    if not isinstance(block.get("name"), str):
        raise ValueError('a dataset is a path, or {name = "its path", label = "..."}.')
    return Grid(1, lambda: [(block["name"], label_of(block))])


def _with_names(value: Any) -> Any:
    """As JSON can hold it: each object by its name."""
    if isinstance(value, list):
        return list(map(_with_names, value))
    if isinstance(value, dict):
        return {key: _with_names(item) for key, item in value.items()}
    return value if is_plain(value) else name_of(value)
