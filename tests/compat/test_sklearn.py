import numpy as np
import pytest
from sklearn.pipeline import make_union
from sklearn.svm import SVC

from dasksub.compat.sklearn import check_parameters, fitted_gamma
from dasksub.estimators import support_vectors

X, Y = np.random.default_rng(0).normal(0, 3, size=(30, 4)), np.arange(30) % 3


def test_svc_keeps_its_gamma_in__gamma():
    assert fitted_gamma(SVC().fit(X, Y)) == pytest.approx(1 / (4 * X.var()))


def test_without__gamma_the_svc_predicts_by_itself():
    assert support_vectors.classify(object(), X) is None


def test__validate_params_checks_before_any_fit():
    check_parameters(SVC())
    with pytest.raises(ValueError, match="'C' parameter"):
        check_parameters(SVC(C=-1))


def test_without__validate_params_nothing_is_refused():
    check_parameters(object())
    check_parameters(make_union("passthrough"))  # which has the method, but no constraints
