"""The server's own connections to either broker. Each is driven by the one thread that uses it."""

import logging
import threading
import time
from collections.abc import Callable, Sized
from contextlib import closing

from paho.mqtt.client import MQTTMessage
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode
from sqlalchemy import make_url

from listenpost_edge.mqtt import KEEPALIVE_S, close_client, new_client, pinned_context

from ...settings import LOOPBACK, MOSQUITTO_PORT, Settings
from ...study import Study

log = logging.getLogger(__name__)

_PATIENCE_S = 30
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.05, 1.0
# A broker that is only starting is not worth a line in the log.
_COMPLAIN_AFTER_S = 5


def broker_address(settings: Settings) -> tuple[str, int]:
    if settings.broker_url is None:
        return LOOPBACK, settings.mqtt_port
    url = make_url(settings.broker_url)
    return url.host or LOOPBACK, url.port or MOSQUITTO_PORT


class Connection:
    """Raises OSError once it is of no more use."""

    def __init__(self, study: Study, account: str, password: str) -> None:
        self._settings = study.settings
        tls = pinned_context(study.keys.authority) if study.settings.broker_uses_tls else None
        self._client = new_client(account, password, tls)
        self._client.on_connect = lambda *event: self._answers.append(event[3])
        self._client.on_subscribe = lambda *event: self._answers.append(event[3][0])
        self._client.on_message = lambda *event: self._messages.append(event[2])
        self._answers: list[ReasonCode] = []
        self._messages: list[MQTTMessage] = []

    def open(self, subscription: str) -> None:
        self._client.connect(*broker_address(self._settings), KEEPALIVE_S)
        self._expect("login")
        self._client.subscribe(subscription)
        self._expect("subscription")

    def close(self) -> None:
        close_client(self._client)

    def send(self, topic: str, payload: bytes) -> None:
        # QoS 0: a device asks again for whatever it does not get.
        self._client.publish(topic, payload)

    def receive(self, seconds: float) -> MQTTMessage | None:
        """The next message, unless none comes for that long."""
        self._wait_for(self._messages, seconds)
        return self._messages.pop(0) if self._messages else None

    def ask(self, topic: str, payload: bytes) -> bytes:
        self.send(topic, payload)
        if (answer := self.receive(_PATIENCE_S)) is None:
            raise TimeoutError(f"nothing answers on {topic}")
        return bytes(answer.payload)

    def _expect(self, what: str) -> None:
        self._wait_for(self._answers, _PATIENCE_S)
        if not self._answers:
            raise TimeoutError(f"it does not answer the {what}")
        if (answer := self._answers.pop()).is_failure:
            raise PermissionError(f"it refused the {what} of {self._client.username}: {answer}")

    def _wait_for(self, arrivals: Sized, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not len(arrivals):
            outcome = self._client.loop(min(max(deadline - time.monotonic(), 0), 1))
            if outcome != MQTTErrorCode.MQTT_ERR_SUCCESS and not len(arrivals):
                raise ConnectionError("the connection was lost")
            if time.monotonic() >= deadline:
                return


def keep_connected(
    study: Study,
    login: tuple[str, str],
    subscription: str,
    work: Callable[[Connection], None],
    stop: threading.Event,
) -> None:
    """Calls `work` with each new connection, until `stop` is set."""
    failing_since, wait_s, told = time.monotonic(), _FIRST_WAIT_S, None
    while not stop.is_set():
        is_open = False
        try:
            with closing(Connection(study, *login)) as connection:
                connection.open(subscription)
                is_open = True
                work(connection)
        except OSError as error:
            if is_open:
                failing_since, wait_s, told = time.monotonic(), _FIRST_WAIT_S, None
            if (is_open or time.monotonic() > failing_since + _COMPLAIN_AFTER_S) and told != str(error):
                told = str(error)
                host, port = broker_address(study.settings)
                log.warning("No link to the broker at %s:%d (%s). Trying again.", host, port, error)
            stop.wait(wait_s)
            wait_s = min(wait_s * 1.5, _LONGEST_WAIT_S)
