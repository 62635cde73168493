import pytest
from distributed import Client, LocalCluster

from dasksub.execution import private_pages


@pytest.fixture
def private_client(tmp_path):
    """On a scheduler whose pages need a secret, as on those that a run starts."""
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    options |= {"local_directory": str(tmp_path), "memory_limit": 0, "processes": False}
    options |= {"scheduler_kwargs": {"preload": [private_pages.__name__]}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected
