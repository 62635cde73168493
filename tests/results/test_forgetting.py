import shutil

import pytest
from click.testing import CliRunner

import dasksub
from dasksub.cli import main
from dasksub.store.reader import StoreReader
from dasksub.store.writer import writing
from tests.store.kills import killed_at_each_write


def sweep(folder, digits_path, max_test=100):
    methods = [{"name": "nsc", "rank": [2, 4]}, {"name": "knn"}]
    outline = {"results": folder, "datasets": [digits_path], "repeats": 2}
    return outline | {"protocol": {"max_test": max_test}, "methods": methods}


def stored(folder):
    store = StoreReader(folder)
    return {key: store.samples(key, "test", 100).tobytes() for key in store.keys()}  # noqa: SIM118


@pytest.fixture(scope="module")
def original(tmp_path_factory, client, digits_path):
    """Each evaluation has samples from two runs, and its two repeats share them."""
    folder = tmp_path_factory.mktemp("forgetting") / "results"
    for count in 50, 100:
        dasksub.run(sweep(folder, digits_path, count), client=client, progress=False)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "results")


def test_the_next_run_computes_just_what_was_forgotten(folder, digits_path, work_of):
    before, opened = stored(folder), dasksub.open_results(folder)
    gone = dasksub.forget(folder, rank=2, repeat=1)
    assert gone[["rank", "repeat"]].to_numpy().tolist() == [[2, 0], [2, 1]]
    assert stored(folder) == {key: held for key, held in before.items() if key != gone.key[0]}
    assert not any(gone.key[0].encode() in log.read_bytes() for log in folder.glob("blocks/*"))

    assert opened.confusion(rank=4).to_numpy().sum() == 100
    with pytest.raises(dasksub.InputError, match="after it was opened"):
        opened.confusion(rank=2)
    assert work_of(sweep(folder, digits_path))[0] == 100


def test_the_command_lists_and_asks(folder):
    def forget(*options, answer=None):
        return CliRunner().invoke(main, ["forget", str(folder), *options], input=answer)

    before = stored(folder)
    for answer in "n\n", "":
        declined = forget("--where", "method=knn", answer=answer)
        assert declined.exit_code == 1
        assert "knn, repeat 1: complete\nForget 2 evaluations (100 samples)?" in declined.stdout
    assert forget("--yes").exit_code == forget("--where", "method=svm", "--yes").exit_code == 2
    assert "forgotten whole" in forget("--where", "label=3", "--yes").output
    with writing(folder):
        assert "Another run" in forget("--where", "method=knn", "--yes").output
    assert stored(folder) == before
    assert forget("--where", "method=knn", answer="y\n").exit_code == 0
    assert len(stored(folder)) == 2
    assert "nothing to forget" in forget("--where", "method=knn").output
    assert forget("--where", "method=nsc", "--yes").exit_code == 0
    assert not list(folder.glob("blocks/*.data"))


def test_a_killed_forget_removes_all_or_nothing(original, tmp_path):
    folder, before, seen = tmp_path / "results", stored(original), set()
    key = dasksub.open_results(original).filter(method="knn").to_frame().key.iloc[0]
    after = {other: held for other, held in before.items() if other != key}
    for _ in killed_at_each_write(lambda: dasksub.forget(folder, method="knn"), original, folder):
        found = stored(folder)
        assert found in (before, after)
        if found == after:
            dasksub.forget(folder, method="knn")  # which has only to free the space
        assert stored(folder) == found
        assert not (folder / "forgetting.json").exists()
        seen.add(len(found))
    assert seen == {2, 3}
