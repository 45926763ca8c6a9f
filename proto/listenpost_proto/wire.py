"""Records as msgpack, and messages of any size as parts that fit a packet."""

import math
from datetime import date
from typing import Self

import msgpack
from pydantic import Field, ValidationError, model_validator

from .base import Id, Name, Record, Text
from .errors import ListenpostError, explain
from .records import Clip, ClipGone, Gap, Problem, Recording, Report, Summary

MAX_PACKET_BYTES = 256 * 1024
PART_BYTES = 192 * 1024
MAX_MESSAGE_BYTES = 48 * 2**20
MAX_PARTS = MAX_MESSAGE_BYTES // PART_BYTES
_CAUSE_LENGTH = 1000

# What travels through the outbox, and is kept there until the server's receipt.
Message = Report | Clip | ClipGone | Problem | Gap | Summary | Recording
MESSAGE_KINDS: dict[str, type[Message]] = {
    "report": Report,
    "clip": Clip,
    "clip-gone": ClipGone,
    "problem": Problem,
    "gap": Gap,
    "summary": Summary,
    # Only when more has become known of one that was reported before.
    "recording": Recording,
}


class MalformedError(ListenpostError):
    """A message that sending again cannot mend."""

    def __init__(self, cause: str) -> None:
        # It may quote the message, and must itself be fit to store and to send.
        super().__init__(cause.replace("\0", "")[:_CAUSE_LENGTH])


class Part(Record):
    """A piece of a message. Its id is random, since a counter would repeat after a reflash."""

    message: Id
    kind: Name
    index: int = Field(ge=0)
    count: int = Field(ge=1)
    data: bytes = Field(repr=False)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.index >= self.count:
            raise ValueError("the part's index lies past the count")
        return self


class Receipt(Record):
    """Sent once the whole message is committed, for duplicates too, or with the reason it never will be."""

    message: Id
    rejected: Text | None = None
    # The server's era, which each restore from a backup ends, and its Unix time after the commit.
    stamp: tuple[float, float] = (0, 0)


def encode(record: Record) -> bytes:
    packed: bytes = msgpack.packb(record.model_dump(), default=_date_as_text)
    return packed


def _date_as_text(value: date) -> str:
    # msgpack's own timestamps would lose the recorder's offset.
    return value.isoformat()


def decode[R: Record](kind: type[R], payload: bytes | bytearray) -> R:
    try:
        fields = msgpack.unpackb(payload)
    except ValueError, msgpack.UnpackException:
        raise MalformedError(f"the {kind.__name__.lower()} is not valid msgpack") from None
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise MalformedError(f"the {kind.__name__.lower()} is not valid ({explain(error)})") from None


def kind_of(message: Message) -> str:
    return next(name for name, kind in MESSAGE_KINDS.items() if isinstance(message, kind))


def decode_message(kind: str, body: bytes) -> Message:
    if kind not in MESSAGE_KINDS:
        raise MalformedError(
            f'messages of the kind "{kind}" are unknown; is the server older than the agent?'
        )
    return decode(MESSAGE_KINDS[kind], body)


def split(message: str, kind: str, body: bytes) -> list[Part]:
    count = max(1, math.ceil(len(body) / PART_BYTES))
    return [
        Part(
            message=message, kind=kind, index=i, count=count, data=body[i * PART_BYTES : (i + 1) * PART_BYTES]
        )
        for i in range(count)
    ]
