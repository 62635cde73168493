"""Timing and printing for the benchmarks, which run us and a peer in one process on one thread."""

import argparse
import os
import time
from collections.abc import Callable, Iterable
from importlib import import_module
from types import ModuleType
from typing import TypeVar
from unittest.mock import patch

import scipy.linalg  # noqa: F401  # loads both BLAS libraries, so that they can be limited
from threadpoolctl import threadpool_info, threadpool_limits

Result = TypeVar("Result")


def timed(job: Callable[[], Result], repeats: int = 3) -> tuple[float, Result]:
    """The least CPU seconds that ``job`` takes on one thread, and its result."""
    seconds = []
    time.sleep(0.3)  # after a product, idle BLAS threads spin for a while, which would be counted
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            result = job()
            seconds.append(time.process_time() - start)
    return min(seconds), result


def blas_kernel() -> str:
    """The processor family that numpy's BLAS has chosen its kernels for."""
    return next(pool["architecture"] for pool in threadpool_info() if pool["user_api"] == "blas")


def import_spams() -> ModuleType:
    """SPAMS on numpy's kernels: its own old OpenBLAS takes a new processor for a very old one."""
    with patch.dict(os.environ, OPENBLAS_CORETYPE=blas_kernel()):
        return import_module("spams")


def chosen(description: str | None, cases: Iterable[str]) -> list[str]:
    """The cases named on the command line, or all of them."""
    known = list(cases)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(known))
    names = parser.parse_args().cases
    if unknown := set(names) - set(known):
        parser.error(f"unknown case {min(unknown)}; choose from {', '.join(known)}")
    return names or known


def print_header(*columns: str) -> None:
    """Start a Markdown table."""
    print(f"One thread, BLAS kernels for {blas_kernel()}.\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells: object) -> None:
    """Print a row as soon as it is measured, with floats to three figures."""
    texts = [
        f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in cells
    ]
    print("| " + " | ".join(texts) + " |", flush=True)
