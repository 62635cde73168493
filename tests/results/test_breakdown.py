"""Views by test set and metadata, against scikit-learn on the same rows."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier

import dasksub
from dasksub import InputError

ORACLES = {"knn": KNeighborsClassifier(1), "LDA": LinearDiscriminantAnalysis()}


@pytest.fixture(scope="module")
def parts(digit_arrays):
    x, y, x_test, y_test = (one.astype(float) if one.ndim > 1 else one for one in digit_arrays)
    noise = np.random.default_rng(0).normal(0, 4, x_test.shape)
    sets = {
        "noisy": (np.clip(x_test + noise, 0, 16), y_test),
        "bright": (x_test[:120] * 16.1, y_test[:120]),
        "copied": (x[:50], y[:50]),
    }
    return x, y, sets


@pytest.fixture(scope="module")
def results(client, parts, tmp_path_factory):
    x, y, sets = parts
    folder = tmp_path_factory.mktemp("sets")
    angles = np.arange(len(y) + sum(len(own) for _, own in sets.values())) % 30
    dasksub.save_dataset(folder / "d.zarr", x, y, test=sets, metadata={"angle": angles})
    methods = [
        {"name": "knn", "n_neighbors": 1},
        {"name": "sklearn.discriminant_analysis:LinearDiscriminantAnalysis", "label": "LDA"},
    ]
    sweep = {"results": folder / "r", "datasets": [folder / "d.zarr"], "methods": methods}
    return dasksub.run(sweep, client=client, progress=False)


@pytest.fixture(scope="module")
def truth(parts):
    """A row for each test sample, with whether each method is right."""
    x, y, sets = parts
    rows, labels = (np.concatenate(side) for side in zip(*sets.values(), strict=True))
    names = np.repeat(list(sets), [len(own) for _, own in sets.values()])
    frame = pd.DataFrame({"test_set": names, "label": labels})
    for name, oracle in ORACLES.items():
        oracle.fit(x.reshape(len(x), -1), y)
        frame[name] = oracle.predict(rows.reshape(len(rows), -1)) == labels
    return frame.assign(angle=(len(y) + frame.index) % 30)


@pytest.mark.parametrize("by", [["test_set"], ["angle"], ["test_set", "label"]])
def test_each_value_has_its_own_accuracy(results, truth, by):
    found = results.to_frame(by=by).pivot(index=by, columns="method_label", values="accuracy")
    expected = truth.groupby(by)[list(found)].mean()
    np.testing.assert_allclose(found.loc[expected.index], expected)
    assert len(found) == len(expected)


def test_a_protocol_that_pools_the_parts_has_one_figure_for_all_rows(results, run, tmp_path):
    protocol, data = {"name": "kfold", "folds": 2}, results.folder.parent / "d.zarr"
    sweep = {"results": tmp_path, "datasets": [data], "methods": [{"name": "knn"}]}
    pooled = run(sweep | {"protocol": protocol})
    accuracy = pooled.to_frame()["accuracy"].item()
    assert pooled.table(spread=False).rows == [["d", f"{100 * accuracy:.1f}"]]
    assert "noisy" in str(pooled.table(by="test_set"))


def test_one_class_has_no_macro_f1(results):
    table = results.table(metric="macro_f1", by="label")
    assert {cell for row in table.rows for cell in row[1:]} == {"-"}
    assert "fewer than two classes" in " ".join(str(table).split())


def test_a_table_has_the_test_sets_unasked_and_their_unweighted_mean(results, truth):
    each = 100 * truth.groupby("test_set", sort=False)[list(ORACLES)].mean()
    each.loc["mean"] = each.mean()
    table = results.table(spread=False)
    assert table.header == ["test_set", *ORACLES]
    assert table.rows == [[name, *(f"{v:.1f}" for v in row)] for name, *row in each.itertuples()]
    assert results.table(by=[], spread=False).rows[0][1] == f"{100 * truth['knn'].mean():.1f}"


def test_a_number_is_cut_into_ranges(results, truth, cli):
    shown = cli("show", results.folder, "--by", "angle:9,19", "--no-spread").stdout
    middle = 100 * truth.query("9 < angle <= 19")["knn"].mean()
    assert f"9 < angle <= 19 {middle:.1f}" in " ".join(shown.split())
    with pytest.raises(InputError, match='Did you mean "angle"'):
        results.table(by="angel")


def test_pairs_are_tested_inside_each_value(results, truth):
    comparison = results.compare("knn", "LDA")
    for row in comparison.pairs.itertuples():
        own = truth[truth["test_set"] == row.test_set]
        only_a, only_b = (own.knn & ~own.LDA).sum(), (own.LDA & ~own.knn).sum()
        assert (row.n_test, row.only_a, row.only_b) == (len(own), only_a, only_b)
        assert row.p == pytest.approx(stats.binomtest(only_a, only_a + only_b).pvalue)
    assert len(comparison.pairs) == 3
    assert comparison.means["difference"].item() == pytest.approx(
        comparison.pairs["difference"].mean()
    )


def test_any_method_with_scores_has_top_k_auc_and_worst_mistakes(results, parts, truth):
    x, y = parts[2]["noisy"]
    scores = ORACLES["LDA"].decision_function(x.reshape(len(x), -1))
    own = results.filter(method="LDA", test_set="noisy")
    found = own.metrics("d", top_k=2).squeeze()
    auc = metrics.roc_auc_score(y[:, None] == range(10), scores)
    assert found["auc"].item() == pytest.approx(auc, abs=1e-3)  # stored scores are rounded
    assert found["top_k"].values[1] == metrics.top_k_accuracy_score(y, scores, k=2)
    wrong = (~truth["LDA"][: len(y)]).sum()
    title = " ".join(own.plot.mistakes(2, figure=Figure()).get_suptitle().split())
    assert title.endswith(f"test_set=noisy: the worst 2 of {wrong} mistakes")


def test_the_checks_name_the_test_set(results):
    said = " ".join(repr(results).split())
    assert 'the test set "bright" is far' in said
    assert '"noisy" is far' not in said
    assert "By test set: copied (50 of 50)." in said
