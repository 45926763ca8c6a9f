"""The link, against brokers with no server behind them."""

import gc
import logging
import socket
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from listenpost_edge.agent import connection
from listenpost_edge.agent.health.watchdog import Pulse, Stopping
from listenpost_edge.agent.link import Link
from listenpost_edge.agent.schedule import Schedule
from listenpost_proto.joining import Address
from tests.support import wait_until

CONNECT, PUBLISH, SUBSCRIBE = 1, 3, 8


class LonelyBroker:
    """Acknowledges everything, and delivers nothing."""

    def __init__(self):
        self.logins = 0
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.address = Address(host="127.0.0.1", port=self._socket.getsockname()[1], tls=False)
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._socket.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                client, _ = self._socket.accept()
                with suppress(OSError, IndexError), client, client.makefile("rb") as packets:
                    while True:
                        client.sendall(self._answer(packets))

    def _answer(self, packets):
        kind, length = packets.read(1)[0] >> 4, packets.read(1)
        while length[-1] & 0x80:
            length += packets.read(1)
        body = packets.read(sum((byte & 0x7F) << 7 * place for place, byte in enumerate(length)))
        self.logins += kind == CONNECT
        after_topic = body[2 + int.from_bytes(body[:2]) :]
        return {
            CONNECT: b"\x20\x02\x00\x00",
            SUBSCRIBE: b"\x90\x03" + body[:2] + b"\x00",
            PUBLISH: b"\x40\x02" + after_topic[:2],
        }.get(kind, b"")


@pytest.fixture
def brokers(field):
    """The device joined at the second, and tries the first first."""
    with closing(LonelyBroker()) as first, closing(LonelyBroker()) as second:
        joined = {"host": second.address.host, "broker_port": second.address.port}
        field.identity = field.identity.model_copy(update=joined)
        field.watch()
        yield first, second


@contextmanager
def linked(field, first):
    link = Link(field.parts, field.heartbeat, Schedule(), Pulse(threading.Event()))
    link.addresses.prefer(first.address)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(link.run)
        try:
            yield link
        finally:
            link.pulse.stop.set()
        assert isinstance(running.exception(), Stopping)


def test_a_broker_that_the_study_has_left_behind_does_not_keep_a_device(field, brokers, monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_RESEND_S", 0.001)
    monkeypatch.setattr(connection, "_TICK_S", 0.01)
    with linked(field, brokers[0]):
        wait_until(lambda: brokers[1].logins, 10)


def test_an_unforeseen_fault_ends_one_connection_which_is_freed_at_once(field, brokers, monkeypatch):
    clients = []

    def failing(self):
        clients.append(weakref.ref(self._client))
        raise UnicodeError("unforeseen")

    monkeypatch.setattr(connection.Connection, "_send_heartbeat", failing)
    # Its records would hold on to the traceback.
    monkeypatch.setattr(logging.getLogger(Link.__module__), "disabled", True)
    # An idle agent seldom has a full collection, and each client holds two sockets until it is freed.
    gc.disable()
    try:
        with linked(field, brokers[0]) as link:
            wait_until(lambda: len(clients) > 2, 10)
            assert "unforeseen" in link.fault
            assert clients[0]() is None
    finally:
        gc.enable()
