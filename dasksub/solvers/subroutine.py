"""How a step that only kernels call is compiled."""

from collections.abc import Callable
from typing import Any

from numba.extending import register_jitable


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile ``function`` into its callers, with their fast-math flags. It may not allocate.

    Without a Python entry point it compiles sooner, and without counting references to its arrays
    it is cheap enough to call at every step of a solve.
    """
    return register_jitable(_nrt=False, error_model="numpy")(function)
