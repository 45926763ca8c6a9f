"""An ingest worker: the server's end of MQTT. A device is known by its topic, never by its payload."""

import ctypes
import gc
import logging
import math
import threading
import time
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from listenpost_proto import topics, wire
from listenpost_proto.base import Record
from listenpost_proto.heartbeat import Heartbeat, Reply
from listenpost_proto.records import Problem
from listenpost_proto.release import Pull
from listenpost_proto.wire import MalformedError, Part

from ..database.base import now
from ..settings import Settings
from ..storage import StorageError
from ..study import Study
from . import heartbeats
from .accounts import SUSPENDED_FOR, admitted_among, suspend, worker_account, worker_password
from .brokers.client import Connection, keep_connected
from .commits import commit, commit_together
from .files import read_chunk
from .inbox import Inbox, Packet
from .ingest import receive_parts, reject
from .recovery import History, history
from .storing import store_problem
from .tables import Device

log = logging.getLogger(__name__)

_NEWS_EVERY_S = 0.5
_NEWS_AT_ONCE = 200
# A group gathers until the link has been quiet for a moment, or for this long at most.
_QUIET_S, _GATHER_S = 0.01, 0.1
_COMPLAIN_EVERY_S = 60

# A device, and its heartbeat, or None where the server has news for it.
_Occasion = tuple[str, Heartbeat | None]


def run_ingest(settings: Settings, number: int, is_listening: ctypes.c_bool) -> None:
    # Otherwise each full collection goes through all that was imported.
    gc.freeze()
    study, account = Study(settings), worker_account(number)

    def work(connection: Connection) -> None:
        is_listening.value = True
        try:
            _Worker(study, connection, sends_news=number == 1).run()
        finally:
            is_listening.value = False

    login = account, worker_password(study, account)
    keep_connected(study, login, topics.SHARED_UP, work, threading.Event())


class _Worker:
    """One thread reads and stores in turn. Two would spend their time waiting for the interpreter."""

    def __init__(self, study: Study, connection: Connection, sends_news: bool) -> None:
        self._study = study
        self._connection = connection
        self._inbox = Inbox()
        self._history: History | None = None
        self._news_at = 0.0 if sends_news else math.inf
        self._complain_at = 0.0

    def run(self) -> None:
        while True:
            self._gather()
            try:
                self._step(self._inbox.take_group())
            except (SQLAlchemyError, StorageError) as error:
                if time.monotonic() >= self._complain_at:
                    self._complain_at = time.monotonic() + _COMPLAIN_EVERY_S
                    cause = getattr(error, "orig", error)
                    log.error("Cannot store what devices send: %s. They keep it and will try again.", cause)

    def _gather(self) -> None:
        message = self._connection.receive(0 if self._inbox else _NEWS_EVERY_S)
        until, quiet_s = time.monotonic() + _GATHER_S, 0.0
        while message:
            if parts := topics.parse(message.topic):
                self._inbox.add(Packet(parts[1], parts[2], bytes(message.payload)))
                # A pull needs no commit, and its device sends the next only when it has the answer.
                quiet_s = quiet_s if parts[2] == "pull" else _QUIET_S
            message = self._connection.receive(quiet_s) if time.monotonic() < until else None

    def _step(self, group: list[Packet]) -> None:
        self._history = self._history or history(self._study)
        self._suspend_flooding()
        parts, occasions, causes = [], self._news(), []
        for device, kind, payload in self._admitted(group):
            try:
                match kind:
                    case "part":
                        parts.append((device, wire.decode(Part, payload)))
                    case "heartbeat":
                        occasions.append((device, wire.decode(Heartbeat, payload)))
                    case "pull":
                        self._send_chunk(device, wire.decode(Pull, payload))
                    case _:
                        raise MalformedError(f"it came on the unknown topic {kind[:40]!r}")
            except MalformedError as error:
                causes.append((device, str(error)))
        reject(self._study, causes)
        self._reply(occasions, self._history)
        for device, receipt in receive_parts(self._study, parts, self._history.era):
            self._send(device, "receipt", receipt)

    def _admitted(self, group: list[Packet]) -> list[Packet]:
        """The broker takes a moment to cut a device off, and may hold more of its packets."""
        if not (devices := {packet.device for packet in group}):
            return []
        with self._study.read() as session:
            admitted = admitted_among(session, devices)
        for device in devices - admitted:
            self._inbox.forget(device)
        return [packet for packet in group if packet.device in admitted]

    def _suspend_flooding(self) -> None:
        def write(session: Session) -> None:
            for device in admitted_among(session, self._inbox.flooding):
                minutes = SUSPENDED_FOR.total_seconds() / 60
                cause = f"it sent far more than an agent does, and was cut off for {minutes:.0f} minutes"
                log.warning("Suspended %s: %s", device, cause)
                suspend(session, device)
                store_problem(session, device, Problem(name=f"A flood on {now():%Y-%m-%d}", cause=cause))

        if self._inbox.flooding:
            commit(self._study, write)
            self._inbox.flooding.clear()

    def _news(self) -> list[_Occasion]:
        if time.monotonic() < self._news_at:
            return []
        self._news_at = time.monotonic() + _NEWS_EVERY_S
        with self._study.read() as session:
            devices = session.scalars(select(Device.id).filter_by(has_news=True).limit(_NEWS_AT_ONCE))
            return [(device, None) for device in devices]

    def _reply(self, occasions: list[_Occasion], past: History) -> None:
        for group, replies in commit_together(self._study, occasions, self._answer):
            if isinstance(replies, Exception):
                log.error("Could not answer %s.", group[0][0], exc_info=replies)
                continue
            for (device, heartbeat), reply in zip(group, replies, strict=True):
                sent = heartbeat.sent if heartbeat else None
                times = None if sent is None else (sent, now().timestamp())
                if reply:
                    self._send(device, "reply", reply.model_copy(update={"times": times, "held": past.held}))

    def _answer(self, session: Session, occasions: Sequence[_Occasion]) -> list[Reply | None]:
        query = select(Device).where(Device.id.in_({device for device, _ in occasions}))
        # Locked, or news that is committed meanwhile would be marked as told.
        locked = session.scalars(query.order_by(Device.id).with_for_update(key_share=True))
        devices = {row.id: row for row in locked}
        return [heartbeats.answer(self._study, session, devices[one], beat) for one, beat in occasions]

    def _send_chunk(self, device: str, pull: Pull) -> None:
        try:
            chunk = read_chunk(self._study, pull)
        except (OSError, StorageError) as error:
            log.error("Cannot read a file of a release for %s: %s", device, error)
        else:
            self._send(device, "chunk", chunk)

    def _send(self, device: str, kind: topics.DownKind, record: Record) -> None:
        self._connection.send(topics.down(device, kind), wire.encode(record))
