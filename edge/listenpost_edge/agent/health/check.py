"""`edge check`: what is wrong with a device, and what to try. It only reads, so the agent can run on."""

import shutil
import socket
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from listenpost_proto import wire
from listenpost_proto.errors import ListenpostError
from listenpost_proto.heartbeat import Health, Trouble, troubles

from ..addresses import Addresses
from ..clock import this_host
from ..enrolment import load_identity
from ..state import STATE_FILE
from .status import STATUS_EVERY_S, STATUS_NOTE, Status

LOCK_FILE = "agent.lock"
_TIMEOUT_S = 10


@dataclass
class Checked:
    facts: list[str] = field(default_factory=list)
    troubles: list[Trouble] = field(default_factory=list)


def check(data: Path) -> Checked:
    try:
        identity = load_identity(data)
    except ListenpostError as error:
        return Checked(troubles=[Trouble("This is not a device yet", str(error))])
    addresses = Addresses(identity, data)
    checked = Checked([f'Device "{identity.name}" ({identity.device}) of {addresses.known()[0]}'])
    try:
        status, is_running = _read_status(data), _is_running(data)
    except (sqlite3.Error, OSError, wire.MalformedError) as error:
        advice = (
            "Run this as the agent's user. If the file is damaged, the agent sets it aside when it starts."
        )
        checked.troubles.append(Trouble(f"{data / STATE_FILE} cannot be read: {error}", advice))
        return checked
    if not is_running:
        checked.troubles.append(
            Trouble("The agent is not running", "Start it: `listenpost edge run`, or its service.")
        )
        checked.troubles += [
            *troubles(Health(disk_free_bytes=shutil.disk_usage(data).free)),
            *_probe(addresses),
        ]
    elif status is None:
        checked.troubles.append(Trouble("The agent has only just started", "Check again in a moment."))
    else:
        checked.troubles += _of_running(status, addresses)
    if status:
        checked.facts += _facts(status, is_running)
    return checked


def _read_status(data: Path) -> Status | None:
    if not (data / STATE_FILE).exists():
        return None
    # Not read-only: after a power cut, whoever opens the file first has to roll it back.
    with closing(sqlite3.connect(data / STATE_FILE, timeout=_TIMEOUT_S)) as connection:
        if not connection.execute("PRAGMA user_version").fetchone()[0]:
            return None
        row = connection.execute("SELECT value FROM notes WHERE name = ?", [STATUS_NOTE]).fetchone()
    return wire.decode(Status, row[0]) if row else None


def _is_running(data: Path) -> bool:
    try:
        # Making the file as another user would lock the agent out.
        if (data / LOCK_FILE).exists():
            with FileLock(data / LOCK_FILE, timeout=0):
                pass
    except Timeout:
        return True
    return False


def _of_running(status: Status, addresses: Addresses) -> Iterator[Trouble]:
    heartbeat = status.heartbeat
    if (age_s := this_host().steady() - (heartbeat.sent or 0)) > 3 * STATUS_EVERY_S:
        yield Trouble(
            f"The agent has stored nothing for {age_s:,.0f} s", "Look at the disk, then restart it."
        )
    yield from troubles(heartbeat.health)
    if heartbeat.refusal:
        yield Trouble(heartbeat.refusal, "Release the detector again, or upgrade Listenpost here.")
    if status.link_fault:
        # The probe can tell more than the agent's last error, unless the fault lies beyond TLS.
        advice = "The server answers, so the agent will retry soon. The Devices page shows if it was revoked."
        yield next(_probe(addresses), Trouble(f"No link to the server: {status.link_fault}", advice))


def _probe(addresses: Addresses) -> Iterator[Trouble]:
    """Stops short of logging in, which would throw the running agent off the broker."""
    address = addresses.known()[0]
    what = f"No link to {address}"
    try:
        with socket.create_connection((address.host, address.port), _TIMEOUT_S) as connection:
            try:
                if context := addresses.context(address):
                    context.wrap_socket(connection).close()
            except OSError as error:
                yield Trouble(f"{what}: {error}", "If the server was set up afresh, join it again.")
    except socket.gaierror:
        yield Trouble(f"{what}: its name cannot be found", "Check this device's network and DNS.")
    except ConnectionRefusedError:
        yield Trouble(
            f"{what}: it refuses connections", "Is the server running? If it moved, see `edge move`."
        )
    except OSError as error:
        yield Trouble(f"{what}: {error}", "Check the modem, its credit, and any firewall on the way.")


def _facts(status: Status, is_running: bool) -> Iterator[str]:
    heartbeat = status.heartbeat
    link = "connected" if status.is_connected else "not connected"
    yield f"Running release {heartbeat.release}, {link}" if is_running else "When the agent last ran:"
    if heartbeat.updates.failure:
        yield f"  last detector given up: {heartbeat.updates.failure}"
    yield f"  outbox messages: {heartbeat.outbox_messages:,}"
    for name, _, value in heartbeat.health.gauges():
        if not isinstance(value, bool):
            yield f"  {name.replace('_', ' ')}: {value:,}"
