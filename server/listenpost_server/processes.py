"""Child processes that end with their parent, however that ends, on any operating system."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from .operations.logs import LogStyle, current_style, start_logging

log = logging.getLogger(__name__)


def start_child(
    name: str, function: Callable[..., None], *arguments: Any, forked: bool = False
) -> BaseProcess:
    """On Linux, `forked` children share one import of the transport, and so start in milliseconds."""
    method = "forkserver" if forked and sys.platform == "linux" else "spawn"
    context: Any = multiprocessing.get_context(method)
    if method == "forkserver":
        context.set_forkserver_preload(["listenpost_server.fleet.transport"])
    process: BaseProcess = context.Process(
        target=_run, args=(current_style(), function, arguments), name=name
    )
    process.start()
    return process


def stop_child(process: BaseProcess) -> None:
    """Children hold nothing that is not also in the database, so they need no time to finish."""
    process.kill()
    process.join()


def _run(style: LogStyle, function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    # Ctrl-C reaches the whole terminal; the parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    start_logging(style)
    name = multiprocessing.current_process().name
    # On Linux, `top` then tells the children apart.
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        function(*arguments)
    except Exception:
        log.exception("The process %s failed.", name)
        sys.exit(1)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
