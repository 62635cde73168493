import gzip

import numpy as np
import pytest

from dasksub import open_dataset
from dasksub.data import catalogue

AT_HAND = [name for name in catalogue.NAMES if name == "mnist" or "mnist" not in name]


@pytest.mark.parametrize("name", AT_HAND)
def test_every_set_has_its_published_counts(name, real_data):
    dataset, entry = open_dataset(catalogue.fetch(name, real_data)), catalogue.ENTRIES[name]
    found = (dataset.n_samples, dataset.sample_shape, len(dataset.classes), dataset.n_missing)
    assert found == (entry.n_samples, entry.shape, entry.n_classes, 0)
    assert dataset.credit == entry.credit


def test_yale_b_has_the_standard_subsets(real_data, load):
    catalogue.fetch("yaleb", real_data)
    got = load("yaleb", "--resize", "96x84").dataset
    lights = got.metadata()
    assert got.sample_shape == (96, 84)
    assert (len(lights.query("angle <= 25")), len(lights.query("25 < angle <= 52"))) == (719, 455)
    assert lights.subset.value_counts().sort_index().tolist() == [263, 456, 455, 526, 714]


def test_mnist_in_two_formats(real_data, load):
    got = load(real_data / "mnist")
    packed = (real_data / "mnist/t10k-images-idx3-ubyte.gz").read_bytes()
    assert got.dataset.read(np.arange(60_000, 70_000)).tobytes() == gzip.decompress(packed)[16:]
    assert got.dataset.counts[2].tolist() == [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]
    x, y = got.dataset.read(np.arange(100)), got.y[:100]
    table = load(real_data / "other-formats/mnist_train_100.csv", "--shape", "28x28")
    np.testing.assert_array_equal(table.x, x)
    assert table.y == y


def test_orl_from_matlab_is_upright(real_data, load):
    got = load(real_data / "other-formats/ORL_32x32.mat", "--shape", "32x32")
    mean = got.x.mean(axis=0)
    assert np.abs(mean - mean[:, ::-1]).mean() < np.abs(mean - mean[::-1]).mean() / 2


@pytest.mark.parametrize(
    ("path", "features", "label"),
    [
        ("uci/glass/glass.data", slice(1, 10), 10),
        ("uci/wine/wine.data", slice(1, 14), 0),
        ("uci/haberman/haberman.data", slice(0, 3), 3),
        ("uci/page-blocks/page-blocks.data", slice(0, 10), 10),
        ("uci/satellite/sat.trn", slice(0, 36), 36),
    ],
)
def test_plain_tables_need_no_flag(path, features, label, real_data, load):
    expected = np.loadtxt((real_data / path).read_text().replace(",", " ").splitlines())
    got = load(real_data / path)
    np.testing.assert_array_equal(got.x, expected[:, features])
    assert got.y == expected[:, label].tolist()


def test_other_real_files(real_data, load, refuse):
    assert load(real_data / "other-formats/credit-g.arff").dataset.counts[0].tolist() == [300, 700]
    assert load(real_data / "other-formats/glass.arff").x.shape == (214, 9)
    assert load(real_data / "uci/page-blocks/page-blocks.data.Z").x.shape == (5473, 10)
    assert "--label 9" in refuse(real_data / "uci/abalone/abalone.data")
    assert "Ambient.pgm is 480x640" in refuse(real_data / "yaleb")
