"""Whatever code can change an answer is in its key, and the worker runs that very code."""

import base64
import hashlib
import importlib
import subprocess
import sys
from textwrap import dedent

import numpy as np
import pytest
from distributed import Client, LocalCluster

import dasksub

MODEL = """
import numpy as np
{top}

class Mine:
    def fit(self, x, y):
        return self

    def predict(self, x):
        {late}
        return np.full(len(x), {answer})
"""


def model(top="", late="", answer="answer()"):
    return MODEL.format(top=top, late=late, answer=answer)


def solver(answer):
    return f"def answer():\n    return {answer}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text))


def answers(results):
    """What each setting predicted, over all its samples."""
    predictions = results.samples("digits").prediction.isel(repeat=0).values
    return [np.unique(row).tolist() for row in predictions]


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on the path, whose modules are forgotten after the test."""
    (folder := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(folder)
    yield folder
    for name in [name for name in sys.modules if name.startswith(("lab", "shelf"))]:
        del sys.modules[name]


@pytest.fixture
def sweep_file(tmp_path, digits_path):
    def make(*names, max_test=200):
        text = f"results = 'results'\ndatasets = ['{digits_path}']\n"
        text += f"[protocol]\nmax_test = {max_test}\n[[methods]]\nname = {list(names)}\n"
        write(tmp_path / "study", {"sweep.toml": text})
        return tmp_path / "study/sweep.toml"

    return make


IMPORTS = {
    "at the top": model("from lab.solver import answer"),
    "relative": model("from .solver import answer"),
    "a submodule": model("from . import solver", answer="solver.answer()"),
    "by a star": model("from lab import *", answer="solver.answer()"),
    "through another": model("from lab.middle import answer"),
    "in predict": model(late="from lab.solver import answer"),
    "by its name": model(
        "import importlib", answer="importlib.import_module('lab.solver').answer()"
    ),
    "by a computed name": model(
        "from importlib import import_module", answer="import_module('lab.sol' + 'ver').answer()"
    ),
}


@pytest.mark.parametrize("how", IMPORTS)
def test_an_edit_to_an_installed_import_is_computed_anew(site, sweep_file, run, work_of, how):
    files = {"__init__.py": "__all__ = ['solver']", "middle.py": "from lab.solver import answer"}
    write(site / "lab", files | {"model.py": IMPORTS[how], "solver.py": solver(3)})
    assert answers(run(sweep_file("lab.model:Mine", max_test=50))) == [[3]]
    write(site / "lab", {"solver.py": solver(4)})
    assert answers(run(sweep_file("lab.model:Mine"))) == [[4]]
    write(site / "lab", {"solver.py": solver(3)})
    assert work_of(sweep_file("lab.model:Mine")) == (150, 50)
    assert answers(run(sweep_file("lab.model:Mine"))) == [[3]]


def test_code_that_it_cannot_reach_is_not_in_the_key(site, sweep_file, work_of):
    main = "if __name__ == '__main__':\n    import lab.plots"
    write(site / "lab", {"__init__.py": "", "model.py": model(main, answer=3), "plots.py": ""})
    work_of(sweep_file("lab.model:Mine"))
    write(site / "lab", {"plots.py": "COLOUR = 'red'"})
    assert work_of(sweep_file("lab.model.Mine")) == (0, 200)


@pytest.mark.parametrize("top", ["from parts.solver import answer", "import parts.solver"])
def test_a_neighbouring_folder_needs_no_init_file(sweep_file, run, top):
    sweep = sweep_file("mine:Mine")
    call = "answer()" if top.startswith("from") else "parts.solver.answer()"
    write(sweep.parent, {"mine.py": model(top, answer=call), "numpy/notes.py": ""})
    for answer in (3, 4):
        write(sweep.parent, {"parts/solver.py": solver(answer)})
        assert answers(run(sweep)) == [[answer]]


def test_classes_of_one_name_and_one_source_have_their_own_keys(sweep_file, run):
    sweep = sweep_file("models.good:Mine", "models.bad:Mine", "models:Five", "models:Six")
    factory = """
        from models import bad, good

        def make(label):
            class Made(good.Mine):
                def predict(self, x):
                    return [label] * len(x)
            return Made

        Five, Six = make(5), make(6)
    """
    files = {"__init__.py": factory, "good.py": model(answer=3), "bad.py": model(answer=4)}
    write(sweep.parent / "models", files)
    assert answers(run(sweep)) == [[3], [4], [5], [6]]


def test_a_module_that_holds_part_of_an_edited_one_is_imported_again(site, sweep_file, run):
    files = dict.fromkeys(["a.py", "b.py"], IMPORTS["at the top"])
    write(site / "lab", files | {"solver.py": solver(3)})
    importlib.import_module("lab.b")  # as a user would, in a notebook
    assert answers(run(sweep_file("lab.a:Mine", "lab.b:Mine"))) == [[3], [3]]
    write(site / "lab", {"solver.py": solver(4)})
    assert answers(run(sweep_file("lab.a:Mine"))) == [[4]]
    assert answers(run(sweep_file("lab.b:Mine"))) == [[4]]


@pytest.fixture
def worker_process(site):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def install(site, version, answer):
    """A library as pip leaves it, with the hashes of its files."""
    files = {"shelf/__init__.py": model(answer=answer)}
    write(site, files)
    hashed = base64.urlsafe_b64encode(hashlib.sha256(files["shelf/__init__.py"].encode()).digest())
    record = f"shelf/__init__.py,sha256={hashed.decode().rstrip('=')},1\nshelf.dist-info/RECORD,,\n"
    write(site / "shelf.dist-info", {"METADATA": f"Name: shelf\nVersion: {version}\n"})
    write(site / "shelf.dist-info", {"RECORD": record})


def test_workers_that_outlive_an_edit_never_store_their_old_code(site, sweep_file, worker_process):
    def run(name):
        return dasksub.run(sweep_file(name), client=worker_process, progress=False)

    write(site / "lab", {"model.py": IMPORTS["at the top"], "solver.py": solver(2)})
    worker_process.run(lambda: importlib.import_module("lab.model") and None)
    for answer in (3, 4):
        write(site / "lab", {"solver.py": solver(answer)})
        assert answers(run("lab.model:Mine")) == [[answer]]

    install(site, "1.0", 5)
    assert answers(run("shelf:Mine")) == [[5]]
    install(site, "2.0", 6)
    assert "imported shelf before shelf 2.0" in run("shelf:Mine").to_frame().reason.item()

    write(site.parent / "elsewhere/lab", {"model.py": model(answer=9), "solver.py": ""})
    worker_process.run(lambda folder: sys.path.insert(0, folder), str(site.parent / "elsewhere"))
    write(site / "lab", {"solver.py": solver(7)})
    assert "is not as the client read it" in run("lab.model:Mine").to_frame().reason.item()


def test_a_library_is_keyed_on_its_version_until_it_is_edited(site, sweep_file):
    def key():
        return dasksub.plan(sweep_file("shelf:Mine")).manifest.entries[0].key

    install(site, "1.0", 3)
    first = key()
    install(site, "1.0", "3  # another platform's build")
    assert key() == first
    install(site, "1.1", 3)
    second = key()
    write(site, {"shelf/__init__.py": model(answer=4)})
    edited = key()
    install(site, "1.1", 3)
    write(site / "shelf.dist-info", {"direct_url.json": '{"url": "file:///src", "dir_info": {}}'})
    assert len({first, second, edited, key()}) == 4


def test_an_edit_before_a_late_import_fails_and_stores_nothing(site, sweep_file, run):
    edit = f"Path({str(site / 'lab/solver.py')!r}).write_text({solver(4)!r})"
    late = f"{edit}; from lab.solver import answer"
    write(
        site / "lab", {"model.py": model("from pathlib import Path", late), "solver.py": solver(3)}
    )
    frame = run(sweep_file("lab.model:Mine")).to_frame()
    assert frame.n_done.item() == 0 and "edited it during the run" in frame.reason.item()


def test_a_scripts_class_is_reused_until_what_it_imports_changes(tmp_path, sweep_file):
    ending = f"""
from dasksub.api import run_sweep
print(run_sweep({str(sweep_file("__main__:Mine"))!r}, workers=1).computed)
"""
    write(tmp_path, {"script.py": model("from helper import answer") + ending})

    def computed(answer):
        write(tmp_path, {"helper.py": solver(answer)})
        ran = subprocess.run([sys.executable, "-B", tmp_path / "script.py"], capture_output=True)
        return int(ran.stdout or pytest.fail(ran.stderr.decode()))

    assert [computed(3), computed(3), computed(4)] == [200, 0, 200]
    assert answers(dasksub.open_results(tmp_path / "study/results")) == [[4]]


def test_a_scripts_class_is_keyed_on_the_values_that_it_uses(tmp_path, sweep_file):
    top = "import dasksub, sys, time\nLABEL, x, UNUSED = int(sys.argv[1]), 0, time.time()"
    ending = f"print(dasksub.plan({str(sweep_file('__main__:Mine'))!r}).manifest.entries[0].key)"
    write(tmp_path, {"script.py": model(top, answer="[LABEL for _ in x]") + ending})
    command = [sys.executable, tmp_path / "script.py"]
    first, again, other = (subprocess.check_output([*command, label]) for label in "334")
    assert first == again != other


def test_a_sent_neighbour_is_never_taken_for_the_workers_module(site, sweep_file, run, monkeypatch):
    sweep = sweep_file("mine:Mine")
    mine = model("import lab_solver", answer="lab_solver.answer()")
    write(sweep.parent, {"mine.py": mine, "lab_solver.py": solver(3)})
    monkeypatch.syspath_prepend(sweep.parent)
    importlib.import_module("lab_solver")  # as the script that runs the sweep may
    write(sweep.parent, {"lab_solver.py": f"import functools\n@functools.cache\n{solver(4)}"})
    assert answers(run(sweep)) == [[4]]


@pytest.mark.parametrize("copies", ["numba", "joblib"])
def test_no_library_keeps_a_copy_of_the_old_code(site, sweep_file, run, copies):
    jit = "import numba\n@numba.njit(cache=True)\n" * (copies == "numba")
    call = "joblib.Parallel(2)([joblib.delayed(outer)()])[0]" if copies == "joblib" else "outer()"
    top = f"import joblib\nfrom lab.solver import answer\n{jit}def outer():\n    return answer()"
    write(site / "lab", {"model.py": model(top, answer=call)})
    for answer in (3, 4):
        write(site / "lab", {"solver.py": jit + solver(answer)})
        assert answers(run(sweep_file("lab.model:Mine"))) == [[answer]]


def test_a_module_may_extend_the_path_but_a_function_may_not(site, sweep_file, worker_process):
    def run(name):
        return dasksub.run(sweep_file(name), client=worker_process, progress=False)

    def extends(folder):
        write(site.parent / folder, {f"{folder}.py": solver(3)})
        place = str(site.parent / folder)
        return f"import sys; sys.path.insert(0, {place!r}); from {folder} import answer"

    write(site / "lab", {"top.py": model(extends("lab_a")), "late.py": model("", extends("lab_b"))})
    assert answers(run("lab.top:Mine")) == [[3]]
    assert "lab_b.py, which the client cannot find" in run("lab.late:Mine").to_frame().reason.item()


def test_a_module_that_hides_how_it_was_loaded_is_still_planned(site, sweep_file, run):
    for answer in (3, 4):
        write(site / "lab", {"model.py": model("__spec__.loader = None", answer=answer)})
        assert answers(run(sweep_file("lab.model:Mine"))) == [[answer]]
