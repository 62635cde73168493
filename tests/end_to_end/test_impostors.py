import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import dasksub


@pytest.mark.parametrize("name", ["predefined", "kfold", "leave_one_out"])
def test_impostors_count_only_in_the_rejection(name, sweep_of, run):
    protocol = {"name": name, "impostors": 0.4, "max_test": 60}
    results = run(sweep_of(protocol=protocol, methods=[{"name": "nsc"}, {"name": "knn"}]))
    frame, samples = results.to_frame(), results.samples("digits").compute()
    areas = results.metrics("digits").rejection_auc.values.ravel()
    for config, row in frame.iterrows():
        own = samples.isel(config=config, repeat=0)
        label, prediction, impostor = own.label.values, own.prediction.values, own.impostor.values
        assert len(set(label[impostor])) == 4
        assert not set(label[impostor]) & {*label[~impostor], *prediction}
        assert row.accuracy == np.mean((label == prediction)[~impostor]) > 0.8
        assert row.n_test == np.sum(~impostor)
        assert areas[config] == pytest.approx(roc_auc_score(~impostor, own.confidence))


def test_under_leave_one_out_an_impostor_meets_all_the_enrolled_rows(sweep_of, run, digits_path):
    protocol = {"name": "leave_one_out", "impostors": 0.5, "max_test": 60}
    results = run(sweep_of(protocol=protocol, methods=[{"name": "crc", "alpha": 0.1}]))
    own, dataset = results.samples("digits").compute().squeeze(), dasksub.open_dataset(digits_path)
    x, y = dataset.read(np.arange(600)), dataset.labels()
    impostors = own.row.values[own.impostor.values]
    enrolled = ~np.isin(y, y[impostors])
    expected = dasksub.CRC(alpha=0.1).fit(x[enrolled], y[enrolled]).classify(x[impostors])
    np.testing.assert_allclose(own.confidence.sel(sample=impostors), expected.confidence, atol=1e-4)
