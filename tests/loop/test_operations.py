"""One server as `deploy/` runs it: behind Caddy, restored while it runs, and stopped."""

import json
import os
import re
import secrets
import ssl
from contextlib import ExitStack, suppress

import httpx
import psutil
import psycopg
import pytest

from listenpost_server.jobs.queue import enqueue
from listenpost_server.jobs.tables import Job
from listenpost_server.operations.backing_up import back_up
from listenpost_server.operations.restoring import restore
from listenpost_server.people.tables import Person
from tests.monitoring import DEPLOY
from tests.services import LOOPBACK, Process, free_port, program
from tests.stack import PASSWORD, Server
from tests.support import wait_until

TOKEN = secrets.token_hex(16)


def start_caddy(folder, server):
    """For the name localhost, Caddy is its own authority."""
    options = f"admin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind {LOOPBACK}"
    (folder / "Caddyfile").write_text(f"{{\n{options}\n}}\nimport {DEPLOY / 'Caddyfile'}\n")
    env = {
        "HOME": str(folder),
        "PATH": os.environ["PATH"],
        "LISTENPOST_HOST": f"localhost:{server.settings.proxy_port}",
        "LISTENPOST_UPSTREAM": f"{LOOPBACK}:{server.settings.port}",
    }
    return Process(
        folder / "caddy.log", [program("caddy"), "run", "--config", folder / "Caddyfile"], env
    ).start()


def is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/ready").status_code == 200


@pytest.fixture(scope="module")
def served(tmp_path_factory, postgres_cluster):
    folder = tmp_path_factory.mktemp("served")
    proxy = {"host": "localhost", "proxy": LOOPBACK, "proxy_port": free_port()}
    database = postgres_cluster.new_database().replace("@", f":{TOKEN}@")
    server = Server(
        folder, **proxy, database_url=database, metrics_token=TOKEN, log_format="json", job_workers=2
    )
    with ExitStack() as started:
        started.callback(start_caddy(folder, server).kill)
        started.enter_context(server)
        authority = wait_until(lambda: next(folder.rglob("authorities/local/root.crt"), None))
        tls = ssl.create_default_context(cafile=authority)

        def visitor(address=LOOPBACK):
            transport = httpx.HTTPTransport(verify=tls, local_address=address)
            return httpx.Client(base_url=server.url, transport=transport, timeout=60)

        server.visitor, server.admin = visitor, visitor()
        wait_until(lambda: is_ready(server.admin))
        link = re.match(r"[^\"]+", server.admin_link)[0]
        server.entered = server.admin.post(link, data={"name": "Lead", "password": PASSWORD})
        yield server


def test_behind_caddy_cookies_are_secure_and_tries_are_counted_by_the_true_address(served):
    assert "secure" in served.entered.headers["set-cookie"].lower()
    assert "max-age" in served.entered.headers["strict-transport-security"]
    invited = served.admin.post("/people", data={"role": "viewer"}, headers={"origin": served.url})
    assert f"{served.url}/welcome/" in invited.text

    guesser = served.visitor("127.0.0.2")
    guesser.post(
        "/login", data={"name": "Lead", "password": "wrong"}, headers={"x-forwarded-for": "192.0.2.1"}
    )
    assert re.findall(r'"address": "(.*?)"', served.log) == ["127.0.0.2"]
    assert (guesser.get("/health").status_code, guesser.get("/metrics").status_code) == (200, 401)


def test_two_workers_run_two_jobs_at_once(served):
    with served.study.write() as session:
        lead = session.get_one(Person, 1)
        jobs = [enqueue(session, kind, lead, missing=1).id for kind in ("campaign", "archive")]
    wait_until(lambda: served.count(Job, Job.state == "running") == 2)
    assert [served.finished_job(job).state for job in jobs] == ["failed", "failed"]


def test_without_its_database_it_lives_and_says_that_it_is_not_ready(served, postgres_cluster):
    name = served.settings.database_url.rpartition("/")[2]
    with psycopg.connect(f"{postgres_cluster.url}/postgres", autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
            )
            wait_until(lambda: served.admin.get("/ready").json()["database"] is False)
            assert [served.admin.get(path).status_code for path in ("/health", "/ready", "/")] == [
                200,
                503,
                503,
            ]
            metrics = served.admin.get("/metrics", headers={"authorization": f"Bearer {TOKEN}"}).text
            assert 'listenpost_ready{part="database"} 0' in metrics
        finally:
            connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    wait_until(lambda: is_ready(served.admin))


def test_it_stands_aside_for_a_restore_and_stops_cleanly(served, tmp_path):
    backup = back_up(served.settings, tmp_path / "backups", pytest.fail)
    served.admin.post("/devices", data={"name": "After the backup"}).raise_for_status()
    assert "After the backup" in served.admin.get("/devices").text
    aside = restore(backup, served.settings, pytest.fail, replace=True).set_aside
    assert b"After the backup" in (aside / "postgresql.db").read_bytes()
    wait_until(lambda: is_ready(served.admin))
    assert served.admin.get("/devices").headers["location"] == "/login"
    served.admin.post("/login", data={"name": "Lead", "password": PASSWORD})
    assert "After the backup" not in served.admin.get("/devices").raise_for_status().text

    children = served.process.children(recursive=True)
    served.process.terminate()
    assert served.process.wait(30) == 0
    wait_until(lambda: all(not one.is_running() or one.status() == psutil.STATUS_ZOMBIE for one in children))
    lines = [json.loads(line) for line in served.log.splitlines()]
    assert lines[-1]["message"] == "Stopped."
    assert {"server", "job 1"} <= {line["process"] for line in lines}
    assert TOKEN not in served.log
