"""The embedded broker: amqtt, behind a guard against its faults.

Left alone it takes packets of any size, never notices a silent link, lets a failed login evict the
client whose id it names, hands out others' retained messages, and lets a will bypass the topic rules.
"""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from amqtt.adapters import ReaderAdapter, StreamReaderAdapter, StreamWriterAdapter, WriterAdapter
from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.errors import MQTTError
from amqtt.mqtt.connack import NOT_AUTHORIZED, ConnackPacket
from amqtt.mqtt.protocol.broker_handler import BrokerProtocolHandler
from amqtt.session import Session

from listenpost_proto.wire import MAX_PACKET_BYTES

from ..settings import Settings
from ..study import Study
from .accounts import may_use, password_is_right

log = logging.getLogger(__name__)

_CONNECT_WITHIN_S = 10


def run_broker(settings: Settings) -> None:
    # The guard logs what matters, and amqtt would add several lines for each dropped link.
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    asyncio.run(_serve(Study(settings)))


async def _serve(study: Study) -> None:
    await GuardedBroker(study).start()
    await asyncio.Event().wait()


class _LimitedReader(StreamReaderAdapter):
    """Raises plain OSError, because amqtt swallows resets and timeouts and reads on."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        super().__init__(reader)
        self.account = "a client that has not logged in"
        self.silence_s: float = _CONNECT_WITHIN_S

    async def read(self, n: int = -1) -> bytes:
        if not 0 <= n <= MAX_PACKET_BYTES:
            log.warning(
                "Cut off %s: a packet of %d bytes is over the limit of %d", self.account, n, MAX_PACKET_BYTES
            )
            raise OSError("packet too large")
        data = b""
        try:
            # Piece by piece: a slow link is not a silent one.
            while len(data) < n:
                async with asyncio.timeout(self.silence_s):
                    piece = await self._reader.read(n - len(data))
                if not piece:
                    raise OSError("link closed")
                data += piece
        except (TimeoutError, ConnectionError):
            raise OSError("link silent or reset") from None
        return data


class GuardedBroker(Broker):
    def __init__(self, study: Study) -> None:
        settings = study.settings
        listener: dict[str, Any] = {"type": "tcp", "bind": f"{settings.bind_address}:{settings.mqtt_port}"}
        if settings.uses_tls:
            files = {"certfile": study.keys.certificate_file, "keyfile": study.keys.certificate_key_file}
            listener |= {"ssl": True, **{name: str(path) for name, path in files.items()}}
        # The base plugin admits nobody by itself; it only keeps amqtt from loading its anonymous login.
        super().__init__(
            {"listeners": {"default": listener}, "plugins": {"amqtt.plugins.base.BasePlugin": {}}}
        )
        self._study = study
        self._connections: dict[str, tuple[asyncio.Task[Any], WriterAdapter]] = {}

    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        try:
            with suppress(OSError, ValueError):
                await self._client_connected(
                    listener_name, _LimitedReader(reader), StreamWriterAdapter(writer)
                )
        finally:
            writer.transport.abort()

    async def _initialize_client_session(
        self, reader: ReaderAdapter, writer: WriterAdapter, remote_address: str, remote_port: int
    ) -> tuple[BrokerProtocolHandler, Session]:
        """Nothing that the broker holds is touched until the login has been checked."""
        assert isinstance(reader, _LimitedReader)
        handler, session = await BrokerProtocolHandler.init_from_connect(reader, writer, self.plugins_manager)
        account = session.username or ""
        if not await self._may_connect(account, session):
            log.warning("Refused a login as %r from %s", account[:60], remote_address)
            await ConnackPacket.build(0, NOT_AUTHORIZED).to_stream(writer)
            raise MQTTError("refused")
        await self._take_over(account, writer)
        reader.account, reader.silence_s = account, 1.5 * (session.keep_alive or 60)
        session.keep_alive, session.clean_session, session.parent = 0, True, 0
        return handler, session

    async def _may_connect(self, account: str, session: Session) -> bool:
        if session.will_flag and not may_use(account, session.will_topic or "", to_publish=True):
            return False
        return session.client_id == account and await asyncio.to_thread(
            password_is_right, self._study, account, session.password or ""
        )

    async def _take_over(self, account: str, writer: WriterAdapter) -> None:
        """End the account's earlier connection, which is usually a link that died unnoticed."""
        earlier = self._connections.get(account)
        task = asyncio.current_task()
        assert task
        self._connections[account] = task, writer
        if earlier and not earlier[0].done():
            if account in self._sessions:
                self._sessions[account][0].will_flag = False
            assert isinstance(earlier[1], StreamWriterAdapter)
            earlier[1]._writer.transport.abort()
            await asyncio.wait([earlier[0]], timeout=_CONNECT_WITHIN_S)
        await self._delete_session(account)

    async def _authenticate(self, session: Session, _: Any) -> bool:
        return True  # Only sessions that passed _may_connect get this far.

    async def _topic_filtering(self, session: Session, topic: str, action: Action) -> bool:
        return may_use(session.username or "", topic, to_publish=action == Action.PUBLISH)

    async def retain_message(self, *args: Any, **kwargs: Any) -> None:
        """Nothing is retained."""
