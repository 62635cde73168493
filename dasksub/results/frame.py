"""A row for each evaluation, from the store's records alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dasksub.arrays import Array
from dasksub.results.parameter_values import column, scalar
from dasksub.store.manifest import Config, Manifest
from dasksub.store.reader import StoreReader
from dasksub.store.settings import STAGES, stage_of
from dasksub.sweep.split_checks import split_name
from dasksub.tuning.edges import edge_column
from dasksub.tuning.states import EvaluationState

# The columns, variables and dimensions that the views add to a sweep's settings.
OWN_NAMES = {
    *("dataset", "config", "repeat", "key", "fingerprint", "recreation", "status", "reason"),
    *("accuracy", "validation_accuracy", "nmi", "reconstruction_error", "recall", "top", "top_k"),
    *("n_train", "n_validation", "n_test", "n_done", "n_unconverged", "n_undecided"),
    *(
        "n_candidates",
        "fold_choices",
        "tuned",
        "value",
        "seconds",
        "seconds_per_sample",
        "sklearn_version",
    ),
    *("sample", "class", "row", "label", "prediction", "residuals", "score", "confidence"),
    *("done", "converged", "undecided", "gap", "iterations", "impostor", "n_impostors"),
    *("balanced_accuracy", "macro_f1", "auc", "rejection_auc", "no_scores", "at_edge"),
    *("validation_balanced_accuracy", "validation_macro_f1", "validation_auc"),
}


def without_clashes(config: Config) -> Config:
    """The config, with ``method_`` before each parameter that has one of the views' own names."""
    if OWN_NAMES.isdisjoint(config.parameters):
        return config
    renamed = {name: f"method_{name}" if name in OWN_NAMES else name for name in config.columns}
    columns = {renamed[name]: value for name, value in config.columns.items()}
    return replace(config, columns=columns, parameters=[renamed[n] for n in config.parameters])


def setting_columns(configs: Sequence[Config]) -> dict[str, Array]:
    """Each name and parameter, over the configs, stage by stage."""
    stages: dict[str, int] = {}
    for config in {tuple(config.columns): config for config in configs}.values():
        stages |= {name: STAGES.index(stage_of(name, config)) for name in config.columns}
    return _columns([config.columns for config in configs], sorted(stages, key=stages.__getitem__))


def build_frame(
    manifest: Manifest,
    store: StoreReader,
    states: list[EvaluationState],
    settings: dict[str, Array],
) -> pd.DataFrame:
    """The frame of `Results.to_frame`. ``settings`` come from `setting_columns`."""
    entries = pd.DataFrame(manifest.entries)
    datasets = pd.DataFrame(map(vars, manifest.datasets)).iloc[entries["dataset"]]
    test = pd.DataFrame([state.test for state in states])
    validation = pd.DataFrame([state.validation for state in states])
    status = pd.Series([state.status for state in states])
    complete = status == "complete"
    n_known = test["done"] - test["impostors"]

    recorded = [{} if entry.skipped else store.columns(entry.key) for entry in manifest.entries]
    optional = _columns(recorded, list(dict.fromkeys(name for own in recorded for name in own)))
    if "nmi" in optional:
        optional["nmi"] = np.where(complete, optional["nmi"], np.nan)
    if (at_edge := edge_column(states)) is not None:
        optional["at_edge"] = np.array(at_edge, object)
    if test["impostors"].any():
        optional["n_impostors"] = test["impostors"].to_numpy()
    if test["reconstructed"].any():
        error = test["reconstruction_error"] / test["reconstructed"]
        optional["reconstruction_error"] = error.where(complete).to_numpy()

    return pd.DataFrame(
        {"dataset": datasets["name"].to_numpy()}
        | {name: values[entries["config"]] for name, values in settings.items()}
        | {
            "repeat": entries["repeat"],
            "status": status,
            "accuracy": (test["correct"] / n_known).where(complete),
            "validation_accuracy": (validation["correct"] / validation["done"]).where(
                validation["done"] == entries["n_validation"]
            ),
            "n_train": [_rows_of_one_fit(manifest, state) for state in states],
            "n_validation": entries["n_validation"],
            "n_test": entries["n_test"] - test["impostors"],
            "n_done": n_known,
            "n_unconverged": test["unconverged"],
            "n_undecided": test["undecided"],
            "seconds_per_sample": test["seconds"] / test["done"],
        }
        | optional
        | {
            "recreation": datasets["recreation"].to_numpy(),
            "reason": [state.reason for state in states],
            "config": entries["config"],
            "key": entries["key"],
        }
    )


def _rows_of_one_fit(manifest: Manifest, state: EvaluationState) -> int:
    """How many rows the largest fit trains on. A manifest counts those of all folds together."""
    entry, columns = state.entry, state.config.columns
    if entry.n_train and not columns.keys().isdisjoint(["protocol_groups", "protocol_impostors"]):
        return int(
            manifest.splits.get(split_name(manifest, entry), {}).get("fit_rows", entry.n_train)
        )
    if columns["protocol"] == "leave_one_out":
        return max(entry.n_train - 1, 0)
    if columns["protocol"] != "kfold":
        return entry.n_train
    # Validation and test rows are each dealt out to the folds.
    is_capped = entry.n_validation == columns.get("protocol_max_validation")
    part, folds = entry.n_test if is_capped else entry.n_validation, int(columns["protocol_folds"])
    return entry.n_train - part // folds - (entry.n_train - part) // folds


def _columns(rows: Sequence[Mapping[str, Any]], names: list[str]) -> dict[str, Array]:
    columns = {}
    for name in names:
        values = [row.get(name, math.nan) for row in rows]
        if not set(map(type, values)) <= {str, int, float, bool}:
            values = list(map(scalar, values))
        columns[name] = column(values)
    return columns
