"""A device that speaks MQTT itself, so that a thousand of them cost a small part of one core."""

import asyncio
import hashlib
import io
import secrets
import ssl
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgpack
import soundfile

from listenpost_proto import topics, wire
from listenpost_proto.base import derive_id
from listenpost_proto.heartbeat import Reply, Updates
from listenpost_proto.records import Report
from listenpost_proto.release import Manifest, verify
from tests.peers import HEARTBEAT
from tests.server.messages import clip, recording, report
from tests.services import LOOPBACK
from tests.support import beeps

CLIP_BYTES = 40_000
CLIPS_A_REPORT = 10
# As the agent has.
CLIPS_IN_FLIGHT = 2
_CONNECT, _PUBLISH, _PUBLISH_QOS_1, _SUBSCRIBE = 0x10, 0x30, 0x32, 0x82


def _fields(record: Report) -> dict:
    return msgpack.unpackb(wire.encode(record))


def _flac() -> bytes:
    file = io.BytesIO()
    soundfile.write(file, beeps(2, at=[0.8]), 16000, format="FLAC")
    assert len(file.getvalue()) >= CLIP_BYTES
    return file.getvalue()


_REPORT, _CLIP, _RECORDING = _fields(report(starts=[4.5, 20, 90])), _fields(clip()), _fields(recording())
_BEAT = wire.encode(HEARTBEAT)
AUDIO = _flac()


def messages(device: str, first: int) -> Iterator[tuple[str, dict]]:
    """Without end: a new recording's report, then its clips. `first` puts devices out of step."""
    for number in range(10**9):
        key, start = derive_id(device, number), datetime(2024, 5, 1, tzinfo=UTC) + timedelta(hours=number)
        of = _RECORDING | {"id": key, "marks": [key], "recorder": device, "start": start.isoformat()}
        of["day"] = start.date().isoformat()
        if number or not first:
            yield "report", _REPORT | {"recording": of}
        for at in range(1 + (0 if number else first), 1 + CLIPS_A_REPORT):
            # A few bytes after the FLAC stream make each clip a file of its own.
            audio = AUDIO + secrets.token_bytes(8)
            spans = {"frame": (at, at + 1), "span": (at - 0.5, at + 1.5)}
            yield "clip", _CLIP | spans | {"recording": of, "audio": audio}


def _text(text: str) -> bytes:
    return len(text).to_bytes(2) + text.encode()


def _packed(first: int, body: bytes) -> bytes:
    header, size = [first], len(body)
    while size > 0x7F:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size]) + body


class SimulatedDevice:
    def __init__(self, account: str, password: str, number: int) -> None:
        self.account, self._password = account, password
        self._messages = messages(account, number % CLIPS_A_REPORT)

    async def connect(self, port: int, tls: ssl.SSLContext | None) -> None:
        """Tries until the broker has its account."""
        while True:
            self._reader, self._writer = await asyncio.open_connection(LOOPBACK, port, ssl=tls)
            # Version 3.1.1; a name, a password and a clean session; an hour's keepalive.
            options = _text("MQTT") + b"\x04\xc2" + (3600).to_bytes(2)
            self._send(_CONNECT, options + 2 * _text(self.account) + _text(self._password))
            if (await self._packet())[1] == b"\0\0":
                break
            self._writer.close()
            await asyncio.sleep(1)
        self._send(_SUBSCRIBE, b"\0\1" + _text(topics.down(self.account, "#")) + b"\0")
        await self._packet()
        self._publish("heartbeat", _BEAT)
        await self._answer("reply")

    def send_next(self) -> str:
        """Returns the message's kind."""
        kind, fields = next(self._messages)
        part = {"message": secrets.token_hex(12), "kind": kind, "index": 0, "count": 1}
        self._publish("part", msgpack.packb(part | {"data": msgpack.packb(fields)}))
        return kind

    async def flood(self) -> None:
        """Heartbeats, as fast as the broker takes them, until it is cut off or cancelled."""
        with suppress(OSError):
            while True:
                self._writer.write(
                    1000 * _packed(_PUBLISH, _text(topics.up(self.account, "heartbeat")) + _BEAT)
                )
                await self._writer.drain()
                await asyncio.sleep(0)

    async def receipt(self) -> None:
        rejected = msgpack.unpackb(await self._answer("receipt"))["rejected"]
        assert not rejected, rejected

    async def take_release(self, key: bytes, study: str) -> Manifest:
        """As the agent does, but for trying the detector: verify, pull each chunk, check and report."""
        while not (signed := wire.decode(Reply, await self._answer("reply")).release):
            pass
        manifest = verify(signed, key, study, self.account)
        for file in manifest.files.values():
            digest, offset = hashlib.sha256(), 0
            while offset < file.size:
                self._publish("pull", msgpack.packb({"sha256": file.sha256, "offset": offset}))
                digest.update(data := msgpack.unpackb(await self._answer("chunk"))["data"])
                offset += len(data)
            assert digest.hexdigest() == file.sha256
        updates = Updates(running=manifest.id, made=manifest.made, serial=manifest.serial)
        beat = HEARTBEAT.model_copy(update={"release": manifest.sequence, "updates": updates})
        self._publish("heartbeat", wire.encode(beat))
        await self._answer("reply")
        return manifest

    def _publish(self, kind: topics.UpKind, payload: bytes) -> None:
        self._send(_PUBLISH_QOS_1, _text(topics.up(self.account, kind)) + b"\0\1" + payload)

    def _send(self, first: int, body: bytes) -> None:
        self._writer.write(_packed(first, body))

    async def _answer(self, kind: topics.DownKind) -> bytes:
        topic = _text(topics.down(self.account, kind))
        while True:
            first, body = await self._packet()
            if first == _PUBLISH and body.startswith(topic):
                return body[len(topic) :]

    async def _packet(self) -> tuple[int, bytes]:
        header = await self._reader.readexactly(2)
        while header[-1] & 0x80:
            header += await self._reader.readexactly(1)
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[1:]))
        return header[0], await self._reader.readexactly(size)
