"""How kernels, and the steps that they call, are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

from dasksub.compat import numba as compat
from dasksub.compat.numba_cache import guard_cache

# Enough to vectorise sums, while infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_SOURCES = [*sorted(Path(__file__).parent.rglob("*.py")), Path(compat.__file__)]
_SOURCE_HASH = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:8]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile ``function``, cached on disk and without the GIL, so that heartbeats go on."""
    # numba overlooks changes to what a kernel calls in other modules.
    compat.tag_cache_entry(function, _SOURCE_HASH)
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return guard_cache(numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(**options)(function)


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile ``function`` into its callers, with their fast-math flags. It may not allocate.

    Without a Python entry point it compiles sooner, and without counting references to its arrays
    it is cheap enough to call at every step of a solve.
    """
    return register_jitable(error_model="numpy", **compat.without_reference_counts())(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Make ``function`` a part of its caller. Unlike a `subroutine`, it may allocate.

    As a kernel of its own, it would be optimised once more for each level of calls above it.
    """
    return numba.njit(inline="always")(function)
