"""What the kernels need of numba beyond its stable interface."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite.ir import FunctionType
from numba.extending import intrinsic


def tag_cache_entry(function: Callable[..., Any], tag: str) -> None:
    """Cache ``function`` apart for each ``tag``. numba names its files by ``__qualname__``."""
    function.__qualname__ += f"_{tag}"


def without_reference_counts() -> dict[str, bool]:
    """The compiler option that stops counting references to arrays, if numba still has it.

    Without it, subroutines give the same results more slowly.
    """
    with suppress(ImportError):
        from numba.core.cpu import CPUTargetOptions

        if hasattr(CPUTargetOptions, "_nrt"):
            return {"_nrt": False}
    return {}


def _larger(_context: Any, left: Any, right: Any) -> Any:
    """``max`` of two floats, in the one form whose running value the compiler will vectorise."""

    def generate(_context: Any, builder: Any, _signature: Any, pair: Any) -> Any:
        real = pair[0].type
        maxnum = builder.module.declare_intrinsic(
            "llvm.maxnum", [real], FunctionType(real, [real, real])
        )
        return builder.call(maxnum, pair, fastmath=("nnan", "nsz"))

    return left(left, left), generate


larger: Any = intrinsic(_larger)
