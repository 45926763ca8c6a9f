"""Child processes that end with their parent, however that ends, on any operating system."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any


def start_child(name: str, function: Callable[..., None], *arguments: Any) -> BaseProcess:
    process = multiprocessing.get_context("spawn").Process(target=_run, args=(function, arguments), name=name)
    process.start()
    return process


def stop_child(process: BaseProcess) -> None:
    """Children hold nothing that is not also in the database, so they need no time to finish."""
    process.kill()
    process.join()


def _run(function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    # Ctrl-C reaches the whole terminal; the parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    function(*arguments)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
