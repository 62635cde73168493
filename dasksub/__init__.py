"""Distributed batch evaluation of robust subspace methods."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use: the stack takes seconds to load, and `dasksub --help` must not wait.
_EXPORTS = {
    "api": ["run", "plan"],
    "errors": ["InputError"],
    "data.dataset": ["open_dataset"],
    "data.writer": ["save_dataset"],
    "results.views": ["Results", "open_results"],
    "estimators.nearest_subspace": ["NSC", "RobustNSC"],
    "estimators.representation": ["SRC", "RobustSRC", "CRC"],
    "estimators.decompositions": [
        "PCA2D",
        "L1PCA2D",
        "FPCA2D",
        "SVD2D",
        "R1SVD2D",
        "NuclearNPP2D",
        "SparseNPP2D",
        "GKRSL",
    ],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'dasksub' has no attribute {name!r}")
    return getattr(import_module(f"dasksub.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOME})
