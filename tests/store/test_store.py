import json
import shutil

import numpy as np
import pytest

import dasksub
from dasksub import InputError
from dasksub.store.blocks import ResultBlock
from dasksub.store.reader import Failure, StoreReader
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
