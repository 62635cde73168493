import pytest

from dasksub.stages.base import digest
from dasksub.stages.registry import METHODS


@pytest.mark.parametrize(
    ("name", "given", "revised"),
    [
        *((name, {}, True) for name in ("nsc", "robust_nsc", "src", "robust_src", "crc")),
        *((name, {"alpha": 0.5}, False) for name in ("nsc", "src", "robust_src", "crc")),
        ("nsc", {"rank": 3}, False),
        ("nsc", {"rank": "full"}, True),
        ("nsc", {"alpha": 0}, True),
        ("nsc", {"rank": "full", "alpha": 0}, False),
        ("robust_nsc", {"rank": 3}, False),
    ],
)
def test_new_rules_change_only_the_keys_that_follow_them(name, given, revised):
    method = METHODS[name](**given)
    plain = {key: 3 if key == "mu" else value for key, value in method.parameters.items()}
    assert (method.identity != digest(name, 1, plain)) == revised
    assert method.fit_identity == METHODS[name]().fit_identity
