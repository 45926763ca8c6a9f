"""Who has the study's folder: one server, or one restore, for which a running server stands aside."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import write_durably

log = logging.getLogger(__name__)

_STOPS_WITHIN_S = 120
_LOCK, _ASKED, _UNFINISHED = "restore.lock", "restore.asked", "restore.unfinished"


@contextmanager
def holding(path: Path, refusal: str, timeout: float = 0) -> Iterator[None]:
    lock = FileLock(path, timeout=timeout)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise ListenpostError(refusal) from None
    except OSError as error:
        raise ListenpostError(f"Cannot use {path.parent}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def as_server(data: Path) -> Iterator[None]:
    if _is_restoring(data):
        log.info("Waiting for the restore to end.")
    with ExitStack() as held:
        with holding(data / _LOCK, "", timeout=-1):
            held.enter_context(holding(data / "server.lock", f"Another server is already running on {data}."))
            (data / _ASKED).unlink(missing_ok=True)
        if (data / _UNFINISHED).exists():
            raise ListenpostError(f"A restore into {data} did not finish. Run it again with --replace.")
        yield


def restore_is_waiting(data: Path) -> bool:
    return (data / _ASKED).exists() and _is_restoring(data)


def _is_restoring(data: Path) -> bool:
    if not (data / _LOCK).exists():
        return False
    try:
        with holding(data / _LOCK, ""):
            return False
    except ListenpostError:
        return True


@contextmanager
def as_restore(data: Path) -> Iterator[None]:
    with holding(data / _LOCK, f"Another restore into {data} is running.", timeout=2):
        yield


@contextmanager
def server_aside(data: Path) -> Iterator[None]:
    """Within `as_restore`. A running server stops, and starts again by itself once the restore has ended."""
    (data / _ASKED).touch()
    try:
        with holding(data / "server.lock", f"The server on {data} does not stop. Stop it.", _STOPS_WITHIN_S):
            yield
    finally:
        (data / _ASKED).unlink(missing_ok=True)


@contextmanager
def unfit_to_serve(data: Path) -> Iterator[None]:
    """If what is within fails or is killed, no server starts on the half-restored study."""
    write_durably(data / _UNFINISHED, b"")
    yield
    (data / _UNFINISHED).unlink()
