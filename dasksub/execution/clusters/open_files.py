"""The limit on open files, which a scheduler with many workers soon meets."""

import sys
from contextlib import suppress

_MOST = 10_240 if sys.platform == "darwin" else 65_536  # macOS refuses more than its OPEN_MAX
_FOR_EACH_WORKER, _BESIDES = 14, 40  # in the process that holds a local cluster


def raise_limit() -> int:
    """Raise the soft limit of this process and its future children, and return it."""
    if sys.platform == "win32":
        return _MOST
    import resource

    def limits() -> list[int]:
        both = resource.getrlimit(resource.RLIMIT_NOFILE)
        return [_MOST if one == resource.RLIM_INFINITY else min(one, _MOST) for one in both]

    soft, hard = limits()
    if soft < hard:
        with suppress(OSError, ValueError):
            ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, ceiling))
    return limits()[0]


def most_local_workers() -> int:
    return max(1, (raise_limit() - _BESIDES) // _FOR_EACH_WORKER)
