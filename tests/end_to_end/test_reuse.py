"""Nothing is computed twice, and nothing stale is reused."""

import shutil

import numpy as np
import pytest

import dasksub
from dasksub import InputError

SWEEP = """
results = "results"
datasets = ["{data}"]
[protocol]
name = "holdout"
max_test = 50
{methods}
"""
CRC = '[[methods]]\nname = "crc"\nalpha = {}\n'
NSC = '[[methods]]\nname = "nsc"\n'


def test_reordering_renaming_and_moving_compute_nothing(work_of, tmp_path, digits_path):
    home = tmp_path / "here"
    shutil.copytree(digits_path, home / "a.zarr")
    (home / "a.toml").write_text(SWEEP.format(data="a.zarr", methods=CRC.format([1, 2]) + NSC))
    assert work_of(home / "a.toml") == (150, 0)

    home = home.rename(tmp_path / "there")
    (home / "a.zarr").rename(home / "b.zarr")
    (home / "b.toml").write_text(SWEEP.format(data="b.zarr", methods=NSC + CRC.format([2.0, 1])))
    assert work_of(home / "b.toml") == (0, 150)
    assert set(dasksub.open_results(home / "results").to_frame().dataset) == {"b"}

    (home / "b.toml").write_text(SWEEP.format(data="b.zarr", methods=CRC.format([1, 2, 3]) + NSC))
    assert work_of(home / "b.toml") == (50, 150)


@pytest.mark.parametrize("name", ["predefined", "holdout", "kfold", "leave_one_out"])
def test_raising_max_test_adds_only_new_rows(work_of, run, sweep_of, tmp_path, name):
    def sweep(count, **keys):
        noise = {"name": "pixels", "fraction": 0.4}
        return sweep_of(protocol={"name": name, "max_test": count}, corruptions=[noise], **keys)

    assert [work_of(sweep(count)) for count in (30, 70, 45)] == [(30, 0), (40, 30), (0, 45)]
    grown, direct = run(sweep(45)), run(sweep(45, results=tmp_path / "direct"))
    assert grown.to_frame().accuracy.item() == direct.to_frame().accuracy.item()
    for variable in ("row", "prediction"):
        np.testing.assert_array_equal(*(r.samples("digits")[variable] for r in (grown, direct)))


def test_repeats_are_computed_only_where_they_differ(work_of, sweep_of):
    noise = [{"name": "none"}, {"name": "pixels", "fraction": 0.3}]
    assert work_of(sweep_of(repeats=3, corruptions=noise)) == (200 + 600, 400)
    assert work_of(sweep_of(repeats=4, corruptions=noise)) == (200, 1400)


def test_new_data_under_an_old_name_is_computed_anew(work_of, sweep_of, tmp_path, digit_arrays):
    x, y, x_test, y_test = digit_arrays
    sweep = sweep_of(datasets=[tmp_path / "d.zarr"])
    for images, expected in [(x, (200, 0)), (x[:, ::-1], (200, 0)), (x, (0, 200))]:
        dasksub.save_dataset(tmp_path / "d.zarr", images, y, test=(x_test, y_test), overwrite=True)
        assert work_of(sweep) == expected


def test_a_finished_sweep_reads_no_data_and_new_work_finds_the_lost_chunk(
    work_of, sweep_of, tmp_path, digits_path
):
    sweep = sweep_of(datasets=[shutil.copytree(digits_path, tmp_path / "d.zarr")])
    work_of(sweep)
    for array in ("x", "y"):
        shutil.rmtree(tmp_path / "d.zarr" / array / "c")
    assert work_of(sweep) == (0, 200)

    def stored():
        return {f: f.read_bytes() for f in (tmp_path / "results").rglob("*.*") if f.name != ".lock"}

    before = stored()
    with pytest.raises(InputError, match="chunk x/c/0/0/0 is missing"):
        work_of(sweep | {"seed": 1})
    assert stored() == before
