from contextlib import closing

import pytest

from listenpost_edge.agent.outbox import Outbox
from listenpost_edge.agent.state import State
from tests.edge.agent.field import START, Field


@pytest.fixture
def field(tmp_path):
    with closing(Field(tmp_path)) as field:
        yield field


@pytest.fixture
def state(tmp_path):
    with closing(State(tmp_path)) as state:
        state.execute("PRAGMA synchronous=OFF")
        yield state


@pytest.fixture
def outbox(state):
    return Outbox(state, lambda: START)
