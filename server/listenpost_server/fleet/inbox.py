"""Packets that wait for an ingest worker. Devices take turns, so that none waits behind another's flood."""

import time
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from listenpost_proto.card import MAX_DETECTOR_BYTES
from listenpost_proto.release import CHUNK_BYTES

# A device has eight messages in flight at most, of which two may be clips of 48 MiB in 256 parts.
FLOOD_PACKETS = 2048
FLOOD_BYTES = 200 * 2**20
# Mosquitto holds the chunks that a device asks for and does not read.
FLOOD_PULLS = 2 * MAX_DETECTOR_BYTES // CHUNK_BYTES
_PULLS_COUNTED_S = 600
_ALL_BYTES = 400 * 2**20
# People's answers wait while a group is committed.
_GROUP_PACKETS = 128
_GROUP_BYTES = 16 * 2**20
_TURNS_IN_A_GROUP = 8


class Packet(NamedTuple):
    device: str
    kind: str
    payload: bytes


@dataclass
class _Queue:
    packets: deque[Packet] = field(default_factory=deque)
    size: int = 0


class Inbox:
    def __init__(self) -> None:
        # Devices that have sent more than an agent ever does.
        self.flooding: set[str] = set()
        # The device whose turn it is comes first.
        self._queues: dict[str, _Queue] = {}
        self._size = 0
        self._pulls: Counter[str] = Counter()
        self._pulls_until = 0.0

    def __bool__(self) -> bool:
        return bool(self._queues)

    def add(self, packet: Packet) -> None:
        """What is dropped for lack of room gets no receipt, and so is sent again."""
        if packet.device in self.flooding or (self._size > _ALL_BYTES and packet.device in self._queues):
            return
        queue = self._queues.setdefault(packet.device, _Queue())
        queue.packets.append(packet)
        queue.size += len(packet.payload)
        self._size += len(packet.payload)
        if len(queue.packets) > FLOOD_PACKETS or queue.size > FLOOD_BYTES or self._pulls_too_much(packet):
            self.flooding.add(packet.device)
            self.forget(packet.device)

    def forget(self, device: str) -> None:
        self._size -= self._queues.pop(device, _Queue()).size

    def take_group(self) -> list[Packet]:
        group: list[Packet] = []
        size_before = self._size
        for _ in range(_TURNS_IN_A_GROUP):
            for device in list(self._queues):
                if len(group) == _GROUP_PACKETS or size_before - self._size >= _GROUP_BYTES:
                    return group
                group.append(self._take(device))
        return group

    def _pulls_too_much(self, packet: Packet) -> bool:
        if packet.kind != "pull":
            return False
        if time.monotonic() > self._pulls_until:
            self._pulls, self._pulls_until = Counter(), time.monotonic() + _PULLS_COUNTED_S
        self._pulls[packet.device] += 1
        return self._pulls[packet.device] > FLOOD_PULLS

    def _take(self, device: str) -> Packet:
        queue = self._queues.pop(device)
        packet = queue.packets.popleft()
        queue.size -= len(packet.payload)
        self._size -= len(packet.payload)
        if queue.packets:
            self._queues[device] = queue
        return packet
