"""A device's word on its state, and the server's reply. Neither is stored for resending."""

from typing import Annotated

from pydantic import Field

from .base import Count, Id, Name, Record, Text
from .release import SignedRelease


class Heartbeat(Record):
    agent_version: Name
    # What the agent can run, so that it is sent no release that it cannot.
    card_version: int
    front_ends: Annotated[tuple[Name, ...], Field(max_length=50)]
    # The sequence of the running release; 0 for none.
    release: int = Field(ge=0, lt=2**31)
    refusal: Text | None = None
    outbox_messages: Count = 0


class Reply(Record):
    """Also sent unasked, when there is news."""

    release: SignedRelease | None = None
    # Detections whose clips the server wants.
    wanted_clips: tuple[Id, ...] = ()
