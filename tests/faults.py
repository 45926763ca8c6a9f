"""Kills and link cuts while real agents report, and the check that every record is stored exactly once."""

import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from datetime import date, timedelta

from listenpost_edge.agent.state import STATE_FILE
from listenpost_proto.base import sha256
from listenpost_server.fleet.brokers.tables import MessageCount
from listenpost_server.fleet.enrolment import invite_device
from listenpost_server.results.tables import ClipRow, DetectionRow, Effort, RecordingRow, ReportRow
from listenpost_server.review.tables import Campaign, Task
from listenpost_server.study import Study
from tests.network import Network
from tests.peers import release
from tests.services import Mosquitto, Postgres
from tests.stack import Agent, Server
from tests.support import beeps, tone_detector, wait_until, write_audio

CALLS = {2.1: 1.5, 7.1: 6.5, 14.1: 13.5}
SECONDS = 20
# Each recording is another day's, and so brings its own.
CLIPS = 5
PATIENCE_S = 600
_AT_ONCE = 2
_CLIENTS_OF = {"server": "agent", "database": "server"}


class Trial(ExitStack):
    """Each agent, the server with its broker, and PostgreSQL are hosts of their own."""

    def __init__(self, folder, is_production, agents):
        super().__init__()
        self.faults, self.written, self.dropped_connections = Counter(), 0, 0
        self._folder, self._is_production, self._agent_count = folder, is_production, agents
        self._chance = random.Random(1)
        self._hosts = defaultdict(list)
        self._mosquitto = self._postgres = None

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.push(self)
            self._network = self.enter_context(Network())
            self._start_server()
            for number in range(self._agent_count):
                self._start_agent(f"agent{number}")
            on_failure.pop_all()
        return self

    def strike(self, faults):
        """All at once, while messages are flowing and not while everyone is waiting to reconnect."""
        before = self._stored()
        # Reports go first, so with ever more of them no fault would meet a clip.
        if self.written - before / (1 + CLIPS) <= _AT_ONCE * len(self.server.agents):
            for agent in self.server.agents:
                self._record(agent)
        self._wait(lambda: self._stored() > before)
        time.sleep(self._chance.uniform(0, 0.1))
        with ExitStack() as mending:
            for action, victim in faults:
                mending.callback(self._cut(victim) if action == "cut" else self._kill(victim))
                self.faults[action, victim] += 1
            time.sleep(self._chance.uniform(0.1, 0.5))

    def check(self):
        """Returns how many messages of each kind came more than once."""
        server, written = self.server, self.written
        self._wait(lambda: sum(map(_finished, server.agents)) >= written)
        assert server.count(RecordingRow) == server.count(ReportRow) == written
        assert Counter(effort.end - effort.start for effort in server.rows(Effort)) == {SECONDS: written}
        starts = Counter(found.start for found in server.rows(DetectionRow))
        assert starts == dict.fromkeys(CALLS.values(), written)
        clips = server.rows(ClipRow)
        of_each = Counter(clip.recording_id for clip in clips)
        wrong = {row.name: of_each[row.id] for row in server.rows(RecordingRow) if of_each[row.id] != CLIPS}
        assert not wrong, wrong
        assert all(sha256(server.study.storage.read(clip.sha256)) == clip.sha256 for clip in clips)
        asked = Counter(task.clip_id for task in server.rows(Task))
        trained_on = {row.id for row in server.rows(RecordingRow) if row.group.side == "train"}
        assert asked == {clip.id: 1 for clip in clips if clip.recording_id in trained_on}
        assert [campaign.task_count for campaign in server.rows(Campaign)] == [len(asked)]
        counts = defaultdict(dict)
        for row in server.rows(MessageCount):
            counts[row.outcome][row.kind] = row.messages
        assert (counts["stored"], counts["rejected"]) == ({"report": written, "clip": CLIPS * written}, {})
        return counts["duplicate"]

    def _add_host(self, kind, name):
        self._hosts[kind].append(host := self._network.add_host(name))
        return host

    def _start_server(self):
        home, settings = self._add_host("server", "server"), {}
        if self._is_production:
            host = self._add_host("database", "database")
            self._postgres = self.enter_context(Postgres(host.address, host.prefix))
            self._mosquitto = Mosquitto(self._folder, self._folder / "study", home.address, home.prefix)
            self.callback(self._mosquitto.start().kill)
            settings = {"database_url": self._postgres.new_database(), **self._mosquitto.settings}
        self.server = server = Server(self._folder, host=home.address, ingest_workers=2, **settings)
        server.prefix = home.prefix
        if self._postgres:
            local = {"database_url": self._postgres.local_url(settings["database_url"])}
            server.study = Study(server.settings.model_copy(update=local))
        self.enter_context(server)
        budgets = {"uncertain_clips": CLIPS - 1, "best_clips": 1, "audit_clips": 0}
        release(server.study, tone_detector(), withhold_speech=False, **budgets)

    def _start_agent(self, name):
        agent = Agent(self._folder / name)
        agent.prefix = self._add_host("agent", name).prefix
        join = ["edge", "join", invite_device(self.server.study, name), "--data", agent.data]
        subprocess.run([*agent.prefix, sys.executable, "-m", "listenpost", *join], check=True)
        self.server.agents.append(agent.start())

    def _record(self, agent):
        for _ in range(_AT_ONCE):
            name = f"{date(2000, 1, 1) + timedelta(self.written):%Y%m%d}_060000.wav"
            write_audio(agent.watched / name, beeps(SECONDS, at=CALLS, seed=self.written))
            self.written += 1

    def _kill(self, victim):
        """Returns what starts it again. The server starts its own children."""
        server = self.server
        process = {
            "agent": self._chance.choice(server.agents),
            "broker": self._mosquitto,
            "database": self._postgres,
            "server": server,
        }.get(victim)
        if process:
            process.kill()
            return process.start
        name = victim if victim == "broker" else f"ingest-{self._chance.randint(1, 2)}"
        self._wait(lambda: server.child(name)).kill()
        return lambda: None

    def _cut(self, victim):
        """Returns what mends it."""
        host = self._chance.choice(self._hosts[victim])
        host.cut()

        def mend():
            # Otherwise TCP itself would make up for so short a cut. Ends that connect are those that give up.
            for end in [host] if victim == "agent" else self._hosts[_CLIENTS_OF[victim]]:
                self.dropped_connections += end.drop_connections()
            host.mend()

        return mend

    def _stored(self):
        return self.server.count(ReportRow) + self.server.count(ClipRow)

    def _wait(self, condition):
        def while_all_run():
            for command in (self.server, *self.server.agents):
                assert command.is_running or command.process.returncode == -signal.SIGKILL, command.log[
                    -4000:
                ]
            return condition()

        return wait_until(while_all_run, PATIENCE_S)


def _finished(agent):
    """How many recordings it has had, once it has receipts for all that it means to send of them."""
    sql = """SELECT count(*) FROM recordings WHERE NOT EXISTS (SELECT 1 FROM candidates WHERE NOT sent)
        AND NOT EXISTS (SELECT 1 FROM outbox WHERE status != 'stored')"""
    with closing(sqlite3.connect(agent.data / STATE_FILE, timeout=60)) as state:
        return state.execute(sql).fetchone()[0]
