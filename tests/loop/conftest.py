import pytest

from tests.stack import Server


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as running:
        yield running.log_in()
