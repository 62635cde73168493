import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

PIXELS = np.random.default_rng(0).integers(256, size=(6, 4, 5), dtype=np.uint8)
NAMES = ["s2/2.pgm", "s2/10.PNG", "s10/1.bmp", "s10/2.tif", "猫/1.gif", "猫/2.png"]


def save(name, pixels, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name, **options)


@pytest.fixture
def folder():
    for name, pixels in zip(NAMES, PIXELS, strict=True):
        save(f"all/set/{name}", pixels)
    for litter in ("README", "s2/3.pgm.bad", "s2/._2.pgm"):
        Path("all/set", litter).write_text("not an image")
    return "all/set"


@pytest.mark.parametrize("source", ["all/set", "all", "all.zip"])
def test_natural_order_from_folders_and_zips(source, folder, load):
    shutil.make_archive("all", "zip", "all")
    got = load(source)
    np.testing.assert_array_equal(got.x, PIXELS)
    assert got.y == ["s2", "s2", "s10", "s10", "猫", "猫"]
    assert "Skipped 2 other files" in got.said


def test_class_folders_as_sources(folder, load):
    assert load(f"{folder}/s10", f"{folder}/s2").y == ["s10", "s10", "s2", "s2"]


def test_mixed_sizes(folder, load, refuse):
    save(f"{folder}/s2/big.png", np.full((8, 9), 77, np.uint8))
    assert "big.png is 8x9, but 6 of the 7 images are 4x5" in refuse(folder)
    np.testing.assert_array_equal(load(folder, "--glob", "[0-9]*").x, PIXELS)
    resized = load(folder, "--resize", "2x3").x
    assert resized.shape == (7, 2, 3)
    assert (resized[2] == 77).all()
    assert "match --glob" in refuse(folder, "--glob", "*.jpg")


def test_colour_and_transparency(folder, load):
    clear_and_red = np.zeros((4, 5, 4), np.uint8)
    clear_and_red[0, 0] = [255, 0, 0, 255]
    save(f"{folder}/猫/3.png", clear_and_red)
    x = load(folder).x
    np.testing.assert_array_equal(x[:6, ..., 1], PIXELS)
    assert x[6, 0, :2].tolist() == [[255, 0, 0], [255, 255, 255]]
    assert load(folder, "--grey").x[6, 0, :2].tolist() == [76, 255]


def test_sixteen_bits_and_parts(load):
    deep = PIXELS.astype(np.uint16) * 200
    for i, name in enumerate(["train/1", "train/1", "train/2", "val/1", "test/1", "test/2"]):
        save(f"set/{name}/{i}.png", deep[i])
    got = load("set")
    np.testing.assert_array_equal(got.x, deep)
    assert (got.y, got.parts) == ([1, 1, 2, 1, 1, 2], [0, 0, 0, 1, 2, 2])
    assert load("set/train", "--test", "set/val").parts == [0, 0, 0, 2]


@pytest.mark.parametrize("form", ["{0}ing/{1}", "seg_{0}/seg_{0}/{1}", "{0}Set/{1}", "{1}/{0}"])
def test_parts_never_pass_for_classes(form, load):
    for i, place in enumerate(["train a", "train a", "train b", "train b", "test a", "test b"]):
        save(f"set/{form.format(*place.split())}/{i}.png", PIXELS[i])
    got = load("set")
    np.testing.assert_array_equal(got.x, PIXELS)
    assert (got.y, got.parts) == (list("aabbab"), [0, 0, 0, 0, 2, 2])


@pytest.mark.parametrize(
    ("places", "message"),
    [("train test", "outside the class folders"), ("train/a test/a extra", "and also extra")],
)
def test_parts_without_classes(places, message, refuse):
    for place in places.split():
        save(f"set/{place}/1.png", PIXELS[0])
        save(f"set/{place}/2.png", PIXELS[1])
    assert message in refuse("set")


def test_a_white_drawing_on_a_clear_ground_stays_visible(folder, load):
    save(f"{folder}/猫/3.png", np.dstack([np.full((4, 5), 255, np.uint8), PIXELS[0]]))
    np.testing.assert_array_equal(load(folder).x[6], PIXELS[0])


@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "webp"])
def test_a_photograph_is_turned_as_its_camera_says(kind, folder, load):
    exif = Image.Exif()
    exif[274] = 6
    save(f"{folder}/猫/3.{kind}", np.repeat(np.uint8([[0, 0, 255, 255]]), 5, axis=0), exif=exif)
    assert (load(folder, "--grey").x[6, :, 0] > 128).tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s2/4.png", b"<html>", "4.png: it is not an image"),
        ("s2/4.pgm", b"P5\n5 4\n255\n" + b"a" * 19, "4.pgm"),
        ("s2/4.pgm", b"P5\r\n5 4\r\n255\r\n" + b"a" * 20, "copied as text"),
        ("montage.pgm", b"P5\n5 4\n255\n" + b"a" * 20, "outside the class folders"),
    ],
)
def test_a_bad_image_is_named(name, content, message, folder, refuse, file):
    file(content, f"{folder}/{name}")
    assert message in refuse(folder)


def test_parts_are_not_lost_beside_a_source_without_any(folder, refuse):
    for place in ("train/a", "train/b", "test/a", "test/b"):
        save(f"parted/{place}/1.png", PIXELS[0])
    assert "some have none" in refuse("parted", folder)


def test_a_folder_name_is_one_class_however_its_accent_is_composed(load):
    for place in ("train/caf\u00e9", "train/tea", "test/cafe\u0301", "test/tea"):
        save(f"drinks/{place}/1.png", PIXELS[0])
    assert load("drinks").y == ["caf\u00e9", "tea"] * 2


def test_all_unreadable_images_are_listed_or_left_out(folder, load, refuse, file):
    save("whole.png", np.random.default_rng(0).integers(256, size=(4, 5), dtype=np.uint8))
    file(b"", f"{folder}/s2/0.png")
    file(Path("whole.png").read_bytes()[:-30], f"{folder}/猫/cut.png")  # fails only when decoded
    said = refuse(folder)
    assert "0.png: it is not an image" in said and "cut.png: " in said
    got = load(folder, "--skip-unreadable")
    np.testing.assert_array_equal(got.x, PIXELS)
    assert got.y == ["s2", "s2", "s10", "s10", "猫", "猫"]
    assert "Left out 2 unreadable images" in got.said


def test_images_are_known_by_content_unless_set_aside(load):
    for name, pixels in zip(["a/1.sad", "a/2", "b/idx1.png", "b/2.pgm.bad"], PIXELS, strict=False):
        save(f"set/{name}", pixels, format="GIF")
    np.testing.assert_array_equal(load("set").x, PIXELS[:3])


@pytest.mark.parametrize("form", ["{}-0{}.png", "{}.{}.png", "{}.mood{}"])
def test_the_pattern_that_a_refusal_offers_works(form, load, refuse):
    who = ["M-001", "W-001"] if "-" in form else ["cat", "dog"]
    for i in range(4):
        save("flat/" + form.format(who[i // 2], i), PIXELS[i], format="PNG")
    pattern = refuse("flat").split("'")[1]
    assert load("flat", "--pattern", pattern).y == np.repeat(who, 2).tolist()


@pytest.mark.parametrize("flags", ["--test test", "--test new", "--test fog=new", "test"])
def test_a_folder_without_classes_is_no_class(flags, folder, refuse):
    for name in ("test", "new"):
        save(f"{name}/1.png", PIXELS[0])
    assert "has no folder for each class" in refuse(folder, *flags.split())
