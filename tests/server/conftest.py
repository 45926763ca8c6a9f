"""Every test that takes `study` runs on SQLite with a folder, and on a real PostgreSQL with real S3."""

import secrets
import shutil
from contextlib import ExitStack

import psycopg
import pytest
from argon2 import PasswordHasher, profiles
from fastapi.openapi.utils import get_openapi
from starlette.testclient import TestClient

from listenpost_server.operations.health import Health
from listenpost_server.people import logins
from listenpost_server.people.attempts import LoginAttempts
from listenpost_server.settings import Settings
from listenpost_server.study import Study
from listenpost_server.web.app import create_app
from listenpost_server.web.common import cookie_name


@pytest.fixture(scope="session")
def postgres(postgres_cluster):
    return postgres_cluster.url


@pytest.fixture(scope="session")
def empty_sqlite(tmp_path_factory):
    """Migrating takes longer than most tests, so each starts from a copy."""
    folder = tmp_path_factory.mktemp("empty")
    Study.prepared(Settings(data=folder)).engine.dispose()
    return folder / "study.db"


@pytest.fixture(scope="session")
def postgres_with_template(postgres, tmp_path_factory):
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute("CREATE DATABASE empty")
        settings = Settings(data=tmp_path_factory.mktemp("empty"), database_url=f"{postgres}/empty")
        Study.prepared(settings).engine.dispose()
        yield connection


@pytest.fixture(params=["sqlite", "postgresql"])
def study(request, tmp_path):
    data, name = tmp_path / "study", f"study_{secrets.token_hex(4)}"
    url = storage_url = None
    data.mkdir(mode=0o700)
    if request.param == "postgresql":
        cluster = request.getfixturevalue("postgres_with_template")
        cluster.execute(f"CREATE DATABASE {name} TEMPLATE empty")
        url = f"{request.getfixturevalue('postgres')}/{name}"
        storage_url = request.getfixturevalue("seaweed").url()
    else:
        shutil.copy(request.getfixturevalue("empty_sqlite"), data)
    study = Study.prepared(Settings(data=data, database_url=url, storage_url=storage_url))
    yield study
    study.engine.dispose()
    if url:
        # At once, while its files have not reached the disk, from which they are slow to delete.
        cluster.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def app():
    """The application, which takes long to put together, and so is given each test's study in turn."""
    return create_app(None)


@pytest.fixture(scope="session")
def routes(app):
    """The method, path and OpenAPI description of every route."""
    paths = get_openapi(title="", version="", routes=app.routes)["paths"]
    return [(method.upper(), path, found) for path in paths for method, found in paths[path].items()]


@pytest.fixture
def client_of(study, app, monkeypatch):
    """Makes a client of the real application, logged in with a role or not at all."""
    app.state.study, app.state.login_attempts = study, LoginAttempts()
    app.state.health = Health(study, lambda: True)
    monkeypatch.setattr(logins, "_HASHER", PasswordHasher.from_parameters(profiles.CHEAPEST))

    def client(role=None, name=None):
        # Entered, it keeps one event loop for all its requests.
        client = clients.enter_context(TestClient(app, follow_redirects=False))
        if role:
            with study.write() as session:
                client.person = logins.add_person(session, name or f"{role} {secrets.token_hex(2)}", role)
            client.cookies.set(cookie_name(study), logins.log_in(study, client.person))
        return client

    with ExitStack() as clients:
        yield client
