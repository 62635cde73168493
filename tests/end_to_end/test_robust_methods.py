import numpy as np
import pytest

import dasksub
from tests.planted import smooth_images

NAMES = ["rrc", "cesr", "nmr", "mixture_nsc"]


@pytest.fixture
def images(tmp_path):
    x, y, *_ = smooth_images(classes=8, per_class=10)
    dasksub.save_dataset(tmp_path / "images.zarr", x, y)
    return tmp_path / "images.zarr"


def test_a_sweep_rejects_impostors_and_hands_back_the_models(images, sweep_of, run):
    protocol = {"name": "holdout", "impostors": 0.5}
    results = run(sweep_of(datasets=[images], protocol=protocol, methods=[{"name": NAMES}]))
    frame, samples = results.to_frame(), results.samples("images").compute()
    assert frame.method.tolist() == NAMES
    assert (frame.accuracy == 1).all()
    assert (results.metrics("images").rejection_auc > 0.9).all()
    x = dasksub.open_dataset(images).read(np.arange(80))[samples.row.values.ravel()]
    for config, name in enumerate(NAMES):
        stored = samples.prediction.isel(config=config, repeat=0)
        np.testing.assert_array_equal(results.model(method=name).predict(x), stored)
