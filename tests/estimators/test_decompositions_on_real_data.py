import numpy as np
import pytest
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier

from dasksub import GKRSL, R1SVD2D, SVD2D
from scripts.benchmarks.workloads import mnist


def error_ratio(model, clean, images):
    return model.reconstruction_error(images).sum() / clean.reconstruction_error(images).sum()


def test_noise_images_among_the_orl_faces(real_data):
    paths = [real_data / f"orl/s{s}/{i}.pgm" for s in range(1, 11) for i in range(1, 11)]
    faces = np.array([Image.open(path) for path in paths])
    noise = np.random.default_rng(0).integers(0, 256, (30, 112, 92), np.uint8)
    mixed, clean = np.concatenate([faces, noise]), SVD2D(30).fit(faces)
    robust = GKRSL(30).fit(mixed)
    assert error_ratio(robust, clean, faces) < 1.01
    assert error_ratio(R1SVD2D(30).fit(mixed), clean, faces) == pytest.approx(1.11, abs=0.02)
    assert error_ratio(SVD2D(30).fit(mixed), clean, faces) == pytest.approx(1.36, abs=0.03)
    assert robust.weights_[100:].sum() < 1e-3


@pytest.mark.usefixtures("real_data")
def test_scaled_digits_hurt_accuracy_only_under_the_slides_centring():
    split = mnist(4000, 1000)
    train, test = split.train.reshape(-1, 28, 28).copy(), split.test.reshape(-1, 28, 28)
    clean = SVD2D(15).fit(train)
    train[::20] *= 10
    plain, robust = SVD2D(15).fit(train), GKRSL(15).fit(train)
    assert error_ratio(robust, clean, test) < 1.003 < 1.01 < error_ratio(plain, clean, test)

    def accuracy(model, centre):
        gallery = model.project(train, True).reshape(len(train), -1)
        probes = model.project(test, centre).reshape(len(test), -1)
        nearest = KNeighborsClassifier(1).fit(gallery, split.train_labels)
        return nearest.score(probes, split.test_labels)

    assert accuracy(plain, True) == pytest.approx(accuracy(robust, True), abs=0.01)
    assert accuracy(plain, False) + 0.1 < accuracy(robust, False) < accuracy(robust, True)


@pytest.mark.usefixtures("real_data")
@pytest.mark.filterwarnings("ignore:GKRSL")
@pytest.mark.parametrize(("lam", "p"), [(8, 2), (1, 8), (8, 8)])
def test_descent_on_digits_where_undamped_steps_climb(lam, p):
    digits = mnist(1000, 1).train
    digits = (digits / np.linalg.norm(digits, axis=1, keepdims=True)).reshape(-1, 28, 28)
    digits[::20] *= 50
    objective = GKRSL(15, lam=lam, p=p, max_iter=20).fit(digits).objective_
    assert len(objective) > 10
    assert np.all(np.diff(objective) <= 0)
