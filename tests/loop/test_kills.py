"""One of each kind of fault. `benchmarks.kills` has hundreds."""

import pytest

from tests.faults import Trial

EMBEDDED = [
    [("kill", "worker")],
    [("cut", "agent")],
    [("kill", "broker")],
    [("cut", "server")],
    [("kill", "agent"), ("kill", "server")],
]
# `test_recovery` kills the whole server on both stacks.
PRODUCTION = [*EMBEDDED[:-1], [("kill", "agent")], [("kill", "database")], [("cut", "database")]]


@pytest.mark.parametrize("strikes", [EMBEDDED, PRODUCTION], ids=["embedded", "production"])
def test_after_kills_and_cuts_every_record_is_stored_exactly_once(tmp_path, strikes):
    with Trial(tmp_path, strikes is PRODUCTION, agents=1) as trial:
        for faults in strikes:
            trial.strike(faults)
        trial.check()
        assert trial.dropped_connections
