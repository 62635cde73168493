"""One table, saved in the ways that people and programs save it."""

import gzip
import re
import textwrap

import numpy as np
import pandas as pd
import pytest

import dasksub

HEADER = "length,width,species\n"
BODY = "5.1,3.5,setosa\n4.9,-3,setosa\n7,3.2,猫\n6.4,0.25,猫\n6.3,3.3,setosa\n5.8,2.7,猫\n"
TABLE = HEADER + BODY
X = [[5.1, 3.5], [4.9, -3], [7, 3.2], [6.4, 0.25], [6.3, 3.3], [5.8, 2.7]]
Y = ["setosa", "setosa", "猫", "猫", "setosa", "猫"]
QUOTED = re.sub(r"[^,\n]+", r'"\g<0>"', TABLE)

LAYOUTS = {
    "plain": TABLE,
    "no header": BODY,
    "byte order mark": "\ufeff" + BODY,
    "crlf": TABLE.replace("\n", "\r\n"),
    "cr": TABLE.replace("\n", "\r"),
    "no last line end": TABLE.strip(),
    "tabs": TABLE.replace(",", "\t"),
    "bars": TABLE.replace(",", "|"),
    "blanks": " " + TABLE.replace(",", " \t ").replace("\n", " \n  "),
    "decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "quoted": QUOTED,
    "quoted between blanks": QUOTED.replace(",", " "),
    "typeset minus": TABLE.replace("-", "−"),
    "typeset minus, decimal commas": TABLE.translate(str.maketrans(",.-", ";,−")),
    "padded": TABLE.replace(",", " , "),
    "trailing separators": TABLE.replace("\n", ",\n"),
    "trailing separators in the data": HEADER + BODY.replace("\n", ",\n"),
    "empty rows": "\n" + TABLE.replace("猫\n", "猫\n\n,,\n  \n"),
    "title": "Flowers of the year 2020\n\n" + TABLE,
    "padded title": "Flowers,,\n,,\n" + TABLE,
    "export details": "Source,greenhouse\nRows,6\n" + TABLE,
    "comments": "# made by hand\n% and, checked, twice\n" + BODY.replace("7,3", "# 1,2,old\n7,3"),
    "numpy's header": "# " + TABLE.replace(",", " "),
    "numbered header": "0,1,label\n" + BODY,
    "pandas index": "," + HEADER + "".join(f"{i},{r}\n" for i, r in enumerate(BODY.split())),
    "R row names": HEADER + "".join(f'"{i}",{r}\n' for i, r in enumerate(BODY.split(), 1)),
    "R row names with gaps": HEADER + "".join(map("{},{}\n".format, "124589", BODY.split())),
    "R row names, shuffled": HEADER.replace("species", "class")
    + "".join(map("{},{}\n".format, "914285", BODY.split())),
    "no name for the label": "length,width\n" + BODY,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("batch", [20, 2**20])
def test_every_layout_gives_the_same_data(layout, batch, load, file, monkeypatch):
    monkeypatch.setattr("dasksub.data.importing.files._BATCH_CHARACTERS", batch)
    got = load(file(LAYOUTS[layout]))
    assert (got.x.tolist(), got.y) == (X, Y)


def test_blanks_inside_cells_do_not_pass_for_the_separator(load, file):
    got = load(file("colour,class\n" + "red,grade 1\nblue,grade 2\n" * 3))
    assert got.y == ["grade 1", "grade 2"] * 3
    got = load(file("a b c class\n" + "0,5 2 3 1\n1,5 5 6 0\n" * 3))
    assert got.x[:2].tolist() == [[0.5, 2, 3], [1.5, 5, 6]]


def test_compression_and_encodings(load, refuse, file):
    assert load(file(gzip.compress(TABLE.encode()), "a.CSV.gz")).y == Y
    assert "cut.csv.gz" in refuse(file(gzip.compress(TABLE.encode())[:-12], "cut.csv.gz"))
    assert "--encoding" in refuse(file(TABLE.encode("utf-16")))
    assert load("table.csv", "--encoding", "utf-16").y == Y


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("7,3.2,", "7,"), "line 4 has 2 values, but the table has 3 columns"),
        (TABLE.replace("7,3.2,", "7,1,3.2,"), "line 4 has 4 values"),
        (BODY.replace("5.1,3.5,", "5.1,"), "line 1 has 2 values"),
        (TABLE.replace("3.2,猫", "3.2,"), 'line 4: the label in column 3 ("species") is missing'),
        (TABLE.replace("3.2,猫", "3.2,?"), "line 4: the label"),
        (TABLE.replace("3.2", "3.2x"), 'line 4: column 2 ("width") holds numbers, but "3.2x"'),
        (TABLE.replace("3.2", "-inf"), 'line 4: column 2 ("width") is infinite'),
        (TABLE.replace("3.2", '"1,200"'), "thousands separator"),
        (re.sub(r"(?m)^([\d.]+)", r"\1 cm", TABLE), '"5.1 cm" is not a plain number'),
        (re.sub(r"(?m)^([\d.]+)", r"$\1", TABLE), '"$5.1" is not a plain number'),
        (TABLE.replace("3.2,猫", '3.2,"猫'), "line 4: a quotation mark is not closed"),
        (HEADER + "cm,cm,name\n" + BODY, "--skip 2"),
        ("400,410,origin\n" + BODY, "--header or --no-header"),
        ("0,1,2\n" + "3,4,0\n5,6,1\n" * 3, "--header or --no-header"),
        ("a;class\n1.200;x\n990;x\n2.350;y\n15;y\n", "--decimal"),
        (
            TABLE.replace(".", ",").replace("7,3", "7,0,3").replace("-3", "-3,0"),
            "line 1 has 3 values",
        ),
        (HEADER + "".join(map("{},{}\n".format, "914285", BODY.split())), "3 names for 4 columns"),
        ("a,b,class\n" + "0.5,1,2,0\n0.5,3,4,1\n" * 3, "3 names for 4 columns"),
        (HEADER + BODY.replace(",", "\t"), "line 1 looks like a header"),
        ("label,pixels\n" + "0,9,2,3,4,5\n1,6,7,8,9,9\n" * 3, "line 1 looks like a header"),
        (BODY.replace("\n", ";train\n"), 'such as "setosa;train" hold semicolons'),
        (TABLE.replace("3.3,setosa", "3.3,setosa;;"), '"setosa;;"'),
        ("0,1 2 3,Training\n1,4 5 6,Test\n" * 3, "hold blanks"),
        ("0,1 2 3 1\n1,4 5 6 0\n" * 3, "hold blanks"),
        (re.sub(r".+", r'"\g<0>"', TABLE), "each whole row in one cell"),
        (HEADER, "no data"),
        ("", "empty"),
        ("1\n2\n3\n", "single column"),
        (b"\x01\x00\x02" * 9, "not a text table"),
    ],
)
def test_faults_are_named_with_their_place(text, message, refuse, file, small_batches):
    assert message in refuse(file(text))


@pytest.mark.parametrize("row", ["{},{},Training", '{},"{}"', "{},[{}]"])
@pytest.mark.parametrize("header", [True, False])
def test_a_sample_in_one_cell_is_refused_with_code_that_reads_it(row, header, refuse, file):
    pixels = np.random.default_rng(0).integers(256, size=(9, 16))
    lines = [row.format(i % 3, " ".join(map(str, own))) for i, own in enumerate(pixels)]
    names = ",".join(["emotion", "pixels", "Usage"][: row.count(",") + 1])
    said = refuse(file("\n".join([names] * header + lines)))
    assert "holds 16 numbers in one cell" in said
    table = pd.read_csv("table.csv", header=0 if header else None)
    code = textwrap.dedent(said.split("run:\n")[1])
    exec(code, {"numpy": np, "dasksub": dasksub, "table": table, "y": table.iloc[:, 0]})
    np.testing.assert_array_equal(dasksub.open_dataset("data.zarr").read(np.arange(9)), pixels)


def test_flags_settle_what_is_ambiguous(load, refuse, file):
    assert load(file(BODY.replace("\n", ";a\n")), "--delimiter", "comma").y[0] == "setosa;a"
    assert load(file(HEADER + BODY.replace(",", "\t")), "--skip", 1).x.tolist() == X
    assert "has no line 8" in refuse(file(TABLE), "--skip", 8)
    assert load(file(HEADER + "cm,cm,name\n" + BODY), "--skip", 2).x.tolist() == X
    assert load(file(TABLE + "35.5,10\n"), "--skip", 8).x.tolist() == X
    assert load(file("400,410,origin\n" + BODY), "--header").y == Y
    assert load("table.csv", "--no-header").y == ["origin", *Y]
    assert load(file(TABLE.replace(",", ":")), "--delimiter", ":").x.tolist() == X
    assert load(file("1,200;a\n2,500;a\n3,125;b\n"), "--decimal", ",").x[0, 0] == 1.2


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_written_by_pandas(seed, load, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(
        "dasksub.data.importing.files._BATCH_CHARACTERS", int(rng.integers(30, 3000))
    )
    x = rng.normal(size=(400, 4)) * 10.0 ** rng.integers(-9, 9, size=4)
    x[300:][rng.random((100, 4)) < 0.05] = np.nan
    names = ["a b", "c", "#1", 'say "hi"', "x,y;z", "two\nlines"][: 2 + seed % 5]
    frame = pd.DataFrame(x).add_prefix("f").assign(label=rng.choice(names, 400))
    separator, decimal = [(",", "."), (";", ","), ("\t", ".")][seed % 3]
    frame.to_csv("a.txt", sep=separator, decimal=decimal, index=False, quoting=seed % 2)
    got = load("a.txt")
    np.testing.assert_array_equal(got.x, x)
    assert got.y == frame.label.tolist()


def test_a_late_fault_keeps_its_line_number(refuse, file, small_batches):
    rows = ['1.5,"a\nb"', "", "2.5,c"] * 200 + ["oops,c", "1,c"]
    assert "line 801: column 1" in refuse(file("\n".join(rows)), "--label", 2)


def test_amat_has_its_label_last(load):
    rows = np.column_stack([np.arange(40).reshape(10, 4) % 3, np.arange(10) % 2])
    np.savetxt("a.amat", rows, "%.8e", header="size: 10 5", comments="#")
    got = load("a.amat", "--shape", "2x2", "--order", "columns")
    assert got.y == [0, 1] * 5
    np.testing.assert_array_equal(got.x, rows[:, :4].reshape(10, 2, 2).transpose(0, 2, 1))


def test_limits(refuse, file, monkeypatch):
    assert "limit is 1,000,000" in refuse(file(("1," * 1_000_000 + "1\n") * 2))
    monkeypatch.setattr("dasksub.data.importing.files.MAX_LINE", 1000)
    assert "line of over 1,000" in refuse(file("1," * 2**21))


@pytest.mark.parametrize("separator", [",", "  "])
@pytest.mark.parametrize("odd", ["7", "0012", "9999", "32768", "-5", "+5", "1e2", "1.5", "NA"])
def test_short_integers_among_other_numerals(odd, separator, load, file, small_batches):
    rng = np.random.default_rng(0)
    cells = rng.integers(10 ** rng.integers(1, 5, (40, 3))).astype(str)
    cells[30, 1] = odd
    lines = [separator.join([*row, str(i % 2)]) for i, row in enumerate(cells)]
    got = load(file("\n".join(lines)), "--label", "last")
    np.testing.assert_array_equal(got.x, np.where(cells == "NA", "nan", cells).astype(float))


def test_a_name_may_start_with_a_tilde(data, file):
    data("import", file(TABLE, "~flowers.csv"), "--out", "~flowers.zarr")
    assert "setosa (3)" in data("info", "~flowers.zarr")
