"""Names of classes and files: their natural order, and the suffixes of images."""

import re
from collections.abc import Iterable
from typing import Any

IMAGE_SUFFIXES = {
    *(".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".pnm", ".ppm"),
}


def natural_key(name: object) -> tuple[list[Any], str]:
    """Sort key that puts ``s2`` before ``s10``."""
    pieces = re.split(r"([0-9]{1,99})", str(name))
    return [int(p) if i % 2 else p.casefold() for i, p in enumerate(pieces)], str(name)


def natural_order(labels: Iterable[Any]) -> list[Any]:
    """Integers by value, text by ``natural_key``."""
    labels = list(labels)
    return sorted(labels, key=None if all(isinstance(v, int) for v in labels) else natural_key)
