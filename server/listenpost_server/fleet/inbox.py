"""Packets that wait for an ingest worker. Devices take turns, so that none waits behind another's flood."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

# A device has eight messages in flight at most, of which two may be clips of 48 MiB in 256 parts.
FLOOD_PACKETS = 2048
FLOOD_BYTES = 200 * 2**20
_ALL_BYTES = 400 * 2**20
_GROUP_PACKETS = 256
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
        # Devices that have had more waiting than an agent ever sends.
        self.flooding: set[str] = set()
        # The device whose turn it is comes first.
        self._queues: dict[str, _Queue] = {}
        self._size = 0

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
        if len(queue.packets) > FLOOD_PACKETS or queue.size > FLOOD_BYTES:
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

    def _take(self, device: str) -> Packet:
        queue = self._queues.pop(device)
        packet = queue.packets.popleft()
        queue.size -= len(packet.payload)
        self._size -= len(packet.payload)
        if queue.packets:
            self._queues[device] = queue
        return packet
