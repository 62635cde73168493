from pathlib import Path

import numpy as np
import pytest

from dasksub.errors import InputError
from dasksub.execution.clusters.profiles import choose_target, load_profile

PROFILES = sorted((Path(__file__).parents[3] / "cluster").glob("*.toml"))
SLURM = {"kind": "slurm", "jobs": 2, "cores": 4, "memory": "8GB", "walltime": "01:00:00"}


def test_the_shipped_profiles_load():
    assert [load_profile(file).kind for file in PROFILES] == ["local", "pbs", "slurm", "ssh"]


def test_a_profile_from_python_may_use_pythons_types():
    options = {"pair": ("host", 0)}
    given = {"jobs": np.int64(3), "folder": Path("logs"), "walltime": None, "options": options}
    profile = load_profile(SLURM | given)
    assert (profile.jobs, profile.folder, profile.walltime) == (3, "logs", None)
    assert profile.options == options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 2, "scheduler": "tcp://a:1"}, "workers and scheduler each say"),
        ({"workers": 0}, "workers = 0 is not allowed"),
        ({"workers": 10**6}, "1024"),
        ({"tls": ("a", "b", "c")}, "go with a scheduler"),
        ({"scheduler": "a:1", "tls": ("absent", "b", "c")}, "TLS file absent"),
        ({"cluster": "absent.toml"}, "Cannot read the cluster profile absent.toml"),
        ({"cluster": "~nobody-here/a.toml"}, "Cannot read the cluster profile ~nobody-here"),
        ({"scheduler": "a:1", "tls": ("ca", "cert")}, "three paths"),
        ({"cluster": __file__}, "not valid TOML"),
        ({"cluster": {}}, "needs kind"),
        ({"cluster": {"kind": "slrum"}}, 'Did you mean "slurm"'),
        ({"cluster": {"kind": "ssh"}}, "hosts is missing"),
        ({"cluster": SLURM | {"core": 1}}, 'Did you mean "cores"'),
        ({"cluster": SLURM | {"queue": "a"}}, r"under \[options\]"),
        ({"cluster": SLURM | {"memory": 8}}, "a size with its unit"),
        ({"cluster": SLURM | {"memory": "8"}}, "a size with its unit"),
        ({"cluster": SLURM | {"memory": "1e999GB"}}, "a size with its unit"),
        ({"cluster": SLURM | {"memory": "nanGB"}}, "a size with its unit"),
        ({"cluster": SLURM | {"walltime": "30:00"}}, 'like "02:00:00"'),
        ({"cluster": SLURM | {"walltime": "00:00:59"}}, 'like "02:00:00"'),
    ],
)
def test_a_bad_choice_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        choose_target(**options)
