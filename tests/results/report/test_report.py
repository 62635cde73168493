import base64
import json
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import dasksub
from dasksub.store.reader import Failure


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.links, self.words = set(), [], ""
        self.feed(file.read_text("utf-8"))
        pictures = [link.partition(",")[2] for link in self.links if link.startswith("data:")]
        self.figures = [
            " ".join(ElementTree.fromstring(base64.b64decode(one)).itertext()) for one in pictures
        ]

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.words += data


def test_a_report_is_whole_and_needs_nothing_else(study, cli, tmp_path):
    assert cli("report", study.folder, "--samples", "--out", tmp_path / "r.html").exit_code == 0
    page = Page(tmp_path / "r.html")
    assert all(re.match("#|data:", link) for link in page.links)
    wanted = [
        study.table().rows[0][1],
        "McNemar",
        "only 120 rows train",
        "train_per_class",
        "numpy",
    ]
    assert all(words in page.words for words in [*wanted, study.datasets["digits"].fingerprint])
    drawn = " ".join(page.figures)
    assert all(word in drawn for word in ["Fraction corr", "Time per", "Predicted", "worst"])


def test_names_and_tracebacks_stay_text(planted, dataset_named, tmp_path):
    classes, traceback = ["<i>", "$a^$", "_數"], "<script>alert(1)</script>"
    path = dataset_named("<b>$x^$", classes=classes)
    failure = Failure("boom", traceback)
    results = planted(
        lambda row, _: failure if row["method"] == "knn" else "rwu",
        datasets=[path],
        methods={"name": ["nsc", "knn"]},
    )
    shutil.rmtree(path)
    results.report(tmp_path / "r.html", samples=True)
    page = Page(tmp_path / "r.html")
    assert page.tags.isdisjoint({"b", "i", "script"})
    assert all(words in page.words for words in ["<b>$x^$", traceback, "Samples are not shown"])
    assert all(name in " ".join(page.figures) for name in classes)


def test_a_run_that_has_just_begun_has_a_report(planted, tmp_path):
    methods = {"name": "nsc", "rank": [1, 2]}
    results = planted(
        lambda *_: "|", protocol={"name": "holdout", "validation": 0.1}, methods=methods
    )
    results.report(tmp_path / "r.html")
    assert "partial 0%" in Page(tmp_path / "r.html").words


def test_a_recreation_is_labelled_everywhere(planted, tmp_path):
    folder = planted(lambda *_: "rw", methods={"name": ["nsc", "knn"]}).folder
    (file,) = (folder / "sweeps").iterdir()
    manifest = json.loads(file.read_text())
    manifest["datasets"][0]["recreation"] = True
    file.write_text(json.dumps(manifest))
    results = dasksub.open_results(folder)
    assert results.to_frame()["recreation"].all()
    assert results.summary["recreation"].all()
    results.report(tmp_path / "r.html", samples=False)
    page = Page(tmp_path / "r.html")
    for words in [repr(results), repr(results.compare()), page.words, *page.figures]:
        assert "digits (re-created)" in " ".join(words.split())


def test_samples_are_in_a_report_only_when_asked_for(planted, cli, tmp_path, digit_arrays):
    x, y, x_test, y_test = digit_arrays
    dasksub.save_dataset(tmp_path / "d.zarr", x, y, test=(x_test * 77.125, y_test))
    quoted = "bad rows [[ 0.    77.125 ... 1.5e+03]\n [np.float64(77.125), -2.0]] in x[0]"
    folder = planted(
        lambda row, _: Failure("bad", quoted) if row["method"] == "knn" else "rw",
        datasets=[tmp_path / "d.zarr"],
        methods={"name": ["nsc", "knn"]},
    ).folder
    for flags in ([], ["--no-samples"], ["--samples"]):
        assert cli("report", folder, "--out", tmp_path / "r.html", *flags).exit_code == 0
        page, asked = Page(tmp_path / "r.html"), flags == ["--samples"]
        assert any("mistakes" in figure for figure in page.figures) == asked
        assert ("77.125" in page.words) == ("0 to 1234 " in page.words) == asked
        assert "in x[0]" in page.words and "range of the test rows" in page.words
    dasksub.open_results(folder).report(tmp_path / "r.html")
    assert not any("mistakes" in figure for figure in Page(tmp_path / "r.html").figures)
