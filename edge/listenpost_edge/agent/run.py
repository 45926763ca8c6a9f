"""Putting the agent together: one thread listens, another keeps the link."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from listenpost_proto.card import CARD_VERSION, FRONT_ENDS
from listenpost_proto.errors import ListenpostError
from listenpost_proto.heartbeat import Heartbeat

from . import metrics
from .enrolment import Identity, load_identity
from .folder import FolderListener
from .kept_clips import KeptClips
from .link import Link
from .outbox import Outbox
from .pools import Pools
from .reporting import Reporter
from .state import State
from .updates import Updater
from .watch import Watcher

log = logging.getLogger(__name__)

_SHORTEST_REST_S = 0.5
# Looking through a large folder takes time, and should take no more than this share of it.
_POLLING_SHARE = 0.02


def run_agent(data: Path, watch: Path, *, settle_s: float, metrics_port: int, stop: threading.Event) -> None:
    identity = load_identity(data)
    try:
        with FileLock(data / "agent.lock", timeout=0), threadpool_limits(1):
            agent = Agent(identity, data, Watcher(watch, settle_s))
            metrics.serve_metrics(metrics_port)
            agent.run(stop)
    except Timeout:
        raise ListenpostError(f"Another agent is already running on {data}.") from None


class Agent:
    def __init__(self, identity: Identity, data: Path, watcher: Watcher) -> None:
        self._state = State(data)
        self._outbox = Outbox(self._state)
        self._pools = Pools(self._state, self._outbox)
        self._updater = Updater(identity, self._state, data / "releases")
        kept = KeptClips(self._state, self._outbox)
        reporter = Reporter(self._outbox, self._pools, kept)
        self._listener = FolderListener(watcher, identity.device, self._state, self._outbox, reporter)
        self._link = Link(identity, self._outbox, self._updater, kept, self._heartbeat)
        metrics.BACKLOG.set_function(lambda: self._listener.backlog)
        metrics.OUTBOX.set_function(self._outbox.waiting)
        metrics.OUTBOX_AGE.set_function(self._outbox.oldest_age_s)
        if not watcher.folder.is_dir():
            log.warning("%s is not there yet. Waiting for it to appear.", watcher.folder)
        if not self._updater.running:
            log.info("No detector yet. Recordings wait until the server releases one.")

    def run(self, stop: threading.Event) -> None:
        """If either thread fails, both end, so that a service manager starts the agent afresh."""
        with ThreadPoolExecutor(1, "link") as executor:
            link = executor.submit(self._link.run, stop)
            link.add_done_callback(lambda _: stop.set())
            try:
                while not stop.is_set():
                    stop.wait(self._listen())
            finally:
                stop.set()
            link.result()

    def _listen(self) -> float:
        """Do one piece of work, and say how long to rest."""
        began = time.monotonic()
        if running := self._updater.running:
            if self._listener.step(running):
                return 0
            if not self._listener.backlog:
                self._pools.send_due(running.settings, time.time())
        return max(_SHORTEST_REST_S, (time.monotonic() - began) / _POLLING_SHARE)

    def _heartbeat(self) -> Heartbeat:
        return Heartbeat(
            agent_version=version("listenpost"),
            card_version=CARD_VERSION,
            front_ends=FRONT_ENDS,
            release=self._updater.sequence,
            refusal=self._updater.refusal,
            outbox_messages=self._outbox.waiting(),
        )
