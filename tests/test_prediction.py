import csv

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression

import dasksub
from dasksub import InputError, prediction
from dasksub.cli import main
from dasksub.pipeline.streaming import Labelled, SampleStream


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def results(tmp_path_factory, client, digits_path):
    sweep = {
        "results": tmp_path_factory.mktemp("prediction") / "results",
        "datasets": [digits_path],
        "features": {"name": "pca", "rank": 12},
        "methods": [{"name": ["nsc", "svm"]}],
    }
    return dasksub.run(sweep, client=client, progress=False)


@pytest.fixture
def new(tmp_path, digit_arrays):
    """The test images as flat rows."""
    metadata = {"file": [f"=scan {row}, é.png" for row in range(200)], "row": np.arange(200) + 7}
    x = digit_arrays[2].reshape(200, 64)
    return dasksub.save_dataset(tmp_path / "new.zarr", x, metadata=metadata)


@pytest.mark.parametrize("method", ["nsc", "svm"])
@pytest.mark.parametrize("on_cluster", [False, True])
def test_it_writes_what_the_sweep_stored(method, on_cluster, results, new, client, tmp_path):
    where = {"client": client} if on_cluster else {}
    file = dasksub.predict(results, new, tmp_path / "p.csv", where={"method": method}, **where)
    found = pd.read_csv(file)
    assert list(found) == ["row", "file", "metadata_row", "prediction", "confidence"]
    assert found.file.tolist() == [f"'=scan {row}, é.png" for row in range(200)]
    assert (found.metadata_row - found.row == 7).all()
    stored = results.filter(method=method).samples("digits").squeeze()
    np.testing.assert_array_equal(found.prediction, stored.prediction)
    np.testing.assert_allclose(found.confidence, stored.confidence, atol=1e-3)


def test_much_work_moves_to_a_cluster_part_way(results, new, client, tmp_path, monkeypatch):
    def predict(name):
        return dasksub.predict(results, new, tmp_path / name, where={"method": "svm"})

    here, used = pd.read_csv(predict("here.csv")), []
    connect = prediction.connect
    monkeypatch.setattr(prediction, "connect", lambda *_: used.append(1) or connect(client))
    monkeypatch.setattr(prediction, "_WORTH_A_CLUSTER", 0)
    monkeypatch.setattr("dasksub.pipeline.streaming._BLOCK_SECONDS", 0)
    pd.testing.assert_frame_equal(pd.read_csv(predict("moved.csv")), here, atol=1e-3)
    assert used


def test_a_tie_is_left_empty_and_known_labels_are_given(results, digit_arrays, tmp_path):
    x = np.stack([digit_arrays[2][0], np.zeros((8, 8))])
    dasksub.save_dataset(tmp_path / "d.zarr", x, ["@a", "b"])
    options = ["--where", "method=nsc", "--out", tmp_path / "p.csv"]
    assert (
        "all classes tie" in invoke("predict", results.folder, tmp_path / "d.zarr", *options).output
    )
    header, first, second = csv.reader((tmp_path / "p.csv").read_text().splitlines())
    assert header == ["row", "label", "prediction", "confidence"]
    assert (first[:3], second) == (["0", "'@a", str(digit_arrays[3][0])], ["1", "b", "", "0"])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.ones((3, 63)), "have 63 values, and the model .*svm.* takes 64 values .8x8"),
        (np.ones((3, 4, 16)), "4x16.*--resize 8x8"),
        (np.full((1, 64), np.nan), "64 missing values"),
    ],
)
def test_samples_that_the_model_cannot_take_are_refused(x, message, results, tmp_path):
    data, out = dasksub.save_dataset(tmp_path / "d.zarr", x), tmp_path / "p.csv"
    with pytest.raises(InputError, match=message):
        dasksub.predict(results, data, out, where={"method": "svm"})
    assert [path.name for path in tmp_path.iterdir()] == ["d.zarr"]


def test_a_tables_columns_are_matched_by_name(run, tmp_path):
    noise = np.random.default_rng(0).random((20, 2))
    table = pd.DataFrame(noise + [[0, 9], [9, 0]] * 10, columns=["a", "b"])
    table["class"], table["site"] = ["x", "y"] * 10, ["p", "p", "q", "r"] * 5
    table.to_csv(tmp_path / "train.csv", index=False)
    table[["b", "site", "a"]].to_csv(tmp_path / "new.csv", index=False)
    options = ["--metadata", "site", "--out", tmp_path / "t.zarr"]
    invoke("data", "import", tmp_path / "train.csv", *options)
    invoke("data", "import", tmp_path / "new.csv", "--no-labels", "--out", tmp_path / "n.zarr")
    sweep = {"results": tmp_path / "r", "datasets": [tmp_path / "t.zarr"]}
    results = run(sweep | {"protocol": {"name": "holdout"}, "methods": {"name": "knn"}})
    found = pd.read_csv(dasksub.predict(results, tmp_path / "n.zarr", tmp_path / "p.csv"))
    assert found.prediction.tolist() == table["class"].tolist()
    with pytest.raises(InputError, match=r"import .*new.csv --no-labels"):
        dasksub.predict(results, tmp_path / "new.csv", tmp_path / "p.csv")


def test_a_new_category_is_none_of_the_known_ones(run, tmp_path):
    size = np.random.default_rng(0).random(20) + [0, 0.5] * 10
    table = pd.DataFrame({"colour": ["red", "blue", "Tan", "red"] * 5, "size": size})
    table.assign(label=["x", "y"] * 10).to_csv(tmp_path / "train.csv", index=False)
    table[:2].assign(colour=["pink", "tan"]).to_csv(tmp_path / "new.csv", index=False)
    invoke("data", "import", tmp_path / "train.csv", "--out", tmp_path / "t.zarr")
    invoke("data", "import", tmp_path / "new.csv", "--no-labels", "--out", tmp_path / "n.zarr")
    sweep = {"results": tmp_path / "r", "datasets": [tmp_path / "t.zarr"]}
    methods = {"name": LogisticRegression}
    results = run(sweep | {"protocol": {"name": "holdout"}, "methods": methods})
    with pytest.warns(UserWarning, match="training data lacks: colour=pink[.]"):
        found = pd.read_csv(dasksub.predict(results, tmp_path / "n.zarr", tmp_path / "p.csv"))
    coded = {"colour=red": 0, "colour=blue": 0, "colour=Tan": [0, 1], "size": size[:2]}
    lead = np.log1p(2 * abs(results.model().decision_function(pd.DataFrame(coded))))
    np.testing.assert_allclose(found.confidence, lead / (1 + lead), atol=1e-5)


@pytest.mark.parametrize("factor", [1 / 16, 16])
def test_samples_on_another_scale_draw_a_warning(factor, results, digit_arrays, tmp_path):
    dasksub.save_dataset(tmp_path / "d.zarr", digit_arrays[2] * float(factor))
    options = ["--where", "method=svm", "--out", tmp_path / "p.csv"]
    first, *_ = invoke("predict", results.folder, tmp_path / "d.zarr", *options).stderr.splitlines()
    assert first.startswith("Warning: ") and f"0 to {16 * factor:g} against 0 to 16" in first


class Fussy:
    def fit(self, x, y):
        self.label = y[0]

    def predict(self, x):
        if (x < 0).any():
            raise ValueError("negative")
        return np.full(len(x), self.label)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_failure_part_way_is_named_and_leaves_the_earlier_file(
    on_cluster, sweep_of, run, client, tmp_path
):
    results, out = run(sweep_of(methods={"name": Fussy})), tmp_path / "p.csv"
    where, x = {"client": client} if on_cluster else {}, np.tile(9 * np.eye(8), (300, 1, 1))
    dasksub.predict(results, dasksub.save_dataset(tmp_path / "a.zarr", x), out, **where)
    before = out.read_text()
    assert before.splitlines()[-1].endswith(",")  # it has no confidence
    x[-1] = -1
    with pytest.raises(InputError, match=r"Fussy cannot label the samples: .*negative"):
        dasksub.predict(results, dasksub.save_dataset(tmp_path / "b.zarr", x), out, **where)
    assert out.read_text() == before


def test_a_stream_gives_each_sample_once_and_reads_no_further_than_it_must():
    rng, read = np.random.default_rng(0), []
    chunks = np.split(np.arange(5000), np.sort(rng.choice(5000, 40, replace=False)))
    stream, taken = SampleStream((read.extend(one) or one for one in chunks), 5000, 1), []
    while stream.left:
        taken += (block := stream.take(rng.integers(1, 9))).tolist()
        stream.note(Labelled(block, None, rng.uniform(0.5, 4)))
        assert len(read) - len(taken) < max(map(len, chunks))
    assert taken == list(range(5000))
