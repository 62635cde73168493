"""What becomes of a table's columns."""

import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

N = 30
RNG = np.random.default_rng(0)
SIZE = RNG.normal(size=N).round(3)
KIND = ["a", "b", "c"] * 10


def table(name="table.csv", header=True, **columns):
    pd.DataFrame(columns).to_csv(name, index=False, header=header)
    return name


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (range(1, N + 1), "only numbers the rows"),
        (RNG.permutation(N), "only numbers the rows"),
        (np.cumsum(RNG.integers(1, 9, N)), "only numbers the rows"),
        ([f"P{i}" for i in range(N)], "holds names or free text"),
        (
            ["seen at the north gate after rain", "not seen by anyone that day at all"] * 15,
            "free text",
        ),
        (["2024-01-31", "2024-02-01"] * 15, "holds dates"),
        (["31.01.2024 10:15", "1/2/24", "3 Mar 2024"] * 10, "holds dates"),
        ([""] * N, "is empty"),
    ],
)
@pytest.mark.parametrize("header", [True, False])
def test_ids_dates_and_prose_are_dropped_aloud(values, reason, header, load):
    got = load(table(header=header, first=values, size=SIZE, kind=KIND))
    assert (got.x.ravel().tolist(), got.y) == (SIZE.tolist(), KIND)
    assert "Dropped column 1" in got.said
    assert reason in got.said


def test_ids_by_name_and_on_suspicion(load):
    numbers = RNG.permutation(1000)[:N]
    assert "is an id" in load(table(size=SIZE, patient_id=numbers, label=KIND)).said
    assert load("table.csv", "--keep", "patient_id").x[:, 1].tolist() == numbers.tolist()
    assert "may be an id" in load(table(code=numbers, size=SIZE, label=KIND)).said
    assert "may hold dates" in load(table(size=SIZE, t=20240101 + numbers % 9, label=KIND)).said


def test_a_copy_of_the_label_is_dropped(load):
    got = load(table(size=SIZE, other=sorted(KIND), kind=KIND, target=[2, 0, 1] * 10))
    assert 'Dropped column 3 ("kind"), which repeats the label' in got.said
    assert got.x.shape == (N, 4)
    assert load("table.csv", "--keep", "kind").x.shape == (N, 7)


def test_an_id_that_repeats_is_dropped_unless_it_is_the_label(load):
    half = pd.DataFrame({"size": SIZE[:15], "label": KIND[:15]})
    pd.concat([half, half]).to_csv("joined.csv")
    assert load("joined.csv").x.ravel().tolist() == [*SIZE[:15]] * 2
    assert load(table(size=SIZE, visit_id=np.arange(N) // 2, label=KIND)).x.shape == (N, 1)
    assert load(table(size=SIZE, person_id=[4, 5, 6] * 10)).y == [4, 5, 6] * 10


def test_what_only_looks_like_labels_is_refused(refuse):
    flags = pd.get_dummies(KIND, dtype=int).to_dict("list")
    assert "columns 2 to 4 seem to be one-hot" in refuse(table(size=SIZE, **flags))
    assert "sum up the others" in refuse(table(size=[*SIZE, 9], label=[*KIND, "Total"]))
    said = refuse(table(size=SIZE, label=KIND), "--test", table("test.csv", size=SIZE, b=SIZE))
    assert "different headers" in said
    train = table(size=SIZE, b=SIZE, label=KIND)
    assert 'test.csv has no column "label"' in refuse(train, "--test", "test.csv")


def test_a_zipped_table(load):
    assert load(table("a.csv.zip", size=SIZE, label=KIND)).x.ravel().tolist() == SIZE.tolist()


def test_a_short_file_of_words_loses_no_row(load, refuse, file):
    files = [file("x,a\no,b\n" * 5), "--test", file("x,a\no,b\n", "test.csv"), "--label", 2]
    assert "--no-header" in refuse(*files)
    assert load(*files, "--no-header").parts == [0] * 10 + [2] * 2


def test_categories_share_one_coding_and_gaps_stay_missing(load, file, small_batches):
    train = file("colour,size,class\nred,1,a\nblue,?,a\n,3,b\nred,NA,b\n")
    test = file("class,Size,colour\nb,5,green\na,,blue\n", "test.csv")
    got, nan = load(train, "--test", test), np.nan
    expected = [
        [0, 0, 1, 1],
        [1, 0, 0, nan],
        [nan] * 3 + [3],
        [0, 0, 1, nan],
        [0, 1, 0, 5],
        [1, 0, 0, nan],
    ]
    np.testing.assert_array_equal(got.x, expected)
    assert (got.y, got.parts) == (list("aabbba"), [0, 0, 0, 0, 2, 2])
    assert "6 of the feature values. They stay missing" in got.said
    names = xr.open_zarr("out.zarr").x.attrs["feature_names"]
    assert names == ["colour=blue", "colour=green", "colour=red", "size"]


def test_a_text_column_that_starts_empty(load, small_batches):
    got = load(table(size=SIZE, note=[""] * 28 + ["x", "y"], weight=SIZE, label=KIND))
    np.testing.assert_array_equal(got.x[-3:, 1:3], [[np.nan, np.nan], [1, 0], [0, 1]])


def test_numbers_as_categories_and_as_marks(load):
    table(code=[10, 2, -9] * 10, size=SIZE, label=sorted(KIND))
    assert load("table.csv", "--categorical", 1).x[:3, :3].tolist() == np.eye(3)[::-1].tolist()
    assert np.isnan(load("table.csv", "--missing", -9).x[:3, 0]).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("written", "flags", "classes"),
    [
        (["10", "9", "-1"], [], [-1, 9, 10]),
        (["1.0", "2.000e+00", "1"], [], [1, 2]),
        (["007", "07", "7"], [], ["007", "07", "7"]),
        (["1.1", "1.10", "2"], [], ["1.1", "1.10", "2"]),
        (["None", "Ελλάδα", "[red]x"], [], ["[red]x", "None", "Ελλάδα"]),
        (["caf\u00e9", "cafe\u0301", "tea"], [], ["café", "tea"]),
        (["NA", "EU", "AS"], ["--missing", "?"], ["AS", "EU", "NA"]),
    ],
)
def test_class_names_survive(written, flags, classes, load):
    got = load(table(size=SIZE, label=written * 10), *flags)
    assert got.dataset.classes.tolist() == classes
    assert all(f"{name} (" in got.said for name in classes)


def test_odd_spellings_are_shown(load):
    said = load(table(size=SIZE, label=["cat", "Cat", "\x1b[31mdog"] * 10)).said
    assert '"cat" and "Cat" are spelled differently' in said
    assert "\\x1b[31mdog" in said


def test_the_label_is_found_only_where_it_is_plain(load, refuse):
    codes = [0, 1] * 15
    assert load(table(header=False, a=codes, b=SIZE)).y == codes
    assert load(table(a=codes, target=KIND, c=codes[::-1])).y == KIND
    assert load(table(header=False, age=RNG.integers(20, 90, N), b=SIZE, c=codes)).y == codes
    said = refuse(table(header=False, a=KIND, b=SIZE, c=codes))
    assert "--label 1 " in said
    assert "--label 3 " in said
    assert "--label 2 " not in said
    assert load("table.csv", "--label", "last").y == codes
    assert "not plain" in refuse(table(target=codes, label=KIND, b=SIZE))
    assert "30 different values in 30 rows" in refuse(table(a=codes, b=SIZE), "--label", "b")
    assert "two classes" in refuse(table(b=SIZE, label=["a"] * N))


def test_a_table_of_words_with_and_without_header(load):
    for header in (True, False):
        got = load(table(header=header, left=["x", "o"] * 15, kind=KIND), "--label", "last")
        assert (got.x.tolist(), got.y) == ([[0, 1], [1, 0]] * 15, KIND)


def test_several_files_and_a_column_of_parts(load, refuse):
    table("a.csv", False, id=range(N), size=SIZE, kind=KIND)
    table("b.csv", False, size=-SIZE, kind=KIND)
    assert "b.csv has 2 columns, but a.csv has 3" in refuse("a.csv", "b.csv")
    assert load("a.csv", "b.csv", "--drop", 1).x.ravel().tolist() == [*SIZE, *-SIZE]
    assert "given twice" in refuse("a.csv", "--test", "./a.csv")
    got = load(table(size=SIZE, label=KIND, split=["train", "test", "val"] * 10))
    assert (got.x.shape, got.parts) == ((N, 1), [0, 2, 1] * 10)
    assert "only one has" in refuse("table.csv", table("c.csv", width=SIZE, label=KIND))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--label", "knid"], 'Did you mean "kind"'),
        (["--drop", "9"], "from 1 to 2"),
        (["--label", "2", "--drop", "2"], "both dropped and used"),
        (["--drop", "size"], "no feature"),
        (["--shape", "2x2"], "needs 4"),
        (["--resize", "2x2"], "--resize does not apply"),
    ],
)
def test_bad_flags(flags, message, refuse):
    assert message in refuse(table(size=SIZE, kind=KIND), *flags)


def test_workbook(load, refuse):
    book = openpyxl.Workbook()
    book.active.append(["See the next sheet."])
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["size", "kind"], *zip(SIZE.tolist(), KIND, strict=True), []):
        sheet.append(row)
    sheet["A5"] = None
    book.save("a.xlsx")
    got = load("a.xlsx")
    np.testing.assert_array_equal(got.x.ravel(), [SIZE[0], np.nan, *SIZE[2:]])
    book.copy_worksheet(sheet)["B6"] = None
    book.save("a.xlsx")
    assert "--sheet" in refuse("a.xlsx")
    assert "row 6: the label" in refuse("a.xlsx", "--sheet", "Data Copy")


def test_a_formula_without_a_result_is_not_a_gap(refuse):
    book = openpyxl.Workbook()
    for row in (["a", "b", "label"], *([1.5, "=A2*2", kind] for kind in KIND)):
        book.active.append(row)
    book.save("a.xlsx")
    assert "row 2" in refuse("a.xlsx")


def test_parquet(load):
    frame = pd.DataFrame({"size": SIZE.astype("f4"), "flag": [True, False] * 15})
    frame = frame.assign(day=pd.Timestamp("2024-01-01"), label=["NA", "EU"] * 15)
    frame.iloc[[5, 2, 3, 8, 0, 1]].to_parquet("a.parquet")
    got = load("a.parquet")
    np.testing.assert_array_equal(got.x[:, 0], SIZE.astype("f4")[[5, 2, 3, 8, 0, 1]])
    assert (got.x.shape, got.y[:2]) == ((6, 3), ["EU", "NA"])


def test_parquet_lists_are_features(load, refuse):
    vectors = list(np.outer(SIZE, [1, 2, 3]))
    pd.DataFrame({"embedding": vectors, "label": KIND}).to_parquet("a.parquet")
    np.testing.assert_array_equal(load("a.parquet").x, vectors)
    pd.DataFrame({"embedding": [*vectors[1:], [1.0]], "label": KIND}).to_parquet("a.parquet")
    assert "differ in length" in refuse("a.parquet")


ARFF = """% A comment
@RELATION test
@attribute 'a size' integer
@attribute\tcolour\t{red, 'sky, blue'}
@attribute seen date "yyyy-MM-dd"
@attribute kind {1, 'NA', unused}
@data
1.5,'sky, blue',2024-01-01,1
?,red,2024-01-02,NA
{0 3, 2 2024-01-03}
{1 ?, 2 2024-01-04, 3 NA}
"""


def test_arff(load, refuse, file):
    got = load(file(ARFF, "a.arff"))
    np.testing.assert_array_equal(
        got.x, [[1.5, 0, 1], [np.nan, 1, 0], [3, 1, 0], [0, np.nan, np.nan]]
    )
    assert got.y == ["1", "NA", "1", "NA"]
    assert "line 9: it has a value" in refuse(file(ARFF.replace("?,red", "?,pink"), "a.arff"))
    assert "line 9: it does not have" in refuse(file(ARFF.replace("?,red", "red"), "a.arff"))


@pytest.mark.parametrize(
    "row",
    [
        "{}\t{} {}",
        "{},{},{},",
        "{}, {} ,{} % it's, so",
        "{},{},{}, {{1}}",
        "{{0 {}, 1 {},2 {}}}, {{1.0}} % sparse",
    ],
)
def test_arff_is_split_into_words_as_weka_does(row, load, refuse, file):
    head = (
        "@relation two words % r\n@attribute a real % cm\n@attribute 'b %' numeric {0.5}\n"
        "@ATTRIBUTE kind{p\t'q, 5%',} % two\n@data % rows\n"
    )
    rows = [(0.5, 1, "p"), (2, 3, "'q, 5%'"), (4, 5, "p")]
    text = head + "".join(row.format(*values) + "\n" for values in rows)
    got = load(file(text, "a.txt"))
    assert (got.x.tolist(), got.y) == ([[0.5, 1], [2, 3], [4, 5]], ["p", "q, 5%", "p"])
    assert "line 9: this instance has the weight {2}" in refuse(file(text + "1,2,p,{2}", "a.txt"))
    assert load("a.txt", "--skip", 9).y == got.y
    assert "relational attributes" in refuse(file(text.replace("a real", "a relational"), "a.txt"))


def test_a_counter_that_starts_again_in_each_class_is_noted(load):
    assert "may number the rows" in load(table(n=np.arange(30) % 15, a=SIZE, label=KIND)).said
    assert "may number the rows" not in load(table(n=np.arange(30) % 3, a=SIZE, label=KIND)).said


def test_parquet_records_are_refused_until_dropped(load, refuse):
    pd.DataFrame({"box": [{"w": 1}] * 30, "a": SIZE, "label": KIND}).to_parquet("a.parquet")
    assert "--drop 1" in refuse("a.parquet", "--keep", "box")
    np.testing.assert_array_equal(load("a.parquet", "--drop", 1, "--skip", 1).x[:, 0], SIZE[1:])


def test_accents_give_one_dataset_however_they_are_composed(load):
    def saved(form, name):
        size, kind, gap, *classes = unicodedata.normalize(form, "größe é né ä ö ü").split()
        colours = [gap, "b", *classes[:1]] * 10
        return table(name, **{size: SIZE, "colour": colours, kind: np.repeat(classes, 10)})

    composed = load(saved("NFC", "a.csv"), "--label", "é", "--missing", "né").dataset
    for typed in ("NFC", "NFD"):
        flags = unicodedata.normalize(typed, "--label é --missing né").split()
        assert load(saved("NFD", "b.csv"), *flags).dataset.fingerprint == composed.fingerprint
    assert load("b.csv", "--test", "a.csv", "--label", "é").dataset.classes.tolist() == [*"äöü"]


@pytest.mark.parametrize("decimal", [".", ","])
def test_a_numeric_mark_is_missing_in_any_spelling(decimal, load, refuse):
    codes = [10.0, 2.0, -9.0] * 10
    frame = pd.DataFrame({"code": codes, "size": SIZE, "label": sorted(KIND)})
    frame.to_csv("table.csv", sep=";", decimal=decimal, index=False)
    np.testing.assert_array_equal(load("table.csv", "--missing", -9).x[:3, 0], [10, 2, np.nan])
    one_hot = load("table.csv", "--missing", -9, "--categorical", "code").x[:3, :-1]
    np.testing.assert_array_equal(one_hot, [[0, 1], [1, 0], [np.nan, np.nan]])
    assert "line 4: the label" in refuse("table.csv", "--missing", -9, "--label", "code")


def test_infinity_can_mark_a_missing_value(load):
    got = load(table(size=[np.inf, *SIZE[1:]], label=KIND), "--missing", "inf")
    np.testing.assert_array_equal(got.x[:, 0], [np.nan, *SIZE[1:]])


def test_categories_that_never_train_are_noted(load, file):
    def table(name, *sexes):
        rows = (f"{i * i % 7}.5,{sexes[i % 2]},{'abc'[i % 3]}\n" for i in range(12))
        return file("size,sex,class\n" + "".join(rows), name)

    train = table("train.csv", "male", "female")
    assert "No training row" not in load(train, "--test", table("same.csv", "male", "male")).said
    said = " ".join(load(train, "--test", table("other.csv", "M", "female")).said.split())
    assert "No training row has sex=M. Check" in said


def test_keep_is_offered_only_where_it_works(load):
    for n_rows, works in [(30, True), (1002, False)]:
        name = table(who=[f"n{i}" for i in range(n_rows)], a=0.5, label=["p", "q"] * (n_rows // 2))
        assert ("--keep" in load(name).said) == works
