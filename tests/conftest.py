import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds mnist/, orl/, yaleb/, uci/ and other-formats/."""
    folder = os.environ.get("DASKSUB_TEST_DATA")
    if not folder:
        pytest.skip("set DASKSUB_TEST_DATA to run the tests on real data")
    return Path(folder).resolve()
