"""The server and agents as real processes, driven as their users drive them."""

import os
import re
import secrets
import ssl
import sys
from contextlib import contextmanager, suppress

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import func, select

from listenpost_edge.mqtt import pinned_context
from listenpost_proto.settings import DeviceSettings
from listenpost_server.database import schema  # noqa: F401  (so that every table is known)
from listenpost_server.fleet.tables import Release, Rollout
from listenpost_server.jobs.tables import Job
from listenpost_server.settings import Settings
from listenpost_server.study import Study
from listenpost_server.training.tables import DetectorRow
from tests.services import Mosquitto, Process, free_port
from tests.support import listenpost, wait_until

PASSWORD = "a long enough password"


def read_metrics(url):
    """Values by name, summed over labels."""
    values = {}
    for family in text_string_to_metric_families(httpx.get(url).raise_for_status().text):
        for sample in family.samples:
            values[sample.name] = values.get(sample.name, 0) + sample.value
    return values


class Command(Process):
    """One of our commands that keeps running."""

    def __init__(self, log_file, *arguments, env=None):
        super().__init__(log_file, [sys.executable, "-m", "listenpost", *arguments], env)


class Agent(Command):
    def __init__(self, folder, *options, env=None):
        self.data, self.watched, port = folder / "state", folder / "card", free_port()
        self.watched.mkdir(parents=True)
        self._metrics_url = f"http://127.0.0.1:{port}/metrics"
        options = options or ("--watch", self.watched, "--settle", 0.2)
        arguments = ("edge", "run", "--data", self.data, "--metrics-port", port, *options)
        super().__init__(folder / "agent.log", *arguments, env=env)

    def metric(self, name):
        try:
            return read_metrics(self._metrics_url).get(f"listenpost_agent_{name}", 0)
        except httpx.TransportError:
            return None


class Server(Command):
    def __init__(self, folder, env=None, **settings):
        defaults = {"data": folder / "study", "port": free_port(), "broker_port": free_port()}
        self.settings = Settings(**defaults | settings)
        self.mosquitto = None
        self.url = self.settings.url
        self.study = Study(self.settings)
        self.agents = []
        self._folder = folder
        env = {**(env or os.environ), **self.settings.environment()}
        super().__init__(folder / "server.log", "serve", env=env)

    def __enter__(self):
        try:
            link = wait_until(lambda: re.search(r"http\S+/welcome/\S+", self._running().log), 300)
            self.admin_link = link[0]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for command in (*self.agents, self):
            command.kill()
            if command.process:
                print(command.log[-4000:])
        self.study.engine.dispose()

    def _running(self):
        if self.process is None:
            self.start()
        assert self.is_running, self.log
        return self

    def client(self, link=None, name="Lead"):
        """Logged in through an invitation link, if one is given."""
        tls = pinned_context(self.study.keys.authority) if self.settings.tls else ssl.create_default_context()
        client = httpx.Client(base_url=self.url, verify=tls, follow_redirects=True, timeout=60)
        if link:
            client.post(link, data={"name": name, "password": PASSWORD}).raise_for_status()
        return client

    def log_in(self):
        self.admin = self.client(self.admin_link)
        return self

    def join_string(self, name="Ridge"):
        page = self.admin.post("/devices", data={"name": name}).raise_for_status().text
        return re.search(r'id="join-string">([^<]+)', page)[1]

    def add_agent(self, name="ridge", *options, env=None):
        """Joined, and not yet started. Without options it watches its own `watched` folder."""
        agent = Agent(self._folder / name, *options, env=env)
        joined = listenpost("edge", "join", self.join_string(name), "--data", agent.data)
        assert joined.returncode == 0, joined.stderr
        self.agents.append(agent)
        return agent

    def upload(self, files, **options):
        """Send {"kind/name": bytes} and wait for the job."""
        upload = f"/api/uploads/{secrets.token_hex(16)}"
        for name, content in files.items():
            self.admin.put(f"{upload}/{name}", content=content).raise_for_status()
        return self.finished_job(self.admin.post(upload, json=options).raise_for_status().json()["job"])

    def finished_job(self, job, seconds=300):
        return wait_until(lambda: self.rows(Job, Job.id == job, Job.state.in_(["done", "failed"])), seconds)[
            0
        ]

    def release(self, model, **settings):
        """Upload and release a detector. Past days close at once, unless the settings say otherwise."""
        job = self.upload({"detector/detector.onnx": model})
        assert job.state == "done", job.message
        detector = self.rows(DetectorRow)[-1]
        self.admin.post(f"/detectors/{detector.id}/release", data={"overrule": "on"}).raise_for_status()
        for rollout in self.rows(Rollout, Rollout.state.in_(["trying", "held"])):
            self.admin.post(f"/devices/trials/{rollout.id}", data={"outcome": "release"}).raise_for_status()
        form = DeviceSettings(**{"day_closes_after_s": 0, **settings}).model_dump(mode="json")
        self.admin.post("/devices/settings", data=form).raise_for_status()
        return self.rows(Release)[-1]

    def rows(self, table, *conditions):
        with self.study.read() as session:
            query = select(table).where(*conditions).order_by(*table.__table__.primary_key)
            return session.scalars(query).all()

    def count(self, table, *conditions):
        with self.study.read() as session:
            return session.scalar(select(func.count()).select_from(table).where(*conditions))

    def child(self, name):
        """The process of that name, such as "broker" or "ingest-1", if it is up."""
        for child in self.process.children(recursive=True):
            with suppress(psutil.Error):
                if child.name() == name and child.status() != psutil.STATUS_ZOMBIE:
                    return child
        return None


@contextmanager
def running_stack(folder, postgres=None, **settings):
    """A server, logged in. With a cluster, on the production stack: Mosquitto and two workers too."""
    mosquitto = postgres and Mosquitto(folder, folder / "study").start()
    try:
        if mosquitto:
            production = {"database_url": postgres.new_database(), "ingest_workers": 2, **mosquitto.settings}
            settings = production | settings
        with Server(folder, **settings) as server:
            server.mosquitto = mosquitto
            yield server.log_in()
    finally:
        if mosquitto:
            mosquitto.kill()
            print(mosquitto.log[-2000:])
