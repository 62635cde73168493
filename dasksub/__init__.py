"""Distributed batch evaluation of robust subspace methods.

The public names are listed in ``__init__.pyi``. Each is imported on first use, since the stack
takes seconds to load and ``dasksub --help`` must not wait for it.
"""

import ast
from importlib import import_module
from pathlib import Path

__version__ = "0.1.0"

_MODULE_OF = {
    alias.name: statement.module
    for statement in ast.parse(Path(__file__).with_name("__init__.pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'dasksub' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULE_OF})
