import json
import shutil

import numpy as np
import pandas as pd
import pytest

import dasksub
from dasksub import InputError
from dasksub.store.blocks import Counts, ResultBlock, decode, scores
from dasksub.store.reader import Failure, StoreReader, read_samples
from dasksub.store.writer import writing

COLUMNS = [("position", "i8"), ("row", "i8"), ("label", "i4"), ("prediction", "i4")]


def block(positions):
    """Even positions are classified correctly."""
    samples = np.ones(len(positions), [*COLUMNS, ("converged", "?")])
    samples["position"] = samples["row"] = positions
    samples["prediction"] += samples["position"] % 2
    return ResultBlock.of("key", "test", samples, {}, 1.0)


@pytest.fixture
def folder(tmp_path):
    with writing(tmp_path) as writer:
        writer.add([block([0, 5, 2]), block([1, 3, 4])])
        writer.add([block([6, 7, 8, 9])])
    return tmp_path


def test_counts_and_samples_follow_the_prefix_asked_for(folder):
    store = StoreReader(folder)
    assert store.counts("key", "test", 10)[:2] == (10, 5)
    assert store.counts("key", "test", 3)[:2] == (3, 2)
    assert store.samples("key", "test", 4)["row"].tolist() == [0, 1, 2, 3]
    assert store.missing("key", "test", 12).tolist() == [10, 11]


@pytest.mark.parametrize("name", ["*.data", "*.log"])
def test_a_file_cut_at_any_byte_loses_only_whole_blocks(folder, name):
    (file,) = (folder / "blocks").glob(name)
    whole, seen = file.read_bytes(), set()
    for length in range(len(whole) + 1):
        file.write_bytes(whole[:length])
        store = StoreReader(folder)
        done = store.counts("key", "test", 10).done
        assert done == len(store.samples("key", "test", 10))
        assert store.missing("key", "test", 10).size == 10 - done
        seen.add(done)
    assert seen == {0, 3, 6, 10}


def test_an_altered_record_is_not_done_and_altered_data_is_named(folder):
    (log,), (data,) = folder.glob("blocks/*.log"), folder.glob("blocks/*.data")
    log.write_bytes(log.read_bytes().replace(b"[3,2,", b"[3,3,"))
    assert StoreReader(folder).missing("key", "test", 10).tolist() == [0, 2, 5]
    data.write_bytes(data.read_bytes()[:-1] + b"\x07")
    with pytest.raises(InputError, match=f"{data.name} is damaged"):
        StoreReader(folder).samples("key", "test", 10)


def test_a_restored_file_does_not_count_twice(folder):
    with writing(folder) as writer:
        writer.add([block([1, 2])])
    assert StoreReader(folder).counts("key", "test", 12)[:2] == (10, 5)


def test_a_failure_stands_until_a_later_run_makes_progress(folder):
    with writing(folder) as writer:
        writer.fail("key", Failure("boom", "trace"))
        writer.add([block([10])])
    assert StoreReader(folder).failures == {"key": ("boom", "trace")}
    with writing(folder) as writer:
        writer.add([block([11])])
    assert not StoreReader(folder).failures


def test_a_second_writer_is_refused_while_a_reader_is_not(folder):
    with writing(folder):
        with pytest.raises(InputError, match="Another run"), writing(folder):
            pass
        assert StoreReader(folder).counts("key", "test", 10).done == 10


def test_a_newer_format_is_refused_by_name(folder):
    (folder / "store.json").write_text(json.dumps({"dasksub_results": 99}))
    with pytest.raises(InputError, match="format 99"), writing(folder):
        pass


def test_one_folder_copied_over_another_loses_nothing(sweep_of, run, work_of, tmp_path):
    first = sweep_of(results=tmp_path / "first", methods=[{"name": "knn"}])
    second = sweep_of(results=tmp_path / "second")
    expected = [run(sweep).to_frame().accuracy.item() for sweep in (second, first)]
    shutil.copytree(tmp_path / "second", tmp_path / "first", dirs_exist_ok=True)
    merged = dasksub.open_results(tmp_path / "first", all=True).to_frame()
    assert merged.set_index("method").accuracy[["nsc", "knn"]].tolist() == expected
    assert work_of(first | {"methods": [{"name": ["nsc", "knn"]}]}) == (0, 400)


def with_field(samples, name, values):
    values = np.asarray(values)
    wider = np.empty(len(samples), [*samples.dtype.descr, (name, values.dtype, values.shape[1:])])
    wider[list(samples.dtype.names)], wider[name] = samples, values
    return wider


def test_a_field_that_only_some_blocks_have_is_never_made_up(folder):
    newer = with_field(decode(block([10, 11]).data), "score", [[1.0, 2.0], [4.0, 3.0]])
    with writing(folder) as writer:
        writer.add([ResultBlock.of("key", "test", newer, {}, 1.0)])
    store = StoreReader(folder)
    assert store.samples("key", "test", 12)["prediction"].tolist() == [1, 2] * 6
    assert scores(store.samples("key", "test", 12)) is None
    some = scores(read_samples(folder, store.records("key", "test", 12), 12, partial=True))
    np.testing.assert_array_equal(some, [[np.nan] * 2] * 10 + [[1, 2], [4, 3]])
    assert store.samples("key", "test", 12, ["label"]).dtype.names == ("position", "row", "label")


def test_impostors_are_done_but_in_no_other_count():
    samples = with_field(decode(block(range(6)).data), "impostor", [True] * 3 + [False] * 3)
    counts = Counts.of(samples, 1.0)
    assert (counts.done, counts.impostors, counts.correct) == (6, 3, 1)
    assert counts.accuracy == 1 / 3


def test_metadata_is_kept_once_and_outlives_its_dataset(sweep_of, tmp_path):
    metadata = {"who": ["a", None, "=b", "a"], "angle": [1, 2, 3, 4]}
    path = tmp_path / "d.zarr"
    dataset = dasksub.save_dataset(path, np.eye(4), [0, 1, 0, 1], metadata=metadata)
    expected = dataset.metadata()
    for seed in (0, 1):
        plan = dasksub.plan(sweep_of(datasets=[path], protocol={"name": "holdout"}, seed=seed))
        with writing(tmp_path / "results") as writer:
            writer.declare(plan.manifest, [dataset])
    shutil.rmtree(path)
    store = StoreReader(tmp_path / "results")
    (info,) = store.manifests(latest_only=True)[0].datasets
    assert info.metadata_columns == ["who", "angle"]
    pd.testing.assert_frame_equal(store.metadata(info), expected)
    (file,) = tmp_path.glob("results/metadata/*")
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        store.metadata(info)
