"""A device and a server in one process, for tests that need days to pass.

The clock and the microphone are simulated, and messages go straight into the server's ingest without a
broker. Scoring, the device's state and the server's database are real.
"""

import threading
from collections import Counter
from datetime import UTC, datetime
from functools import partial

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import joinedload

from listenpost_edge.agent.clock import Host
from listenpost_edge.agent.enrolment import Identity
from listenpost_edge.agent.folder import FolderListener
from listenpost_edge.agent.health.status import Vitals
from listenpost_edge.agent.health.watchdog import Pulse
from listenpost_edge.agent.live.listener import LiveListener
from listenpost_edge.agent.live.microphone import Block, MicrophoneError
from listenpost_edge.agent.parts import Parts
from listenpost_edge.agent.schedule import Schedule
from listenpost_edge.agent.watch import Watcher
from listenpost_edge.recorders.deployments import FieldNotes
from listenpost_proto import spans
from listenpost_proto.base import derive_id, sha256
from listenpost_proto.joining import JoinRequest, from_join_string
from listenpost_proto.release import Manifest, ReleaseFile, sign
from listenpost_proto.settings import DeviceSettings
from listenpost_server.database import schema  # noqa: F401  (so that every table is known)
from listenpost_server.fleet.enrolment import admit_device, invite_device
from listenpost_server.fleet.files import read_chunk, speech_model_path
from listenpost_server.fleet.heartbeats import answer
from listenpost_server.fleet.tables import Device
from listenpost_server.results.tables import DetectionRow, Effort, GapRow, Run
from listenpost_server.settings import Settings
from listenpost_server.study import Study
from tests.server.messages import receive_part
from tests.support import tone_detector

START = datetime(2025, 3, 1, 10, 58, tzinfo=UTC).timestamp()
NO_NOTES = FieldNotes()


class Field:
    def __init__(self, folder, study=None, name="ridge", group=""):
        self.study = study or Study.prepared(Settings(data=folder / "study"))
        code = from_join_string(invite_device(self.study, name, group=group)).code
        welcome = admit_device(self.study, JoinRequest(code=code, secret="0" * 64))
        self.identity = Identity(**dict(welcome), host="localhost")
        self.data, self.card = folder / "device", folder / "card"
        self.data.mkdir(parents=True)
        self.card.mkdir()
        # The true time, and how far the device's clock is ahead of it.
        self.now, self.clock_error = START, 0.0
        self.parts = self.listener = None
        self._make_listener = lambda: None
        self._releases = 0
        self.boot()

    def boot(self, clock_error=0.0):
        self._booted, self.clock_error = self.now - 30, clock_error
        self.restart()

    def restart(self):
        """As after SIGKILL: whatever was not committed is gone."""
        if self.parts:
            self.parts.state.close()
        host = Host(str(self._booted), lambda: self.now + self.clock_error, lambda: self.now - self._booted)
        self.parts = Parts(self.identity, self.data, host, Pulse(threading.Event()))
        self.parts.state.execute("PRAGMA synchronous=OFF")
        self.parts.outbox.reopen()
        self.listener = self._make_listener()
        self._vitals = None

    def release(self, model=None, **settings):
        settings = DeviceSettings(**{"withhold_speech": False, "day_closes_after_s": 0, **settings})
        contents = {"detector": model or tone_detector()}
        contents |= {"speech": speech_model_path().read_bytes()} if settings.withhold_speech else {}
        for content in contents.values():
            (self.data / "releases" / sha256(content)).write_bytes(content)
        files = {role: ReleaseFile(sha256=sha256(one), size=len(one)) for role, one in contents.items()}
        self._releases += 1
        numbers = {"serial": self._releases, "sequence": self._releases, "id": derive_id(self._releases)}
        manifest = Manifest(
            study=self.identity.study, device=self.identity.device, **numbers, files=files, settings=settings
        )
        self.parts.updater.offer(sign(manifest, self.study.keys.signer.key))
        assert self.parts.updater.sequence == self._releases, self.parts.updater.refusal

    def watch(self, notes=NO_NOTES, channel=None):
        self._make_listener = lambda: FolderListener(
            self.parts, Watcher(self.card, 1, self.parts.clock.steady), notes, channel
        )
        self.restart()

    def listen(self, microphone, schedule=None, zone=UTC, notes=NO_NOTES):
        self._make_listener = lambda: LiveListener(
            self.parts, microphone, schedule or Schedule(), zone, notes
        )
        self.restart()

    def run(self, seconds=10, rest_s=0):
        """`rest_s` makes the agent's rests longer, so that a day of waiting is soon over."""
        until = self.now + seconds
        while self.now < until:
            if rest := self.listener.step():
                self.now += max(rest, rest_s)

    def contact(self, lose=lambda: False, most=10**9):
        """Deliver what the dispatcher gives, and return it. `lose` says whether a receipt gets lost."""
        parts, sent = self.parts, []
        parts.clock.check(parts.clock.steady(), self.now)
        while len(sent) < most and (message := parts.dispatcher.next_parts({}, 300)):
            receipt = [receive_part(self.study, self.identity.device, part) for part in message][-1]
            assert not receipt.rejected, receipt.rejected
            if not lose():
                parts.outbox.settle(receipt)
            sent.append(message)
        return sent

    def heartbeat(self):
        self._vitals = self._vitals or Vitals(self.parts, self.listener)
        return self._vitals.heartbeat()

    def beat(self):
        """One heartbeat, and the server's reply, which is not acted on."""
        with self.study.write() as session:
            return answer(
                self.study, session, session.get_one(Device, self.identity.device), self.heartbeat()
            )

    def update(self):
        """Follow the server until it offers nothing more. Returns how many chunks that took."""
        updater, chunks = self.parts.updater, 0
        for _ in range(10):
            reply = self.beat()
            updater.follow(reply.handovers)
            if reply.release:
                updater.offer(reply.release)
            while pull := updater.next_pull():
                updater.receive(read_chunk(self.study, pull))
                chunks += 1
            if not (reply.release or reply.handovers):
                return chunks
        raise AssertionError(f"the server offers releases without end: {updater.refusal}")

    def limit_disk(self, spare_bytes=0):
        state = self.parts.state
        pages = state.value("PRAGMA page_count") + spare_bytes // state.value("PRAGMA page_size")
        state.execute(f"PRAGMA max_page_count={pages}")

    def fill_disk(self):
        """Past the point at which the agent has anything left to give up."""
        state = self.parts.state
        state.execute("CREATE TABLE filler (bytes)")
        self.limit_disk()
        for size in (200_000, 2000):
            while self.parts.disk.write(partial(self._add_filler, size)):
                pass

    def _add_filler(self, size, _):
        self.parts.state.execute("INSERT INTO filler VALUES (zeroblob(?))", size)

    def free_disk(self):
        self.parts.state.execute("PRAGMA max_page_count=1000000000")
        self.parts.state.execute("DROP TABLE IF EXISTS filler")

    def health(self):
        return Vitals(self.parts, self.listener).health()

    def rows(self, table, *conditions):
        with self.study.read() as session:
            return session.scalars(select(table).where(*conditions)).all()

    def detections(self):
        return timed(self.study, DetectionRow)

    def close(self):
        self.parts.state.close()
        self.study.engine.dispose()


def timed(study, table):
    """The detections or effort that users see, as spans of Unix time. Undated ones are left out."""
    query = select(table, Run).join(Run).where(Run.is_current).options(joinedload(Run.recording))
    with study.read() as session:
        starts = ((row, run.recording.start) for row, run in session.execute(query))
        return sorted(
            (start.timestamp() + row.start, start.timestamp() + row.end) for row, start in starts if start
        )


class Account:
    """The server's account of a live device's time."""

    def __init__(self, study):
        self.effort = timed(study, Effort)
        with study.read() as session:
            rows = session.scalars(select(GapRow)).all()
        self.gaps = sorted((row.start.timestamp(), row.start.timestamp() + row.duration_s) for row in rows)
        self.causes = Counter()
        for row in rows:
            self.causes[row.cause] += row.duration_s
        both = self.effort + self.gaps
        self.began, self.ended = min(both)[0], max(end for _, end in both)
        # Summed plainly, so that a second counted twice shows as much as one not counted.
        self.total_s = sum(end - start for start, end in both)
        self.unexplained_s = self.ended - self.began - spans.duration(both)

    def assert_adds_up(self, began, ended, within_s=0.01):
        assert abs(self.began - began) <= within_s
        assert abs(self.ended - ended) <= within_s
        assert abs(self.total_s - (ended - began)) <= within_s, self.total_s - (ended - began)
        assert self.unexplained_s <= within_s


class SimulatedMicrophone:
    """Noise, with a tone at each of the `calls`, which are true times. Reading makes the time pass."""

    fixed_rate = None

    def __init__(self, field, calls=(), rate=8000, block_s=0.25, hz=2000, call_s=0.3):
        self.calls = sorted(calls)
        self.is_plugged_in, self.gain, self.overran, self.speed = True, 1, False, 1.0
        self._field, self._rate, self._size = field, rate, round(rate * block_s)
        self._random = np.random.default_rng(0)
        self._noise = self._random.normal(0, 300, self._size + 100_000)
        self.call = 6000 * np.sin(2 * np.pi * hz * np.arange(round(call_s * rate)) / rate)

    def open(self, lowest_rate):
        if not self.is_plugged_in:
            raise MicrophoneError("It is not plugged in.")
        return self._rate

    def read(self):
        self.open(0)
        field = self._field
        samples = self._noise[self._random.integers(100_000) :][: self._size].copy()
        for call in self.calls:
            if -len(self.call) < (place := round((call - field.now) * self._rate)) < self._size:
                tone = self.call[max(0, -place) : self._size - place]
                samples[max(0, place) :][: len(tone)] += tone
        field.now += self._size / self._rate / self.speed
        overran, self.overran = self.overran, False
        return Block((samples * self.gain).astype(np.int16)[:, None], field.parts.clock.steady(), overran)

    def close(self):
        pass
