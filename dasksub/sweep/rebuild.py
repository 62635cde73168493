"""A config's stages, as a manifest keeps them and built again from there.

A store holds no pickles, so that reading someone's figures runs none of their code. Building a
user's stage does: it is imported by its name, or found among the objects given to this process.
"""

import sys
from pathlib import Path
from typing import Any

from dasksub.errors import InputError
from dasksub.phrases import printable
from dasksub.stages.base import Stage
from dasksub.stages.corruptions import Corruption
from dasksub.stages.features import Step
from dasksub.stages.methods import Method
from dasksub.stages.protocols import Protocol
from dasksub.stages.user_code.loading import is_import_path
from dasksub.stages.user_stage import UserStage
from dasksub.store.manifest import Config, Manifest
from dasksub.sweep.blocks import Blocks

IDENTITY = ":identity"  # of a user's stage, beside its parameters

_GIVEN: dict[str, Stage] = {}  # by identity, the stages that hold an object from this process


def written_form(stage: Stage) -> dict[str, Any]:
    """The stage as a sweep file would give it. One that no file could give is remembered here."""
    written = {"name": stage.title} | {
        key: value for key, value in stage.parameters.items() if key in stage.shown
    }
    if not isinstance(stage, UserStage):
        return written
    if not all(code.is_named for code in stage.codes):
        _GIVEN[stage.identity] = stage
    return written | {IDENTITY: stage.identity}


def stages_of(
    manifest: Manifest, config: Config, results: Path
) -> tuple[Protocol, tuple[Corruption, ...], tuple[Step, ...], Method]:
    """The config's stages. Users' code is imported, and refused if it is not what was scored."""
    return (*data_stages_of(manifest, config, results), method_of(manifest, config, results))


def data_stages_of(
    manifest: Manifest, config: Config, results: Path
) -> tuple[Protocol, tuple[Corruption, ...], tuple[Step, ...]]:
    """Those before the method, which need none of its code."""
    folder, stages = _folder(manifest, results), config.stages
    return (
        _stage("protocol", stages["protocol"], folder),
        tuple(_stage("corruption", one, folder) for one in stages["corruptions"]),
        tuple(_stage("feature step", one, folder) for one in stages["features"]),
    )


def method_of(manifest: Manifest, config: Config, results: Path) -> Method:
    return _stage("method", config.stages["method"], _folder(manifest, results))


def _folder(manifest: Manifest, results: Path) -> Path:
    """Where the sweep ran from; or, if that is gone, here."""
    folder = manifest.origin and (results / manifest.origin.folder).resolve()
    return folder if folder and folder.is_dir() else Path.cwd()


def _stage(kind: str, written: dict[str, Any], folder: Path) -> Any:
    name, identity = written["name"], written.get(IDENTITY)
    if identity in _GIVEN:
        return _GIVEN[identity]
    # Each value is an axis of one.
    block = {key: [value] for key, value in written.items() if key not in ("name", IDENTITY)}
    if not identity and not is_import_path(name):
        return Blocks(folder).settings(kind, block | {"name": name})[0]
    found = name if is_import_path(name) else getattr(sys.modules["__main__"], name, None)
    cause = "its code has changed since"
    for place in dict.fromkeys([folder, Path.cwd()]) if found is not None else ():
        try:
            stage = Blocks(place).settings(kind, block | {"name": found})[0]
        except ValueError as error:
            cause = str(error).rstrip(".") if place == folder else cause
        else:
            if identity in (None, stage.identity):
                return stage
    if is_import_path(name) and not name.startswith("__main__"):
        raise InputError(
            f"The {kind} {printable(name)} cannot be built as it was scored: {printable(cause)}. "
            "Put that code back, or run the sweep again."
        )
    raise InputError(
        f"The {kind} {printable(name)} was an object in a notebook or script, and results hold no "
        "code. There, define it as it was and run the sweep again, which computes nothing; then "
        "results.model() gives a model that joblib can save. For the command line, put it in a "
        'file and name it as "module:name".'
    )
