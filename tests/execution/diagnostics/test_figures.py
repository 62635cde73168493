"""What the tab is sent, against the tables that `show` prints."""

import json
from dataclasses import replace

import numpy as np
import pytest

import dasksub
from dasksub.execution.diagnostics.figures import figures
from dasksub.results.tables.chosen_settings import choices_table

KNN = {"name": "knn", "n_neighbors": [1, 5, 40, 90]}


def sent(sweep, *, live):
    plan = dasksub.plan(sweep)
    found = figures(plan, plan.store.manifests(latest_only=True)[0], live=live)
    return json.loads(json.dumps(found, allow_nan=False))["tables"]


@pytest.fixture
def sets_path(tmp_path, digit_arrays):
    x, y, x_test, y_test = digit_arrays
    sets = {"plain": (x_test, y_test), "<moved>": (np.roll(x_test, 1, 2), y_test)}
    dasksub.save_dataset(tmp_path / "sets.zarr", x, y, test=sets)
    return tmp_path / "sets.zarr"


@pytest.mark.parametrize(
    "protocol",
    [
        {"name": "predefined", "validation": 0.4, "search": "halving"},
        {"name": "kfold", "folds": 2, "validation": 0.2, "tune_on": "macro_f1"},
    ],
)
def test_a_tuned_row_is_the_tables_cell_and_names_its_choice(sweep_of, run, sets_path, protocol):
    methods = [KNN | {"label": "Near"}, {"name": "knn", "n_neighbors": 2}]
    sweep = sweep_of(datasets=[sets_path], protocol=protocol, methods=methods, repeats=2)
    results = run(sweep)
    metrics = ["accuracy", *filter(None, [protocol.get("tune_on")])]
    for live in False, True:
        for metric, table in zip(metrics, sent(sweep, live=live), strict=True):
            printed = results.table(metric, spread=True)
            assert printed.title.startswith(table["title"])
            assert {
                (table["conditions"][row["condition"]].removeprefix("sets, "), row["name"]): row[
                    "text"
                ]
                for row in table["rows"]
            } == {
                (row[0], name): cell
                for row in printed.rows
                for name, cell in zip(printed.header[1:], row[1:], strict=True)
            }
    tuned, choices = table["rows"][0], choices_table(results)
    assert tuned["name"] == "Near (tuned)" and tuned["choices"] == [2, 2]
    assert tuned["chosen"] == choices.rows[0][choices.header.index("chosen")]
    remarks = [one["remark"] for one in tuned["candidates"]]
    assert ("stopped after" in remarks[-1]) == ("search" in protocol)
    assert ("F1" in tuned["tuned_on"]) == ("tune_on" in protocol)


def test_unfinished_rows_pool_their_samples_for_each_test_set(sweep_of, run, sets_path):
    def sweep(max_test):
        protocol = {"name": "predefined", "max_test": max_test}
        return sweep_of(datasets=[sets_path], protocol=protocol, methods=[{"name": "knn"}])

    frame = run(sweep(100)).to_frame(by="test_set")
    plan = dasksub.plan(sweep(400))
    stored = plan.store.manifests(latest_only=True)[0]
    manifest = replace(plan.manifest, datasets=stored.datasets, splits=stored.splits)
    (table,) = figures(plan, manifest, live=True)["tables"]
    (*sets, mean), share = table["rows"], frame["n_test"].sum() / 400
    assert [row["figure"][0] for row in sets] == pytest.approx(list(100 * frame["accuracy"]))
    assert {(row["open"], row["done"]) for row in table["rows"]} == {(True, share)}
    assert mean["figure"] is None
    (ended,) = figures(plan, manifest, live=False)["tables"]
    assert [row["text"] for row in ended["rows"]] == [f"partial {share:.0%}"]


def test_an_open_choice_has_no_test_figure(sweep_of, run):
    protocol = {"name": "predefined", "validation": 0.2}
    run(sweep_of(protocol=protocol, methods=[KNN | {"n_neighbors": [1, 90]}]))
    plan = dasksub.plan(sweep_of(protocol=protocol, methods=[KNN]))
    (row,) = figures(plan, plan.manifest, live=True)["tables"][0]["rows"]
    assert (row["figure"], row["text"], row["choices"]) == (None, "", [0, 1])
    assert [one["name"] for one in row["candidates"] if one["text"]] == [
        "n_neighbors=1",
        "n_neighbors=90",
    ]
