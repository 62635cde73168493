"""Stopping a change to a store at every point where it touches the disk."""

import itertools
import os
import shutil
from pathlib import Path

import pytest


class Killed(BaseException):
    pass


def killed_at_each_write(change, original, folder):
    """Yield after each stop of ``change``, which works on a fresh copy of ``original``.

    The store has no handler that tidies up, so this leaves what a kill would.
    """
    for point in itertools.count():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(original, folder)
        with pytest.MonkeyPatch.context() as patch:
            calls = itertools.count()
            for owner, name in (os, "fsync"), (Path, "replace"), (Path, "unlink"):
                patch.setattr(owner, name, _stopping(getattr(owner, name), calls, point))
            try:
                change()
            except Killed:
                pass
            else:
                assert point > 3
                return
        yield


def _stopping(call, calls, point):
    def stopping(*arguments, **options):
        if next(calls) == point:
            raise Killed
        return call(*arguments, **options)

    return stopping
