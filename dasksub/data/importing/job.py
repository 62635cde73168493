"""What an import is asked to do, and what it has learnt so far."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dasksub.data.block_writer import Description
from dasksub.data.layout import FORMAT_KEY

ProgressCallback = Callable[[str, int, int | None], None]  # stage, samples so far, samples in all


@dataclass(frozen=True)
class ImportOptions:
    """The flags of ``dasksub data import``, under the same names."""

    shape: tuple[int, ...] | None = None
    order: str | None = None
    label: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    metadata: tuple[str, ...] = ()
    no_labels: bool = False
    drop_unlabelled: bool = False
    categorical: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    header: bool | None = None
    skip: tuple[int, ...] = ()
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    x: str | None = None
    y: str | None = None
    samples: str | None = None
    first_index: int | None = None
    glob: str | None = None
    pattern: str | None = None
    skip_unreadable: bool = False
    resize: tuple[int, ...] | None = None
    grey: bool | None = None


@dataclass(frozen=True)
class InputSource:
    """A file or folder, with its part and test set if the user gave them."""

    path: Path
    part: int | None = None
    test_set: str | None = None
    images: tuple[Path, ...] = ()  # the folders whose files this table names
    labels: Path | None = None  # a file with one for each of this file's samples


class WrongGuess(Exception):
    """The blocks so far rest on a guess that later rows have refuted."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Show nothing."""


@dataclass
class ImportJob:
    """One import under way."""

    options: ImportOptions
    scratch: Path  # on the output's disk, since the temporary folder may live in memory
    progress: ProgressCallback = no_progress
    description: Description = field(default_factory=Description)
    n_samples: int | None = None  # once a reader knows
    may_guess: bool = True
    has_features: bool = True  # False for a table whose rows stand for images
    assumptions: list[str] = field(default_factory=list)  # on how the images are laid out

    def inherit(self, attributes: Mapping[Any, Any]) -> None:
        """Keep the credit of a file that was made from a dataset, given the file's attributes."""
        if FORMAT_KEY in attributes:
            self.description.inherit(
                attributes.get("credit", ""), bool(attributes.get("recreation"))
            )

    def note(self, text: str) -> None:
        """Tell the user what was understood. The note is stored with the dataset."""
        if text not in self.description.notes:
            self.description.notes.append(text)

    def assume(self, remedy: str) -> None:
        """Record that the images' layout was assumed, and what to do if they look wrong."""
        if remedy not in self.assumptions:
            self.assumptions.append(remedy)
