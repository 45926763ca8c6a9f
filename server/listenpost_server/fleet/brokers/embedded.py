"""The embedded broker: amqtt, behind a guard against its faults.

Left alone it takes packets of any size and at any rate, never notices a silent link, lets a failed login
evict the client whose id it names, hands out others' retained messages, lets a will bypass the topic rules,
keeps without limit what an absent client misses, and delivers nothing on shared subscriptions.
"""

import asyncio
import hmac
import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from amqtt.adapters import ReaderAdapter, WriterAdapter
from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.errors import MQTTError
from amqtt.mqtt.connack import NOT_AUTHORIZED, ConnackPacket
from amqtt.mqtt.protocol.broker_handler import BrokerProtocolHandler
from amqtt.mqtt.publish import PublishPacket
from amqtt.session import Session
from sqlalchemy.exc import SQLAlchemyError

from listenpost_proto import topics

from ...settings import Settings
from ...study import Study
from ..accounts import FOLLOW_S, Accounts, is_worker, subscription_of, was_issued
from ..recovery import note_strangers
from .links import CONNECT_WITHIN_S, PacketReader, PacketWriter

log = logging.getLogger(__name__)

_REFUSED = 0x80


def run_broker(settings: Settings) -> None:
    # The guard logs what matters, and amqtt would add several lines for each dropped link.
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    asyncio.run(_serve(Study(settings)))


async def _serve(study: Study) -> None:
    broker = GuardedBroker(study)
    await broker.start()
    await broker.follow_accounts()


@dataclass
class _Client:
    password: str
    task: asyncio.Task[Any]
    writer: PacketWriter


class GuardedBroker(Broker):
    def __init__(self, study: Study) -> None:
        settings = study.settings
        listener: dict[str, Any] = {"type": "tcp", "bind": f"{settings.bind_address}:{settings.mqtt_port}"}
        if settings.broker_uses_tls:
            files = {"certfile": study.keys.certificate_file, "keyfile": study.keys.certificate_key_file}
            listener |= {"ssl": True, **{name: str(path) for name, path in files.items()}}
        # The base plugin admits nobody by itself; it only keeps amqtt from loading its anonymous login.
        super().__init__(
            {"listeners": {"default": listener}, "plugins": {"amqtt.plugins.base.BasePlugin": {}}}
        )
        self._study = study
        self._passwords: dict[str, str] = {}
        self._readings = 0
        self._strangers: set[str] = set()
        self._clients: dict[str, _Client] = {}
        # Those who have subscribed. The worker whose turn it is comes first.
        self._devices: dict[str, PacketWriter] = {}
        self._workers: dict[str, PacketWriter] = {}

    async def follow_accounts(self) -> None:
        """While the database is away, the accounts stay as they were."""
        accounts = Accounts(self._study)
        while True:
            with suppress(SQLAlchemyError):
                self._passwords = await asyncio.to_thread(accounts.read)
                self._readings += 1
                for account, client in self._clients.items():
                    if self._passwords.get(account) != client.password:
                        client.writer.cut()
                if strangers := set(self._strangers):
                    await asyncio.to_thread(note_strangers, self._study, strangers)
                    self._strangers -= strangers
            await asyncio.sleep(FOLLOW_S)

    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        link = PacketWriter(writer)
        try:
            with suppress(OSError, ValueError):
                await self._client_connected(listener_name, PacketReader(reader), link)
        finally:
            link.cut()

    async def _initialize_client_session(
        self,
        reader: ReaderAdapter,
        writer: WriterAdapter,
        remote_address: str,
        remote_port: int,
        listener_name: str,
    ) -> tuple[BrokerProtocolHandler, Session]:
        """Nothing that the broker holds is touched until the login has been checked."""
        assert isinstance(reader, PacketReader)
        assert isinstance(writer, PacketWriter)
        handler, session = await BrokerProtocolHandler.init_from_connect(reader, writer, self.plugins_manager)
        account, password = session.username or "", session.password or ""
        has_bad_will = session.will_flag and not _may_publish(account, session.will_topic or "")
        if has_bad_will or session.client_id != account or not await self._is_password(account, password):
            log.warning("Refused a login as %r from %s", account[:60], remote_address)
            await ConnackPacket.build(0, NOT_AUTHORIZED).to_stream(writer)
            raise MQTTError("refused")
        await self._take_over(account, password, writer)
        reader.admit(account, session.keep_alive, is_worker(account))
        writer.admit(is_worker(account))
        session.keep_alive, session.clean_session, session.parent = 0, True, 0
        return handler, session

    async def _is_password(self, account: str, password: str) -> bool:
        """A device may have joined a moment ago, so only a reading begun after its login can refuse it."""
        last_reading = self._readings + 2
        async with asyncio.timeout(CONNECT_WITHIN_S):
            while self._readings < last_reading and not self._knows(account, password):
                await asyncio.sleep(FOLLOW_S / 4)
        if self._knows(account, password):
            return True
        if re.fullmatch(topics.DEVICE_ID_PATTERN, account) and was_issued(self._study, account, password):
            self._strangers.add(account)
        return False

    def _knows(self, account: str, password: str) -> bool:
        right = self._passwords.get(account)
        return right is not None and hmac.compare_digest(right.encode(), password.encode())

    async def _take_over(self, account: str, password: str, writer: PacketWriter) -> None:
        """End the account's earlier connection, which is usually a link that died unnoticed."""
        earlier, task = self._clients.get(account), asyncio.current_task()
        assert task
        self._clients[account] = _Client(password, task, writer)
        if earlier and not earlier.task.done():
            if account in self._sessions:
                self._sessions[account][0].will_flag = False
            earlier.writer.cut()
            await asyncio.wait([earlier.task], timeout=CONNECT_WITHIN_S)
        await self._delete_session(account)

    async def _authenticate(self, session: Session, _: Any) -> bool:
        return True  # Only sessions that were checked above get this far.

    async def _topic_filtering(self, session: Session, topic: str, action: Action) -> bool:
        return _may_publish(session.username or "", topic)

    async def add_subscription(self, subscription: tuple[str, int], session: Session) -> int:
        account = session.username or ""
        if subscription[0] != subscription_of(account):
            return _REFUSED
        (self._workers if is_worker(account) else self._devices)[account] = self._clients[account].writer
        return 0

    def _del_subscription(self, a_filter: str, session: Session) -> int:
        account = session.username or ""
        subscribed = self._workers if is_worker(account) else self._devices
        return int(a_filter == subscription_of(account) and subscribed.pop(account, None) is not None)

    async def _broadcast_message(
        self,
        session: Session | None,
        topic: str | None,
        data: bytes | bytearray | None,
        force_qos: Any = None,
    ) -> None:
        """A topic names its one reader, whereas amqtt would try it against every subscription."""
        if topic and (parts := topics.parse(topic)):
            writer = self._next_worker() if parts[0] == "up" else self._devices.get(parts[1])
            if writer:
                writer.write(PublishPacket.build(topic, bytes(data or b""), None, False, 0, False).to_bytes())

    def _next_worker(self) -> PacketWriter | None:
        for account in list(self._workers):
            if not (writer := self._workers.pop(account)).is_closed:
                self._workers[account] = writer
                return writer
        return None

    async def retain_message(self, *args: Any, **kwargs: Any) -> None:
        """Nothing is retained."""


def _may_publish(account: str, topic: str) -> bool:
    parts = topics.parse(topic)
    return parts is not None and (parts[0] == "down" if is_worker(account) else parts[:2] == ("up", account))
