"""Putting the agent together: one thread listens, one keeps the link, and one watches both."""

import ctypes
import errno
import logging
import platform
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from listenpost_proto.errors import ListenpostError
from listenpost_proto.records import Problem

from ..recorders.deployments import FieldNotes
from . import metrics
from .clock import this_host
from .enrolment import IDENTITY_FILE, PENDING_FILE, Identity, join, load_identity
from .folder import FolderListener
from .health.check import LOCK_FILE
from .health.status import STATUS_NOTE, Listener, Status, Vitals, keep_watch
from .health.watchdog import Pulse, Stopping, notify
from .link import Link
from .live.listener import LiveListener
from .live.microphone import Microphone
from .parts import Parts
from .schedule import Schedule
from .state import STATE_FILE, NoRoomError, is_damage
from .watch import Watcher

log = logging.getLogger(__name__)

_RETRY_S = 2
_LONGEST_JOIN_WAIT_S = 60
_M_ARENA_MAX = -8
_DAMAGED_FILE = "damaged.db"


@dataclass(frozen=True)
class Options:
    """What is particular to one device. All else comes with the release."""

    listener: Callable[[Parts], Listener]
    metrics_port: int
    windows: Schedule = field(default_factory=Schedule)
    cap_mb: float | None = None
    resend: bool = False
    # Which of these take the place of the release's settings.
    own_options: tuple[str, ...] = ()


def watching(
    folder: Path, settle_s: float, notes: FieldNotes, channel: int | None
) -> Callable[[Parts], Listener]:
    return lambda parts: FolderListener(
        parts, Watcher(folder, settle_s, parts.clock.steady, parts.pulse.beat), notes, channel
    )


def listening_live(
    name: str, channel: int, rate: int | None, schedule: Schedule, zone: tzinfo | None, notes: FieldNotes
) -> Callable[[Parts], Listener]:
    return lambda parts: LiveListener(
        parts, Microphone(name, channel, rate, parts.clock.steady), schedule, zone or UTC, notes
    )


def run_agent(data: Path, options: Options, stop: threading.Event) -> None:
    if not _join_if_pending(data, stop):
        return
    identity = load_identity(data)
    _share_one_heap()
    try:
        # Not at once, since `edge check` holds the lock for an instant.
        with FileLock(data / LOCK_FILE, timeout=1), threadpool_limits(1), suppress(Stopping):
            metrics.serve_metrics(options.metrics_port)
            _run_through_faults(identity, data, options, stop)
    except Timeout:
        raise ListenpostError(f"Another agent is already running on {data}.") from None
    except PermissionError as error:
        raise ListenpostError(f"Cannot write in {data}: {error.strerror}") from None


def _join_if_pending(data: Path, stop: threading.Event) -> bool:
    """The network may come up long after the boot. False if the agent was stopped first."""
    wait_s = _RETRY_S
    while (data / PENDING_FILE).exists() and not (data / IDENTITY_FILE).exists():
        try:
            log.info('Joined as "%s"', join((data / PENDING_FILE).read_text(), data).name)
        except ListenpostError as error:
            log.error("%s Trying again.", f"{error}".rstrip(".") + ".")
            notify("READY=1\nWATCHDOG=1\nSTATUS=Trying to join")
            if stop.wait(wait_s):
                return False
            wait_s = min(2 * wait_s, _LONGEST_JOIN_WAIT_S)
    return True


def _share_one_heap() -> None:
    """glibc gives each thread a heap of its own, and each keeps its peak, which adds up."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _run_through_faults(identity: Identity, data: Path, options: Options, stop: threading.Event) -> None:
    """Neither a disk with no room to start on nor a damaged file is a reason to sit out the season."""
    problem = None
    while not stop.is_set():
        try:
            parts = Parts(identity, data, this_host(), Pulse(threading.Event()), options.cap_mb)
            with closing(parts.state):
                if problem:
                    parts.outbox.add(problem)
                    problem = None
                _run(parts, options, stop)
        except OSError as error:
            if not isinstance(error, NoRoomError) and error.errno != errno.ENOSPC:
                raise
            log.error("Cannot use %s: %s. Trying again.", data, error)
            notify("READY=1\nWATCHDOG=1\nSTATUS=Waiting for room on the disk")
            stop.wait(_RETRY_S)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            (data / STATE_FILE).replace(data / _DAMAGED_FILE)
            (data / f"{STATE_FILE}-journal").unlink(missing_ok=True)
            cause = f"it was damaged, and is set aside as {_DAMAGED_FILE} with whatever was not yet sent"
            log.error("Starting afresh without %s: %s", STATE_FILE, cause)
            problem = Problem(name="The device's outbox", cause=cause)


def _run(parts: Parts, options: Options, stop: threading.Event) -> None:
    """If any thread fails, all end, so that a service manager starts the agent afresh."""
    ending = parts.pulse.stop
    parts.disk.write(lambda _: parts.outbox.reopen(options.resend))
    parts.disk.write(lambda _: parts.state.set_note(STATUS_NOTE, None))
    listener = options.listener(parts)
    vitals = Vitals(parts, listener, options.own_options)
    link = Link(parts, vitals.heartbeat, options.windows, Pulse(ending))
    if not parts.updater.running:
        log.info("No detector yet. Listening starts when the server releases one.")

    def status() -> Status:
        return Status(heartbeat=vitals.heartbeat(), link_fault=link.fault, is_connected=link.is_connected)

    def listen() -> None:
        with closing(listener):
            while True:
                parts.pulse.rest(listener.step())

    def until_ending(work: Callable[[], None]) -> None:
        try:
            with suppress(Stopping):
                work()
        finally:
            ending.set()

    metrics.VITALS.heartbeat = vitals.heartbeat
    works = listen, link.run, lambda: keep_watch(parts, status, link.pulse, Pulse(ending))
    with ThreadPoolExecutor(len(works)) as executor:
        threads = [executor.submit(until_ending, work) for work in works]
        try:
            while not ending.is_set() and not stop.wait(0.5):
                pass
        finally:
            ending.set()
    metrics.VITALS.heartbeat = None
    for thread in threads:
        thread.result()
