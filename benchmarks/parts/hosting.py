"""A study's pages and jobs in this process, where a job's start-up can be left out."""

from contextlib import contextmanager

from starlette.testclient import TestClient

from listenpost_server.people import logins
from listenpost_server.settings import Settings
from listenpost_server.study import Study
from listenpost_server.web.app import create_app
from listenpost_server.web.common import cookie_name


def _raise_errors(response):
    assert not response.is_error, response.read()[-1500:]


@contextmanager
def hosted(folder):
    """The study, and an admin's client for which any refusal is an error."""
    study = Study.prepared(Settings(data=folder / "study"))
    with study.write() as session:
        admin = logins.add_person(session, "Simulated lead", "admin", simulated=True)
    client = TestClient(create_app(study), cookies={cookie_name(study): logins.log_in(study, admin)})
    client.event_hooks = {"response": [_raise_errors]}
    try:
        yield study, client
    finally:
        study.engine.dispose()
