"""Storage in an S3 bucket, with local copies of the files in use, since decoders and models read paths."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import BinaryIO

from obstore.exceptions import BaseError
from obstore.store import S3Store
from sqlalchemy import make_url

from ..settings import without_secrets
from ..storage import DIGEST, Storage, StorageError, side_by_side


class Bucket(Storage):
    def __init__(self, url: str, study_id: str, copies: Path) -> None:
        super().__init__(copies)
        self._url, self._study_id = url, study_id

    def path(self, digest: str) -> Path:
        path = self._local(digest)
        try:
            # The time of last use, by which `operations.copies` chooses what to let go.
            os.utime(path)
        except FileNotFoundError:
            with suppress(FileNotFoundError):
                self.copy_to(digest, path)
        return path

    def fetch(self, digests: Iterable[str]) -> None:
        list(side_by_side(self.path, set(digests)))

    def put_as(self, digest: str, content: bytes | BinaryIO) -> None:
        # Asking first whether it is there would cost every new clip a second round trip.
        with self._store() as store:
            store.put(digest, content, max_concurrency=4)

    def read(self, digest: str, offset: int = 0, size: int = -1) -> bytes:
        # Parts are read of releases, by every device, which is worth a copy.
        if offset or size >= 0 or self._local(digest).exists():
            return super().read(digest, offset, size)
        return b"".join(self._checked_pieces(digest))

    def digests(self) -> Iterator[str]:
        with self._store() as store:
            for found in store.list(chunk_size=1000):
                yield from filter(DIGEST.fullmatch, (one["path"] for one in found))

    def remove(self, digest: str, stored_before: datetime) -> bool:
        with suppress(FileNotFoundError), self._store() as store:
            if store.head(digest)["last_modified"] >= stored_before:
                return False
            store.delete(digest)
        self._local(digest).unlink(missing_ok=True)
        return True

    def check(self) -> None:
        try:
            with self._store() as store:
                store.put("check", b"check")
        except FileNotFoundError:
            raise StorageError(f"There is no bucket at {without_secrets(self._url)}. Create it.") from None

    def _pieces(self, digest: str) -> Iterator[bytes]:
        with self._store() as store:
            yield from map(bytes, store.get(digest).stream(2**20))

    @contextmanager
    def _store(self) -> Iterator[S3Store]:
        try:
            yield _connect(self._url, self._study_id)
        except BaseError as error:
            raise StorageError(f"Cannot use {without_secrets(self._url)}: {_cause(error)}") from None


@cache
def _connect(text: str, study_id: str) -> S3Store:
    """Everything is stated, so the client never looks for credentials by itself."""
    url = make_url(text)
    bucket, _, prefix = (url.database or "").strip("/").partition("/")
    is_plain = url.drivername == "s3+http"
    host = f"{url.host}:{url.port}" if url.port else url.host
    in_host = re.fullmatch(r"s3\.([a-z]+(?:-[a-z]+)+-\d)\..*", url.host or "")
    return S3Store(
        bucket,
        # Studies that share a bucket must not remove each other's files.
        prefix=f"{prefix}/{study_id}".strip("/"),
        endpoint=f"{'http' if is_plain else 'https'}://{host}",
        region=str(url.query.get("region") or (in_host[1] if in_host else "us-east-1")),
        access_key_id=url.username or "",
        secret_access_key=url.password or "",
        client_options={"allow_http": is_plain, "timeout": timedelta(hours=1), "read_timeout": "30s"},
        # Devices send again by themselves, and people should hear of a fault.
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
    )


def _cause(error: BaseError) -> str:
    """A refusal quotes the request, with the key's name, so only its code is passed on."""
    if code := re.search(r"<Code>(\w+)</Code>", str(error)):
        return f"it answered {code[1]}."
    if status := re.search(r"status code: (\d{3}[\w ]*)", str(error)):
        return f"it answered {status[1].strip()}."
    return "its certificate is not trusted." if "certificate" in str(error).lower() else "it does not answer."
