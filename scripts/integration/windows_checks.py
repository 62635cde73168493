"""What a user does on Windows. `windows` runs this under Wine, and it needs nothing of Wine's.

    .venv/Scripts/python scripts/integration/windows_checks.py FOLDER FOLDER [CHECK...]

The two folders are new, and lie on different drives.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import ROOT, prove
from PIL import Image
from sklearn.datasets import load_digits, load_wine

import dasksub
from dasksub.data.dataset import open_dataset
from dasksub.shared.holds import remove_unless_held
from dasksub.shared.mapping import create, dumps
from tests.execution.runs import DASKSUB, SAMPLES, Study, until

HERE, ELSEWHERE = Path(sys.argv.pop(1)), Path(sys.argv.pop(1))
assert HERE.drive != ELSEWHERE.drive, __doc__
SCRATCH = HERE / "scratch"
SCRATCH.mkdir(parents=True)
ELSEWHERE.mkdir(parents=True)
os.environ["DASK_DASKSUB__SCRATCH"] = str(SCRATCH)
os.chdir(HERE)
PATIENCE = 900  # seconds; under Wine a process starts slowly
GREEK = ["άλφα", "βήτα", "γάμμα"]


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    assert not done.returncode and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout


def the_demo_runs() -> None:
    table = output_of(sys.executable, ROOT / "scripts/run.py", "demo", "--out", "demo")
    assert "robust_src" in table, table
    print(table)
    assert dasksub.open_results("demo/demo.toml").to_frame().accuracy.notna().sum() == 12


def a_greek_table_on_another_drive_reaches_a_report() -> None:
    wine = load_wine(as_frame=True)
    table = wine.data.assign(ποικιλία=np.take(GREEK, wine.target))
    table.to_csv("κρασί.csv", index=False, encoding="utf-8-sig")  # as Excel saves it
    dataset = ELSEWHERE / "my wines.zarr"
    for again in [], ["--overwrite"]:
        assert GREEK[0] in output_of(
            *DASKSUB, "data", "import", "κρασί.csv", "--out", dataset, *again
        )
    Path("wine.toml").write_text(
        f"results = 'results'\ndatasets = ['{dataset}']\n[protocol]\nname = 'holdout'\n"
        "[[methods]]\nname = 'knn'\nlabel = 'κ-ΝΝ'\n[[methods]]\nname = 'crc'",
        "utf-8",
    )
    assert "κ-ΝΝ" in output_of(*DASKSUB, "run", "wine.toml", "--workers", 1)
    for _ in range(2):  # the second replaces the first
        output_of(*DASKSUB, "report", "wine.toml", "--out", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert "κ-ΝΝ" in page
    output_of(*DASKSUB, "merge", "results", "--out", merged := ELSEWHERE / "all")
    assert "κ-ΝΝ" in output_of(*DASKSUB, "show", merged)
    output_of(*DASKSUB, "forget", merged, "--where", "method=knn", "--yes")
    assert "partial 0%" in output_of(*DASKSUB, "show", merged)


def a_folder_of_images_is_imported() -> None:
    digits = load_digits()
    images = digits.images[:9].astype(np.uint8)
    for row, image in enumerate(images):
        (folder := Path("images", GREEK[row // 3])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{row}.png")
    output_of(*DASKSUB, "data", "import", "images", "--out", "images.zarr")
    dataset = open_dataset("images.zarr")
    assert dataset.classes.tolist() == GREEK
    assert np.array_equal(dataset.read(np.arange(9)), images)


def a_killed_run_resumes() -> None:
    study = Study(HERE / "killed")
    try:
        run = study.run("--workers", "2")
        until(lambda: any(study.folder.glob("worker-*")) or run.poll() is not None, PATIENCE)
        study.advance(run)
        run.kill()
        study.assert_nothing_left()
        stored = study.stored()
        assert 0 < stored < SAMPLES and any(SCRATCH.iterdir())
        amounts = study.hurry().run("--workers", "1").ends(seconds=PATIENCE)
    finally:
        study.end_processes()
    assert amounts == {"computed": SAMPLES - stored, "reused": stored, "failed": 0}
    undisturbed = Study(HERE / "undisturbed").hurry()
    undisturbed.run("--workers", "1").ends(seconds=PATIENCE)
    assert study.predictions() == undisturbed.predictions()
    assert not [*SCRATCH.iterdir()]


def a_mapped_file_stays_until_its_last_array_goes() -> None:
    view = create(file := HERE / "mapped", 1000)[10:]
    view[:] = 7
    again = pickle.loads(dumps(view, HERE, None))
    del view
    assert again.sum() == 7 * 990 and not remove_unless_held(file)
    del again
    assert remove_unless_held(file)


def two_workers_share_a_dictionary_and_leave_nothing() -> None:
    random = np.random.default_rng(0)
    y = np.arange(3400) % 5
    x = random.random((3400, 300)) + 0.1 * random.random((5, 300))[y]
    dasksub.save_dataset("large.zarr", x[:3000], y[:3000], test=(x[3000:], y[3000:]))
    Path("large.toml").write_text(
        "results = 'large'\ndatasets = ['large.zarr']\n[[methods]]\nname = 'src'"
    )
    command = [*DASKSUB, "run", "large.toml", "--workers", "2", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        until(lambda: any(SCRATCH.glob("*/arrays/*.*")) or run.poll() is not None, PATIENCE)
        assert run.poll() is None, "no array was shared"
        assert json.load(run.stdout) == {"computed": 400, "reused": 0, "failed": 0}
    assert not [*SCRATCH.rglob("*")]
    samples = dasksub.open_results("large").samples("large").squeeze()
    alone = dasksub.SRC().fit(x[:3000], y[:3000]).predict(x[3000:])
    assert np.array_equal(samples.prediction, alone)
    shutil.rmtree("large.zarr")  # which Windows refuses while a file is open


prove(
    the_demo_runs,
    a_greek_table_on_another_drive_reaches_a_report,
    a_folder_of_images_is_imported,
    a_killed_run_resumes,
    a_mapped_file_stays_until_its_last_array_goes,
    two_workers_share_a_dictionary_and_leave_nothing,
)
