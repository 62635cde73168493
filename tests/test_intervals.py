import numpy as np
import pytest
from scipy import stats

from dasksub.intervals import wilson


@pytest.mark.parametrize(("right", "n"), [(0, 5), (1, 1), (37, 60), (9820, 10000)])
def test_the_interval_is_wilsons(right, n):
    expected = stats.binomtest(right, n).proportion_ci(method="wilson")
    np.testing.assert_allclose(wilson(right / n, n), expected, atol=1e-12)
