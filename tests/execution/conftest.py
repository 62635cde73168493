import signal

import pytest

from tests.execution.runs import Study


@pytest.fixture
def study_of(tmp_path):
    """Makes a study, and ends whatever a failed test left running."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # if ignored here, it is in runs too
    studies = []

    def make(*extra_methods):
        studies.append(Study(tmp_path / f"study{len(studies)}", *extra_methods))
        return studies[-1]

    yield make
    for study in studies:
        study.end_processes()
