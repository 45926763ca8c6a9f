"""Telling systemd that the agent is alive, for as long as its threads are making progress."""

import os
import socket
import threading
import time
from contextlib import suppress

_STALL_S = 120.0


class Stopping(BaseException):
    """Ends whatever work is in hand, which is then done again at the next start."""


class Pulse:
    """A thread beats as it works and while it waits. A long recording is no stall; a block that hangs is."""

    def __init__(self, stop: threading.Event) -> None:
        self.stop = stop
        self._last = time.monotonic()

    @property
    def silent_s(self) -> float:
        return time.monotonic() - self._last

    def touch(self) -> None:
        """A beat in work that cannot be done again, and so is not cut short."""
        self._last = time.monotonic()

    def beat(self) -> None:
        self.touch()
        if self.stop.is_set():
            raise Stopping

    def rest(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        self.beat()
        while (left := until - time.monotonic()) > 0:
            self.stop.wait(min(left, 0.5))
            self.beat()


def stall_s() -> float:
    """How long the listener may go without a beat: half of the service's WatchdogSec."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    return int(microseconds) / 2e6 if microseconds.isdecimal() and int(microseconds) else _STALL_S


def notify(message: str) -> None:
    """sd_notify(3). Outside systemd it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)
