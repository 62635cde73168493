"""A user's settings, from a TOML file or a dict, and sentences about what is wrong with them."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from dasksub.data.dataset import redact_url
from dasksub.errors import InputError

MAX_FILE_BYTES = 10 * 2**20

TomlTable = dict[str, Any]

_EXAMPLES = {
    "results": 'results = "results/my-sweep"',
    "datasets": 'datasets = ["data/mnist.zarr"]',
    "methods": 'a [[methods]] block with name = "src"',
}


def read_toml(path: Path, noun: str, if_absent: str) -> TomlTable:
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the {noun} {path}: {error.strerror}. {if_absent}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the {noun} as UTF-8.") from None
    except ValueError as error:
        hint = _toml_hint(path.read_text(encoding="utf-8-sig"), str(error))
        raise InputError(f"{path} is not valid TOML: {error}. {hint}") from None
    raise InputError(f"{path} is over 10 MB, too large for a {noun}. Is it the data?")


def _toml_hint(text: str, error: str) -> str:
    """Name the character at fault if it is not ASCII, since it may be invisible."""
    if place := re.search(r"line (\d+), column (\d+)\)$", error):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not (found.isascii() or found.isalpha()):
            name = f"U+{ord(found):04X} {unicodedata.name(found, '')}".strip()
            return f"There stands {name}. Type plain spaces, straight quotes and a plain minus."
    return (
        "Text needs straight quotes, a number a digit before its point, and a path forward slashes."
    )


def as_toml_would(value: Any) -> Any:
    """Python's ways to say a list, a number or a path, in the types that a file gives."""
    if isinstance(value, Mapping):
        return {str(key): as_toml_would(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [as_toml_would(item) for item in value]
    return fspath(value) if isinstance(value, PathLike) else value


def dataset_paths(written: TomlTable) -> list[str]:
    """The sweep's datasets, without their labels."""
    return [str(one.get("name") if isinstance(one, dict) else one) for one in _datasets(written)]


def as_stored(written: TomlTable) -> TomlTable:
    """The sweep as a manifest keeps it: its datasets in a list, and no secret of a URL."""
    datasets = [
        one | {"name": redact_url(path)} if isinstance(one, dict) else redact_url(path)
        for one, path in zip(_datasets(written), dataset_paths(written), strict=True)
    ]
    return written | {"datasets": datasets}


def _datasets(written: TomlTable) -> list[Any]:
    given = written.get("datasets")
    return given if isinstance(given, list) else [given]


@contextmanager
def faults_at(place: str, block: TomlTable) -> Iterator[None]:
    """Turn a ValueError about this block into an InputError that names its place."""
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{place}: {_explain(error, block)}") from None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None


def _explain(error: ValidationError, block: TomlTable) -> str:
    """The first parameter at fault, with every form that it may take."""
    problems = error.errors()
    first = problems[0]
    if not first["loc"]:
        return str(first.get("ctx", {}).get("error", first["msg"]))
    key = str(first["loc"][0])
    if first["type"] == "missing":
        return f"{key} is missing. Add {_EXAMPLES.get(key, 'it; there is no default')}."
    if first["type"] == "list_type" and isinstance(block.get(key), list):
        return (
            f"{key} takes a list, and a list always means an axis. "
            f"Write {key} = [{json.dumps(block[key])}]."
        )
    forms = [
        problem["msg"].removeprefix("Input should be ").replace("a valid ", "a ").replace("'", '"')
        for problem in problems
        if problem["loc"][:1] == first["loc"][:1]
    ]
    value = json.dumps(first["input"], default=str, ensure_ascii=False)
    if first["type"] in ("too_short", "string_too_short"):
        return f"{key} = {value} is too short: it needs at least {first['ctx']['min_length']}."
    allowed = " or ".join(dict.fromkeys(forms)).replace("a integer", "an integer")
    return f"{key} = {value} is not allowed. It must be {allowed}."
