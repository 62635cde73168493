"""The feature steps as transformers. tests/stages/test_features.py checks their numbers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import dasksub
from dasksub.stages.registry import FEATURES

IMAGES = np.random.default_rng(0).integers(0, 256, (30, 8, 6), np.uint8)


@pytest.mark.parametrize(
    "transformer",
    [
        dasksub.Impute(),
        dasksub.Standardise(),
        dasksub.MinMax(),
        dasksub.Constant(),
        dasksub.UnitLength(),
        dasksub.PCA(1),
        dasksub.RandomProjection(2),
    ],
    ids=repr,
)
def test_scikit_learn_accepts_it(transformer):
    check_estimator(transformer, on_skip=None)


@pytest.mark.parametrize(
    "name", [n for n, step in FEATURES.items() if hasattr(step, "transformer")]
)
def test_a_fresh_transformer_does_what_the_step_does(name):
    step = FEATURES[name](**{key: 3 for key, v in FEATURES[name].defaults().items() if v is ...})
    floats = IMAGES.astype(np.float32)
    state = step.fit(floats[:20], np.random.default_rng(0))
    found = clone(step.to_sklearn(state)).fit(IMAGES[:20]).transform(IMAGES[20:])
    np.testing.assert_array_equal(
        found, step.apply(state, floats[20:], training=False), strict=True
    )


def test_bad_input_is_named():
    with pytest.raises(dasksub.InputError, match="6x8, but Downsample was fitted on 8x6"):
        dasksub.Downsample(2).fit(IMAGES).transform(IMAGES.reshape(30, 6, 8))
    with pytest.raises(dasksub.InputError, match="needs a stack of images"):
        dasksub.Downsample(2).fit(IMAGES[0])
    with pytest.raises(dasksub.InputError, match="rank = 31"):
        dasksub.PCA(31).fit(IMAGES)
    with pytest.raises(dasksub.InputError, match=r"48 values \(6x8\), and the model takes"):
        dasksub.Reshape((8, 6)).transform(IMAGES.reshape(30, 6, 8))


def test_reshape_takes_a_frames_columns_by_name():
    frame = pd.DataFrame({"id": ["x"], "b": [2], "a": [1]})
    assert dasksub.Reshape((2,), columns=["a", "b"]).transform(frame).tolist() == [[1, 2]]
    with pytest.raises(dasksub.InputError, match="lack: c"):
        dasksub.Reshape((2,), columns=["a", "c"]).transform(frame)
