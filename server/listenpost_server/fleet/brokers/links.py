"""What the embedded broker reads and writes through, so that no client can hold it up or fill its memory."""

import asyncio
import io
import logging

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter

from listenpost_proto.wire import MAX_PACKET_BYTES

log = logging.getLogger(__name__)

CONNECT_WITHIN_S = 10
_DEVICE_PACKETS_PER_S = 200
_DEVICE_UNREAD_BYTES = 2**20
_WORKER_UNREAD_BYTES = 256 * 2**20
# The longest body for each first byte that a client may send.
_BEFORE_LOGIN = {0x10: 4096}  # CONNECT
_AFTER_LOGIN = {
    # PUBLISH, but not with QoS 2, which amqtt would hold for as long as the sender likes.
    **dict.fromkeys((0x30, 0x31, 0x32, 0x33, 0x3A, 0x3B), MAX_PACKET_BYTES),
    0x82: 512,  # SUBSCRIBE
    0xA2: 512,  # UNSUBSCRIBE
    0xC0: 0,  # PINGREQ
    0xE0: 0,  # DISCONNECT
}


class PacketReader(StreamReaderAdapter):
    """Checks a whole packet at a time. Raises plain OSError, as amqtt swallows resets and timeouts."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        super().__init__(reader)
        self._account: str | None = None
        self._silence_s: float = CONNECT_WITHIN_S
        self._packet_s = self._due = 0.0
        self._packet, self._left = io.BytesIO(), 0

    def admit(self, account: str, keepalive_s: int, is_worker: bool) -> None:
        self._account, self._silence_s, self._left = account, 1.5 * (keepalive_s or 60), 0
        self._packet_s = 0 if is_worker else 1 / _DEVICE_PACKETS_PER_S

    async def read(self, n: int = -1) -> bytes:
        if n and not self._left:
            await self._wait_for_turn()
            try:
                packet = await self._read_packet()
            except TimeoutError, ConnectionError, asyncio.IncompleteReadError:
                raise OSError("link silent or closed") from None
            self._packet, self._left = io.BytesIO(packet), len(packet)
        if not 0 <= n <= self._left:
            raise OSError("malformed packet")
        self._left -= n
        return self._packet.read(n)

    async def _wait_for_turn(self) -> None:
        """Not reading is enough: TCP then slows the sender. A second's worth may come at once."""
        now = asyncio.get_running_loop().time()
        self._due = max(self._due + self._packet_s, now - 1)
        if self._due > now:
            await asyncio.sleep(self._due - now)

    async def _read_packet(self) -> bytes:
        loop = asyncio.get_running_loop()
        async with asyncio.timeout(self._silence_s) as patience:
            header = await self._reader.readexactly(2)
            while header[-1] & 0x80 and len(header) < 5:
                header += await self._reader.readexactly(1)
            left = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[1:]))
            self._check(header[0], left)
            pieces = [header]
            while left:
                if not (piece := await self._reader.read(left)):
                    raise ConnectionError
                pieces.append(piece)
                # A slow link is not a silent one.
                if (left := left - len(piece)) and self._account:
                    patience.reschedule(loop.time() + self._silence_s)
        return b"".join(pieces)

    def _check(self, first_byte: int, size: int) -> None:
        limit = (_AFTER_LOGIN if self._account else _BEFORE_LOGIN).get(first_byte)
        if limit is None or size > limit:
            cause = f"of {size} bytes is over the limit of {limit}" if limit else "is of a kind not in use"
            if self._account:
                log.warning("Cut off %s: a packet %s", self._account, cause)
            raise OSError("packet refused")


class PacketWriter(StreamWriterAdapter):
    """Never waits for its client, and cuts off one that leaves too much unread."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        super().__init__(writer)
        self._unread_bytes = _DEVICE_UNREAD_BYTES

    def admit(self, is_worker: bool) -> None:
        self._unread_bytes = _WORKER_UNREAD_BYTES if is_worker else _DEVICE_UNREAD_BYTES

    def write(self, data: bytes) -> None:
        if self.is_closed or self._writer.is_closing():
            return
        self._writer.write(data)
        if self._writer.transport.get_write_buffer_size() > self._unread_bytes:
            self.cut()

    async def drain(self) -> None:
        """Each packet that waited here would be a task, and their number has no limit."""

    async def close(self) -> None:
        self.cut()

    def cut(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._writer.transport.abort()
