import numpy as np
import pytest

from dasksub import save_dataset
from dasksub.data.row_survey import survey_rows

X = np.random.default_rng(0).integers(2, size=(20, 30)).astype(float)
Y = np.arange(20) % 2


@pytest.mark.parametrize(
    ("train", "test", "is_far"),
    [
        (X, X / 2 + 0.5, False),  # brightened
        (X, X / 4 + 0.3, False),  # in fog
        (X, X * 255, True),
        (X, X * 2 - 1, True),
        (X * 2 - 1, X, True),
        (X * 255, X, True),
    ],
)
def test_a_named_test_set_may_be_narrower_but_not_on_another_scale(train, test, is_far):
    dataset = save_dataset("a.zarr", train, Y, test={"other": (test, Y)})
    assert bool(survey_rows(dataset).far_test_sets) == is_far
