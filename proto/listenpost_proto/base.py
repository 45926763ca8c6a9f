"""The base of every record, the field types they share, and ids."""

import hashlib
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

ID_LENGTH = 24
MAX_SECONDS = 400 * 86400

Id = Annotated[str, StringConstraints(pattern=rf"^[0-9a-f]{{{ID_LENGTH}}}$")]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
# PostgreSQL cannot store NUL in text.
Name = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
Text = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00]*$")]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Score = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Channel = Annotated[int, Field(ge=0, lt=256)]
Verdict = Literal["yes", "uncertain", "no"]


class Record(BaseModel):
    """Frozen, and blind to unknown fields, so that old devices can read newer messages."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def derive_id(*parts: str | int) -> str:
    """The same id for the same parts, on any machine."""
    return sha256("\0".join(str(part) for part in parts).encode())[:ID_LENGTH]


def microseconds(seconds: float) -> int:
    """An offset as it enters an id, free of floating-point noise."""
    return round(seconds * 1e6)
