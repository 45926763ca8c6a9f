"""MQTT topics. A device writes only under its own up tree and reads only under its own down tree."""

import re
from typing import Literal

WIRE_VERSION = "v1"
UpKind = Literal["part", "heartbeat", "pull"]
DownKind = Literal["receipt", "reply", "chunk"]

DEVICE_ID_PATTERN = r"[a-z0-9-]{1,40}"
# Each message goes to one of the workers that subscribe to this.
SHARED_UP = f"$share/ingest/{WIRE_VERSION}/up/#"
_TOPIC = re.compile(rf"{WIRE_VERSION}/(up|down)/({DEVICE_ID_PATTERN})/([^/]+)")


def up(device: str, kind: UpKind | Literal["+"]) -> str:
    return f"{WIRE_VERSION}/up/{device}/{kind}"


def down(device: str, kind: DownKind | Literal["#", "+"]) -> str:
    return f"{WIRE_VERSION}/down/{device}/{kind}"


def parse(topic: str) -> tuple[str, str, str] | None:
    """The direction, device and kind, or None for a topic that is not ours."""
    match = _TOPIC.fullmatch(topic)
    return (match[1], match[2], match[3]) if match else None
