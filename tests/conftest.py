import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import THOROUGH, missing

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    if not THOROUGH:
        config.hook.pytest_deselected(items=[one for one in items if one.get_closest_marker("thorough")])
        items[:] = [one for one in items if not one.get_closest_marker("thorough")]


@pytest.fixture(scope="session")
def shared_data():
    """Real public recordings, which are not ours to ship."""
    folder = Path(os.environ.get("LISTENPOST_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        missing(f"real recordings in {folder}")
    return folder


@pytest.fixture(scope="session")
def postgres_cluster():
    from tests.services import Postgres

    with Postgres() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    """Its `url()` is a fresh place for LISTENPOST_STORAGE_URL."""
    from tests.s3 import running_seaweed

    with running_seaweed(tmp_path_factory.mktemp("seaweed")) as running:
        yield running
