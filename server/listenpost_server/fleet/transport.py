"""Keeping the broker, or Mosquitto's accounts, and the ingest workers running."""

import ctypes
import logging
import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from ..processes import start_child, stop_child
from ..study import Study
from .brokers.embedded import run_broker
from .brokers.mosquitto import keep_accounts
from .gateway import run_ingest

log = logging.getLogger(__name__)

_LOOK_S = 0.2
_RESTART_S = 0.5


class Transport:
    """Broker and workers are processes, so that a busy fleet never holds the pages' interpreter."""

    def __init__(self, study: Study) -> None:
        self._study = study
        # With no lock, which a worker that is killed would never give back.
        self._listening = [
            multiprocessing.RawValue(ctypes.c_bool) for _ in range(study.settings.ingest_workers)
        ]

    def is_listening(self) -> bool:
        """Whether what devices send reaches an ingest worker."""
        return any(flag.value for flag in self._listening)

    def run(self, stop: threading.Event) -> None:
        """If one part fails, this sets `stop` and raises its error."""
        settings = self._study.settings
        parts: list[Callable[[], None]] = [
            partial(keep_accounts, self._study, stop)
            if settings.broker_url
            else partial(_keep_running, stop, "broker", lambda: None, run_broker, settings)
        ]
        for number, flag in enumerate(self._listening, 1):
            ended = partial(setattr, flag, "value", False)
            parts.append(
                partial(_keep_running, stop, f"ingest-{number}", ended, run_ingest, settings, number, flag)
            )
        with ThreadPoolExecutor(len(parts)) as threads:
            running = [threads.submit(part) for part in parts]
            wait(running, return_when=FIRST_COMPLETED)
            stop.set()
        for part in running:
            part.result()


def _keep_running(
    stop: threading.Event,
    name: str,
    on_end: Callable[[], None],
    function: Callable[..., None],
    *arguments: Any,
) -> None:
    while not stop.is_set():
        child = start_child(name, function, *arguments, forked=True)
        while child.is_alive() and not stop.wait(_LOOK_S):
            pass
        stop_child(child)
        on_end()
        if not stop.wait(_RESTART_S):
            log.warning("The process %s ended. Starting it again.", name)
