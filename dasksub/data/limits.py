"""The largest data that we take. Each limit is far above real use and is checked early."""

import math

from dasksub.errors import InputError

MAX_SAMPLES = 100_000_000
MAX_FEATURES = 2**24  # values in one sample: a 4096 x 4096 image
MAX_CELLS = 10**11  # samples x features
MAX_CLASSES = 100_000
MAX_COLUMNS = 1_000_000  # of a table, before and after one-hot coding
MAX_CATEGORIES = 1_000  # in one column
MAX_METADATA = 1_000  # columns
MAX_TEST_SETS = 10_000
MAX_LINE = 2**25  # characters


def check_size(source: object, n_samples: int, sample_shape: tuple[int, ...]) -> None:
    """Refuse data beyond the limits."""
    n_features = math.prod(sample_shape)
    for size, limit, unit in [
        (n_features, MAX_FEATURES, "values in each sample"),
        (n_samples, MAX_SAMPLES, "samples"),
        (n_samples * n_features, MAX_CELLS, "values in all"),
    ]:
        if size > limit:
            raise InputError(
                f"{source} has {size:,} {unit}, and the limit is {limit:,}. Use a smaller part."
            )


def check_columns(source: object, n_columns: int) -> None:
    """Refuse a table beyond the limit."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Select fewer features, or save the data as .npz."
        )
