"""Metadata, named test sets from unlike sources, and samples without labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import dump_svmlight_file

from dasksub import save_dataset

IMAGES = np.random.default_rng(0).integers(256, size=(12, 6, 4), dtype=np.uint8)
Y = np.arange(12) % 2
TABLE = """subject,age,code,a,b,class
ann,31,007,0.5,1.5,x
ann,31.5,007,0.6,1.4,y
bob,NA,012,0.7,1.3,x
,40,7,0.8,1.2,y
"""


def write_images(images, names):
    for image, name in zip(images, names, strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(name)


def write_classes(images, folder):
    write_images(images, [f"{folder}/{2 * i // len(images)}/{i}.png" for i in range(len(images))])
    return folder


def columns(got):
    return {
        name: [None if pd.isna(value) else value for value in column]
        for name, column in got.dataset.metadata().items()
    }


@pytest.mark.parametrize("form", ["csv", "semicolons", "xlsx", "parquet"])
def test_metadata_is_never_a_feature(form, load, file, small_batches):
    name = file(TABLE.replace(",", ";").replace(".", ",") if form == "semicolons" else TABLE)
    if form in ("xlsx", "parquet"):
        table, name = pd.read_csv(name, dtype={"code": str}), f"table.{form}"
        (table.to_excel if form == "xlsx" else table.to_parquet)(name, index=False)
    got = load(name, "--metadata", "subject", "--metadata", "2-3")
    assert got.x.tolist() == [[0.5, 1.5], [0.6, 1.4], [0.7, 1.3], [0.8, 1.2]]
    assert columns(got) == {
        "subject": ["ann", "ann", "bob", None],
        "age": [31, 31.5, None, 40],
        "code": ["007", "007", "012", "7"],
    }
    assert "age: 3 values from 31 to 40, missing in 1" in got.said


def test_likely_slips_in_metadata_are_noted(load, file):
    table = file(TABLE.replace("bob,NA", "Ann,unknown"))
    said = load(table, "--metadata", "1-3").said
    assert '"ann" and "Ann" are spelled differently' in said
    assert 'line 4: "unknown" makes all of column 2 ("age") text' in said


def test_metadata_from_variables(load):
    np.savez("a.npz", x=IMAGES, a=Y, subject=np.arange(12) // 4)
    got = load("a.npz", "--metadata", "subject")
    assert (got.y, columns(got)) == (Y.tolist(), {"subject": [0] * 4 + [1] * 4 + [2] * 4})
    parts = {"x_train": IMAGES[:2], "y_train": Y[:2], "x_test": IMAGES[2:4], "y_test": Y[2:4]}
    np.savez("b.npz", **parts, who_train=["p", "q"], who_test=["r", "s"])
    assert columns(load("b.npz", "--metadata", "who")) == {"who": list("pqrs")}


def test_a_pattern_gives_labels_and_metadata(load, refuse):
    write_images(IMAGES[:4], [f"f/{who}-{n}.png" for who in ("M-001", "W-002") for n in ("09", 10)])
    got = load("f", "--pattern", r"(?P<label>(?P<sex>[MW])-\d+)-(?P<shot>\d+)")
    assert got.y == ["M-001", "M-001", "W-002", "W-002"]
    assert columns(got) == {"sex": list("MMWW"), "shot": [9, 10, 9, 10]}
    np.testing.assert_array_equal(got.x, IMAGES[:4])
    assert "W-002-09.png does not match" in refuse("f", "--pattern", r"(?P<label>M-\d+)")
    assert "no named group" in refuse("f", "--pattern", r"(\d+)")
    assert "not a regular expression" in refuse("f", "--pattern", "(?P<label>")
    assert "contradicts" in refuse("f", "--pattern", "(?P<label>.)", "--no-labels")


def test_a_pattern_without_a_label_leaves_that_to_the_folders(load):
    got = load(write_classes(IMAGES[:4], "f"), "--pattern", r"(?P<shot>\d+)")
    assert (got.y, columns(got)) == ([0, 0, 1, 1], {"shot": [0, 1, 2, 3]})


def test_test_sets_of_mixed_kinds_and_sizes(load, refuse):
    test = (IMAGES[4:6], Y[4:6])
    save_dataset("base.zarr", IMAGES[:4], Y[:4], test=test, metadata={"writer": range(6)})
    large = IMAGES.repeat(3, 1).repeat(2, 2)
    write_classes(np.stack([large[:2]] * 3, axis=-1), "fog")
    save_dataset("scans.zarr", large[:2], Y[:2], test={"old": (large[2:4], Y[:2])})
    np.savez("unit.npz", x=IMAGES[8:10, ..., None] / 255, y=Y[:2])
    np.savetxt("flat.csv", np.column_stack([IMAGES.reshape(12, -1), Y]), "%d", ",")
    flags = ["--test=fog=fog", "--test=t=flat.csv", "--test=mine=scans.zarr", "--test=u=unit.npz"]
    flags += ["--label", "last", "--shape", "6x4"]
    assert "--resize 6x4" in refuse("base.zarr", *flags)
    got = load("base.zarr", *flags, "--resize", "6x4")
    assert got.dataset.test_set_sizes == {"test": 2, "fog": 2, "t": 12, "mine/old": 2, "u": 2}
    assert got.parts == [0] * 4 + [2] * 20
    assert got.y == [0, 1] * 12
    assert columns(got)["writer"] == [*range(6), *[None] * 18]
    small = [Image.fromarray(image).resize((4, 6), Image.Resampling.LANCZOS) for image in large[:4]]
    expected = np.concatenate([IMAGES[:6], small[:2], IMAGES, small[2:], IMAGES[8:10]])
    np.testing.assert_allclose(got.x, expected)


def test_image_files_take_the_scale_of_the_first_source(load):
    save_dataset("base.zarr", IMAGES / 255, Y)
    got = load("base.zarr", "--test", f"png={write_classes(IMAGES[:2], 'png')}")
    np.testing.assert_array_equal(got.x[12:], got.x[:2])
    assert "scaled from 0-255 to 0-1" in got.said


def test_a_dataset_is_copied_whole(load):
    test = {"a": (IMAGES[4:6], Y[:2]), "b": (IMAGES[6:8], Y[:2])}
    saved = save_dataset("a.zarr", IMAGES[:4], Y[:4], test=test, metadata={"w": [0.5] * 4})
    copy = load("a.zarr").dataset
    assert copy.fingerprint == saved.fingerprint
    assert copy.metadata_fingerprint() == saved.metadata_fingerprint()


def test_arrays_are_resized_and_made_grey(load):
    colour = np.stack([IMAGES, IMAGES[::-1], 255 - IMAGES], axis=-1)
    save_dataset("a.zarr", colour, Y)
    from_files = load(write_classes(colour, "f"), "--grey", "--resize", "3x2").x
    got = load("a.zarr", "--grey", "--resize", "3x2").x
    np.testing.assert_allclose(got.astype(int), from_files, atol=1)
    save_dataset("b.zarr", IMAGES / 255, Y)
    larger = load("b.zarr", "--resize", "12x8").x
    assert larger.shape == (12, 12, 8)
    assert 0 <= larger.min() < larger.max() <= 1


def test_tables_share_one_coding_and_match_a_dataset_by_name(load, refuse, file, data):
    train = file("c,n,class\nred,1,x\nblue,2,y\nred,3,y\n", "train.csv")
    first = file("class,n,c\nx,4,red\ny,5,red\nx,7,red\n", "first.csv")
    second = file("c,n,class\ngreen,6,x\nred,8,y\nred,9,y\n", "second.csv")
    got = load(train, "--test", f"1={first}", "--test", second)
    assert got.dataset.test_set_sizes == {"1": 3, "test": 3}
    assert got.x[[3, 6]].tolist() == [[0, 0, 1, 4], [0, 1, 0, 6]]
    data("import", train, "--out", "train.zarr")
    assert load("train.zarr", "--test", first).x[[0, 3]].tolist() == [[0, 1, 1], [0, 1, 4]]
    assert "only one has c=green" in refuse("train.zarr", "--test", second)


def test_unlabelled_images_keep_their_file_names(load, refuse):
    write_images(IMAGES[:3], ["new/b10.png", "new/b2.png", "new/test/a.png"])
    got = load("new", "--no-labels")
    assert not got.dataset.is_labelled
    assert columns(got) == {"file": ["b2.png", "b10.png", "test/a.png"]}
    np.testing.assert_array_equal(got.x, IMAGES[[1, 0, 2]])
    assert "Parts need labels" in refuse("new", "--no-labels", "--test", "out.zarr")
    assert "has no labels" in refuse("out.zarr")


def test_an_unlabelled_table_keeps_its_ids(load, file):
    ids = [f"{i:05}" for i in range(1200)]
    rows = "".join(f"{own},n{own},{i % 7},0.5,{'xy'[i % 2]}\n" for i, own in enumerate(ids))
    got = load(file(f"id,name,a,b,label\n{rows}"), "--no-labels")
    assert columns(got) == {"id": ids, "name": [f"n{own}" for own in ids]}
    assert got.x[:2].tolist() == [[0, 0.5], [1, 0.5]]
    assert load(file("a,b\n1.5,2\n"), "--no-labels").x.tolist() == [[1.5, 2]]


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.idx", "a.libsvm", "a.zarr"])
def test_any_format_without_labels(name, load, file):
    flat = IMAGES.reshape(12, -1)
    np.save("a.npy", flat)
    np.savez("a.npz", x=flat, y=Y)
    file(b"\0\0\x08\x02" + np.array(flat.shape, ">u4").tobytes() + flat.tobytes(), "a.idx")
    dump_svmlight_file(flat.astype(float), Y, "a.libsvm")
    save_dataset("a.zarr", flat[:8], Y[:8], test=(flat[8:], Y[8:]))
    got = load(name, "--no-labels", "--shape", "6x4")
    np.testing.assert_array_equal(got.x, IMAGES)
    assert not (got.dataset.is_labelled or got.dataset.has_parts)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metadata", "subjct"], 'Did you mean "subject"'),
        (["--metadata", "a", "--keep", "a"], "both a feature and metadata"),
        (["--metadata", "a", "--drop", "a"], "both dropped and used"),
        (["--no-labels", "--label", "class"], "contradicts"),
        (["--pattern", "(?P<a>.)"], "--pattern does not apply"),
        (["--grey"], "--grey does not apply"),
        (["--test", "fog="], "NAME=SOURCE"),
        (["--test", "fog=absent"], "absent does not exist"),
    ],
)
def test_a_flag_takes_effect_or_is_refused(flags, message, refuse, file):
    assert message in refuse(file(TABLE), *flags)
