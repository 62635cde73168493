import hashlib
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dasksub
from dasksub.cli import main
from dasksub.store.blocks import ResultBlock
from dasksub.store.reader import Failure, StoreReader
from dasksub.store.writer import writing
from tests.store.kills import killed_at_each_write

COLUMNS = ["method", "status", "accuracy", "n_done"]


def contents(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in files}


def outcomes(folder):
    frame = dasksub.open_results(folder).to_frame()
    return frame.sort_values(["method", "n_done"])[COLUMNS].to_numpy().tolist()


def sweep(folder, methods, max_test):
    return {
        "results": folder / "results",
        "datasets": [folder / "d.zarr"],
        "protocol": {"max_test": max_test},
        "methods": [{"name": methods}],
    }


@pytest.fixture(scope="module")
def originals(tmp_path_factory, client, digit_arrays):
    """Ann scored nsc and knn on 60 samples, and Bob, deeper in the tree, nsc and crc on 100."""
    root = tmp_path_factory.mktemp("people")
    for name, methods, count in ("ann", ["nsc", "knn"], 60), ("x/bob", ["nsc", "crc"], 100):
        metadata = {"writer": np.arange(400) % 3}
        test = (*digit_arrays[2:], {"writer": np.arange(200) % 3})
        dasksub.save_dataset(
            root / name / "d.zarr", *digit_arrays[:2], test=test, metadata=metadata
        )
        dasksub.run(sweep(root / name, methods, count), client=client, progress=False)
    return root


@pytest.fixture
def people(originals, tmp_path):
    root = shutil.copytree(originals, tmp_path / "people")
    return [root / "ann/results", root / "x/bob/results"]


def test_a_merge_shows_all_keeps_overlap_once_and_leaves_the_sources(people, tmp_path, work_of):
    before = contents(tmp_path / "people")
    report = dasksub.merge(people, tmp_path / "all")
    assert (report.copied, report.overlap, report.conflicts) == (260, 60, [])
    assert contents(tmp_path / "people") == before
    expected = sorted([*outcomes(people[0]), *outcomes(people[1])], key=lambda row: row[::3])
    assert outcomes(tmp_path / "all") == expected
    assert len(list(tmp_path.glob("all/metadata/*"))) == 1

    merged = contents(tmp_path / "all")
    assert dasksub.merge(people, tmp_path / "all").copied == 0
    assert contents(tmp_path / "all") == merged
    whole = sweep(people[0].parent, ["nsc", "knn", "crc"], 100) | {"results": tmp_path / "all"}
    assert work_of(whole) == (40, 260)


def test_a_colleagues_dataset_is_found_where_it_lies_here(people, tmp_path):
    shutil.rmtree(people[1].parent / "d.zarr")
    dasksub.merge(people[::-1], tmp_path / "deep/er/all")
    results = dasksub.open_results(tmp_path / "deep/er/all")
    (dataset,) = results.manifest.datasets
    assert (results.folder / dataset.location).resolve() == people[0].parent / "d.zarr"


def test_merging_into_results_keeps_theirs_in_view(people):
    expected = sorted([*outcomes(people[0]), *outcomes(people[1])], key=lambda row: row[::3])
    dasksub.merge([people[0]], people[1])
    assert outcomes(people[1]) == expected
    for out in people[0], people[0] / "inside":
        with pytest.raises(dasksub.InputError, match="leaves untouched"):
            dasksub.merge(people, out)


def test_conflicting_answers_are_named_and_never_mixed(people, tmp_path):
    key = dasksub.open_results(people[1]).filter(method="nsc").to_frame().key.item()
    samples = StoreReader(people[1]).samples(key, "test", 100)
    samples["prediction"][np.isin(samples["position"], [3, 4, 70])] = -1
    with writing(people[1]) as writer:
        writer.forget([key])
        writer.add([ResultBlock.of(key, "test", samples, {}, 1.0)])
    ran = CliRunner().invoke(main, ["merge", *map(str, people), "--out", str(tmp_path / "all")])
    assert ran.exit_code == 1
    assert f"nsc (key={key}): 2 of 60 shared predictions differ in {people[1]}" in ran.output
    kept = StoreReader(tmp_path / "all").samples(key, "test", 100)
    assert kept.tobytes() == StoreReader(people[0]).samples(key, "test", 100).tobytes()
    assert ["crc", "complete"] in [row[:2] for row in outcomes(tmp_path / "all")]
    with pytest.warns(UserWarning, match=key):
        dasksub.merge(people, tmp_path / "all")


def test_a_failure_stands_unless_someone_computed_it(people, tmp_path):
    keys = dasksub.open_results(people[0]).to_frame().set_index("method").key
    with writing(people[0]) as writer:
        writer.forget(keys.tolist())
        for key in keys:
            writer.fail(key, Failure("boom", ""))
    dasksub.merge(people, tmp_path / "all")
    assert list(StoreReader(tmp_path / "all").failures) == [keys["knn"]]


def test_a_bad_source_is_refused_before_anything_is_written(people, tmp_path):
    with pytest.raises(dasksub.InputError, match="no results at"):
        dasksub.merge([*people, tmp_path / "absent"], tmp_path / "all")
    assert not (tmp_path / "all").exists()


def test_a_killed_merge_loses_nothing_and_goes_on(people, tmp_path):
    own, out = dasksub.open_results(people[0]).to_frame(), tmp_path / "all"
    dasksub.merge(people, tmp_path / "whole")
    for _ in killed_at_each_write(lambda: dasksub.merge([people[1]], out), people[0], out):
        kept = dasksub.open_results(out).to_frame().query("n_test == 60")
        assert set(kept.method) >= {"knn"}
        own_rows = own.set_index("method").loc[kept.method].reset_index()
        pd.testing.assert_frame_equal(kept[COLUMNS].reset_index(drop=True), own_rows[COLUMNS])
        dasksub.merge([people[1]], out)
        found = outcomes(out)
        assert all(status == "complete" for _, status, *_ in found)
        assert {row[0] for row in found} == {"nsc", "knn", "crc"}
        assert all(row in outcomes(tmp_path / "whole") for row in found)
