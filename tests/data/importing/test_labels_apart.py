"""Labels that come apart from their samples, and samples that have none."""

import io
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat

IMAGES = np.random.default_rng(0).integers(256, size=(12, 4, 5), dtype=np.uint8)
FLAT = IMAGES.reshape(12, -1)
Y = np.arange(12) % 3
ORDER = np.random.default_rng(0).permutation(12)


def save(name, array):
    kind = name.rpartition(".")[2]
    if kind == "h5":
        with h5py.File(name, "w") as file:
            file["data"] = array
    elif kind == "mat":
        savemat(name, {"data": array})
    elif kind == "txt":
        np.savetxt(name, array, "%s")
    else:
        {"npy": np.save, "npz": np.savez}[kind](name, array)
    return name


@pytest.mark.parametrize("y_kind", ["npy", "npz", "mat", "h5", "txt"])
@pytest.mark.parametrize("x_kind", ["npz", "mat", "txt"])
def test_two_files_of_any_kinds(x_kind, y_kind, load):
    train = save(f"a.{x_kind}", FLAT[:8]), save(f"b.{y_kind}", Y[:8])
    test = save(f"c.{x_kind}", FLAT[8:]), save(f"d.{y_kind}", Y[8:])
    got = load(*train, "--test", test[0], "--test", test[1])
    assert (got.x.tolist(), got.y, got.parts) == (FLAT.tolist(), Y.tolist(), [0] * 8 + [2] * 4)


def test_the_names_of_array_files_give_the_parts(load):
    rows = {"test": slice(8, 12), "train": slice(8)}
    arrays = {"labels": Y, "imgs": IMAGES}
    got = load(*(save(f"k-{p}-{k}.npz", a[rows[p]]) for p in rows for k, a in arrays.items()))
    assert (got.x.tolist(), got.y, got.parts) == (IMAGES.tolist(), Y.tolist(), [0] * 8 + [2] * 4)


def test_a_list_of_labels_must_fit(load, refuse, file):
    x, names = save("x.npy", FLAT), ["blue tit", "wren"] * 6
    assert load(x, file("\n".join(["bird", *names, "", ""]))).y == names
    assert "12 samples, but table.csv has 11 labels" in refuse(x, file("\n".join(names[1:])))
    assert "12 samples, but table.csv has 13 labels" in refuse(x, file("\n".join([*names, "wren"])))


def test_unlabelled_samples_take_their_ids_from_another_file(load):
    got = load(save("x.npy", FLAT), save("id.npy", ORDER), "--no-labels", "--metadata", "id")
    assert got.dataset.metadata().id.tolist() == ORDER.tolist()


@pytest.fixture
def folder():
    Path("images").mkdir()
    for i, image in enumerate(IMAGES):
        Image.fromarray(image).save(f"images/{i}.png")
    return "images"


@pytest.mark.parametrize("form", ["{}.png", "{}", "images/{}.png", "C:\\data\\images\\{}.png"])
def test_a_table_names_the_images(form, folder, load):
    table = pd.DataFrame({"label": Y, "image": map(form.format, range(12)), "who": Y + 5})
    table.iloc[ORDER].reset_index(drop=True).to_csv("labels.csv")
    got = load(folder, "labels.csv", "--metadata", "who")
    np.testing.assert_array_equal(got.x, IMAGES[ORDER])
    assert got.y == Y[ORDER].tolist() == (got.dataset.metadata().who - 5).tolist()


def test_two_tables_share_a_folder(folder, load, file):
    rows = [f"{i}.png,{'abc'[label]}\n" for i, label in enumerate(Y)]
    got = load(folder, file("".join(rows[:8])), "--test", file("".join(rows[8:]), "t.csv"),
               "--no-header")  # fmt: skip
    assert (got.x.tolist(), got.y) == (IMAGES.tolist(), list("abc" * 4))
    assert got.parts == [0] * 8 + [2] * 4


def test_rows_and_images_that_do_not_match(folder, load, refuse, file):
    text = "file,label\n" + "".join(f"{i}.png,{Y[i]}\n" for i in range(10))
    assert "give their folder" in refuse(file(text))
    assert "Left out 2 images in no row: 10.png, 11.png" in load(folder, "table.csv").said
    assert "Two rows name" in refuse(folder, file(text + "0.png,1\n"))
    assert "lost.png: there is no such image" in refuse(folder, file(text + "lost.png,1\n"))
    assert load(folder, "table.csv", "--skip-unreadable").y == Y[:10].tolist()
    assert "No column" in refuse(folder, file(text.replace(".png", ".jpg")))


@pytest.mark.parametrize("as_record", [True, False])
def test_encoded_images_in_parquet(as_record, load, refuse, monkeypatch):
    monkeypatch.setattr("dasksub.data.importing.formats.parquet._IMAGES_AT_ONCE", 5)
    cells = []
    for i, image in enumerate(IMAGES):
        Image.fromarray(image).save(png := io.BytesIO(), "PNG")
        content = b"damaged" if i == 11 else png.getvalue()
        cells.append({"bytes": content, "path": f"{i}.png"} if as_record else content)
    pd.DataFrame({"image": cells, "size": Y / 2, "label": Y}).to_parquet("a.parquet")
    last = "11.png" if as_record else "row 12"
    assert f"{last}: it is not an image" in refuse("a.parquet")
    got = load("a.parquet", "--skip-unreadable")
    assert (got.x.tolist(), got.y) == (IMAGES[:11].tolist(), Y[:11].tolist())
    assert load("a.parquet", "--drop", "image").x.ravel().tolist() == (Y / 2).tolist()
    names = load("a.parquet", "--no-labels", "--skip", 12).dataset.metadata().file
    assert names[0] == ("0.png" if as_record else "row 1")


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.npz"])
def test_samples_without_a_label_are_dropped_on_request(name, load, refuse, small_batches):
    gaps = np.isin(np.arange(12), [0, 1, 2, 7])
    y = np.where(gaps, np.nan, Y)
    table = pd.DataFrame(FLAT / 2).add_prefix("f").assign(label=y, who=ORDER)
    table.to_csv("a.csv", index=False)
    table.to_excel("a.xlsx", index=False)
    np.savez("a.npz", x=FLAT / 2, y=y, who=ORDER)
    assert "--drop-unlabelled" in refuse(name, "--metadata", "who")
    got = load(name, "--metadata", "who", "--drop-unlabelled")
    assert (got.x.tolist(), got.y) == ((FLAT[~gaps] / 2).tolist(), Y[~gaps].tolist())
    assert got.dataset.metadata().who.tolist() == ORDER[~gaps].tolist()
    assert "Dropped 4 samples without a label" in got.said


@pytest.mark.parametrize("header", ["n,size,colour,class\n", ""])
def test_dropped_rows_shape_no_feature(header, load, file):
    rows = header + "".join(f"{i + 1},{i % 5},{i / 4},{'pq'[i // 15]}\n" for i in range(30))
    clean = load(file(rows)).dataset.fingerprint
    assert load(file(rows + ",0.5,9,\n"), "--drop-unlabelled").dataset.fingerprint == clean
