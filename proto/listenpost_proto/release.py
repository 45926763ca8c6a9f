"""Releases: a manifest of files and settings, signed with Ed25519, and how its files are pulled."""

from collections.abc import Iterable
from typing import Annotated

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field

from .base import ID_LENGTH, Count, Id, Name, Record, Sha256, sha256
from .card import MAX_DETECTOR_BYTES
from .errors import ListenpostError
from .settings import DeviceSettings
from .wire import decode, encode

CHUNK_BYTES = 32 * 1024
# These keep a signature on one kind of thing from passing for one on another.
_ON_MANIFEST = b"model-manifest-v1\0"
_ON_HANDOVER = b"key-handover-v1\0"


class ReleaseFile(Record):
    sha256: Sha256
    size: int = Field(gt=0, le=MAX_DETECTOR_BYTES)

    @property
    def id(self) -> str:
        return self.sha256[:ID_LENGTH]


class Manifest(Record):
    """A release as it is sent to one device."""

    study: Id
    device: Name
    # Only rises, so no manifest is taken twice. Going back means the old detector under a new serial.
    serial: Count
    # The same for every device that is to do the same.
    id: Id
    # The release's number, and when it was made, in milliseconds of Unix time.
    sequence: int = Field(ge=1, lt=2**31)
    made: Count = 0
    # By role: always a "detector"; perhaps a "speech" model; and in a trial, the "candidate".
    files: Annotated[dict[Name, ReleaseFile], Field(min_length=1, max_length=8)]
    settings: DeviceSettings
    trial: Id | None = None
    # Rises when a lead has the device try again the detectors that it gave up.
    attempt: Count = 0

    @property
    def detector(self) -> str:
        return self.files["detector"].id


class SignedRelease(Record):
    manifest: bytes
    key: Id
    signature: bytes


class Handover(Record):
    """A signing key's word that another has taken its place."""

    old: Id
    new: bytes = Field(min_length=32, max_length=32)
    signature: bytes


class Pull(Record):
    sha256: Sha256
    offset: Count


class Chunk(Pull):
    data: bytes = Field(repr=False)


def key_id(public_key: bytes) -> str:
    return sha256(public_key)[:ID_LENGTH]


def sign(manifest: Manifest, key: Ed25519PrivateKey) -> SignedRelease:
    body = encode(manifest)
    public_key = key.public_key().public_bytes_raw()
    return SignedRelease(manifest=body, key=key_id(public_key), signature=key.sign(_ON_MANIFEST + body))


def verify(release: SignedRelease, public_key: bytes, study: str, device: str) -> Manifest:
    """The signature is checked on the exact bytes, before any of them is parsed."""
    if release.key != key_id(public_key):
        raise ListenpostError("it is signed with a key that this device does not trust")
    if not _is_signed(public_key, _ON_MANIFEST + release.manifest, release.signature):
        raise ListenpostError("its signature does not match, so it was altered after signing")
    manifest = decode(Manifest, release.manifest)
    if manifest.study != study:
        raise ListenpostError("it belongs to another study")
    if manifest.device != device:
        raise ListenpostError("it was signed for another device")
    if "detector" not in manifest.files:
        raise ListenpostError("it holds no detector")
    return manifest


def hand_over(old: Ed25519PrivateKey, new: bytes) -> Handover:
    public_key = old.public_key().public_bytes_raw()
    return Handover(old=key_id(public_key), new=new, signature=old.sign(_ON_HANDOVER + new))


def follow_handovers(public_key: bytes, handovers: Iterable[Handover]) -> bytes:
    """The key at the end of the chain that starts from this one. Links that do not fit are passed over."""
    for one in handovers:
        if one.old == key_id(public_key) and _is_signed(public_key, _ON_HANDOVER + one.new, one.signature):
            public_key = one.new
    return public_key


def _is_signed(public_key: bytes, data: bytes, signature: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, data)
    except InvalidSignature:
        return False
    return True
