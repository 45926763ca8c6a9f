"""Releases: a manifest of files and settings, signed with Ed25519, and how its files are pulled."""

from collections.abc import Mapping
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
# Keeps a signature on anything else from passing for one on a manifest.
_PURPOSE = b"model-manifest-v1\0"


class ReleaseFile(Record):
    sha256: Sha256
    size: int = Field(gt=0, le=MAX_DETECTOR_BYTES)


class Manifest(Record):
    """The sequence only rises, so going back means the old detector under a new number."""

    study: Id
    sequence: int = Field(ge=1, lt=2**31)
    # By role; there is always a "detector".
    files: Annotated[dict[Name, ReleaseFile], Field(min_length=1, max_length=8)]
    settings: DeviceSettings


class SignedRelease(Record):
    manifest: bytes
    key: Id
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
    return SignedRelease(manifest=body, key=key_id(public_key), signature=key.sign(_PURPOSE + body))


def verify(release: SignedRelease, public_keys: Mapping[str, bytes], study: str) -> Manifest:
    """The signature is checked on the exact bytes, before any of them is parsed."""
    if release.key not in public_keys:
        raise ListenpostError("it is signed with a key that this device does not trust")
    key = Ed25519PublicKey.from_public_bytes(public_keys[release.key])
    try:
        key.verify(release.signature, _PURPOSE + release.manifest)
    except InvalidSignature:
        raise ListenpostError("its signature does not match, so it was altered after signing") from None
    manifest = decode(Manifest, release.manifest)
    if manifest.study != study:
        raise ListenpostError("it belongs to another study")
    if "detector" not in manifest.files:
        raise ListenpostError("it holds no detector")
    return manifest
