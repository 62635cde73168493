"""Loading what nearly every fit needs, ahead of the first."""

from importlib import import_module

_MODULES = (
    "dasksub.estimators.nearest_subspace",
    "dasksub.estimators.representation",
    "dasksub.estimators.support_vectors",
    "sklearn.neighbors",
)


def warm_up() -> None:
    for name in _MODULES:
        import_module(name)
    import_module("numba").njit(lambda: 0)()  # its first call sets up the compiler and its tables
