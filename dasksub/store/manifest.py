"""What a sweep asked for: the names and parameters that go with the stored keys."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    fingerprint: str
    location: str  # a URL without secrets, or a `stored_path` from the results folder
    classes: list[Any]
    sample_shape: list[int]
    recreation: bool
    credit: str
    untrained: list[Any] = field(default_factory=list)  # classes that only its test part has
    metadata: str | None = None  # the name of its table, for `StoreReader.metadata`
    metadata_columns: list[str] = field(default_factory=list)
    test_sets: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Config:
    """One combination of protocol, corruption, feature and method settings."""

    identity: str
    context: str  # shared by the configs that differ only in their method's parameters
    tie_break: str  # a hash of the corruption, feature and method settings
    columns: dict[str, Any]  # as the results show them
    stages: dict[str, Any]  # as a sweep file would give them, so that they can be built again
    parameters: list[str]  # the columns that are the method's own
    labels: dict[str, str] = field(default_factory=dict)  # by stage, what tables print for it


class Entry(NamedTuple):
    """One evaluation."""

    dataset: int
    config: int
    repeat: int
    key: str
    n_train: int  # under cross-validation, the rows of all folds together
    n_validation: int
    n_test: int
    skipped: str | None  # why it cannot work
    folds: tuple[int, ...] = ()  # each fold's test rows, where each makes its own choice


class Origin(NamedTuple):
    """Where a sweep ran from. Files of the same text in two folders are two sweeps."""

    folder: str  # relative to the results folder
    code: dict[str, str]  # for each method whose module lies there, a hash of its files


@dataclass(frozen=True)
class Manifest:
    datasets: list[DatasetInfo]
    configs: list[Config]
    entries: list[Entry]
    sweep: dict[str, Any]  # as the user wrote it
    # The rest is optional in a stored manifest.
    origin: Origin | None = None
    splits: dict[str, Any] = field(default_factory=dict)  # see `sweep.split_checks`
    # For each value of the `source` column: its modules' hashes and its libraries' versions.
    code: dict[str, dict[str, str]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {
            "sweep": self.sweep,
            "datasets": [vars(dataset) for dataset in self.datasets],
            "configs": [vars(config) for config in self.configs],
            "entries": self.entries,
            "origin": self.origin,
            "splits": self.splits,
            "code": self.code,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Manifest":
        datasets = [DatasetInfo(**dataset) for dataset in stored["datasets"]]
        origin = stored.get("origin")
        return cls(
            [replace(one, location=_with_slashes(one.location)) for one in datasets],
            [Config(**config) for config in stored["configs"]],
            [Entry(*entry[:8], *map(tuple, entry[8:])) for entry in stored["entries"]],
            stored["sweep"],
            origin=Origin(_with_slashes(origin[0]), origin[1]) if origin else None,
            splits=stored.get("splits", {}),
            code=stored.get("code", {}),
        )


def _with_slashes(path: str) -> str:
    """Release 0.1 stored backslashes on Windows, which no other system reads as separators."""
    return path if "/" in path else path.replace("\\", "/")
