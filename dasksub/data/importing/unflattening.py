"""Making images of flat samples, as ``--shape`` and ``--order`` say."""

import math
from dataclasses import replace
from typing import Literal

from dasksub.data.block import SampleBlock
from dasksub.data.importing.job import ImportJob
from dasksub.errors import InputError
from dasksub.phrases import shape_text

_NUMPY_ORDER: dict[str, Literal["C", "F"]] = {"rows": "C", "columns": "F"}
_OTHER_ORDER = {"rows": "columns", "columns": "rows"}


def has_leading_channels(shape: tuple[int, ...]) -> bool:
    """Whether a sample of this shape is one or three planes, and not a very short image."""
    return len(shape) == 3 and shape[0] in (1, 3) and shape[2] > 4


def unflattened(
    block: SampleBlock, shape: tuple[int, ...], stored: str, job: ImportJob
) -> SampleBlock:
    """The block's samples in ``shape``. ``stored`` is the order in which the format keeps arrays.

    Samples that are images already are filled again, so the other order transposes them.
    """
    x, n_samples, planes = block.x, len(block.x), has_leading_channels(shape)
    if math.prod(shape) != x[0].size:
        raise InputError(
            f"{block.source} has {x[0].size:,} features, but --shape {shape_text(shape)} "
            f"needs {math.prod(shape):,}. Correct the shape, or import without it to see what "
            "is dropped or encoded."
        )
    is_flat, final = x.ndim == 2, (*shape[1:], shape[0]) if planes else shape
    order = job.options.order or ("rows" if planes and is_flat else stored)
    job.note(f"Samples are filled {order[:-1]} by {order[:-1]}.")
    job.assume(f"If they lie on their side, use --order {_OTHER_ORDER[order]}.")
    if x.shape[3:] == final[2:]:  # grey, or with the channels in place
        x = x.reshape(n_samples, -1, *final[2:], order=_NUMPY_ORDER[stored])
    else:
        x = x.reshape(n_samples, -1, order=_NUMPY_ORDER[stored])
        if planes:
            x = x.reshape(n_samples, shape[0], -1).swapaxes(1, 2)
        elif shape[2:] == (3,):
            job.assume(
                "If each sample is three planes, row by row, as in CIFAR, use "
                f"--shape 3x{shape_text(shape[:2])} without --order."
            )
    return replace(block, x=x.reshape(n_samples, *final, order=_NUMPY_ORDER[order]))


def assume_upright(block: SampleBlock, stored: str, job: ImportJob) -> None:
    """Say how to transpose the images of an array, whose file does not tell which way is up."""
    if block.x.ndim in (3, 4):
        height, width, *channels = block.x.shape[1:]
        shape = shape_text((width, height, *channels))
        job.assume(
            "If they lie on their side, as EMNIST's do, add "
            f"--shape {shape} --order {_OTHER_ORDER[stored]}."
        )
