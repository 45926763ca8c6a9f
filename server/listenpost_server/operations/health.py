"""Whether the parts that the server depends on answer. Asking costs nothing, as threads do the looking."""

import logging
import threading
import time
from collections.abc import Callable

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from ..storage import StorageError
from ..study import Study

log = logging.getLogger(__name__)

# While the part works. Each look at the storage writes a file, which S3 charges for.
LOOK_EVERY_S = {"database": 5, "storage": 60}
_WHILE_FAILING_S = 2
_HANGS_AFTER_S = 60


class Health:
    def __init__(self, study: Study, is_listening: Callable[[], bool]) -> None:
        self._study, self._is_listening = study, is_listening
        # For each part: what is wrong, and when that was seen.
        self._seen: dict[str, tuple[str | None, float]] = {}
        for part in LOOK_EVERY_S:
            self._look_at(part)

    def faults(self) -> dict[str, str | None]:
        """None for a part that works."""
        found = {
            part: fault if time.monotonic() < seen + LOOK_EVERY_S[part] + _HANGS_AFTER_S else "It hangs."
            for part, (fault, seen) in self._seen.items()
        }
        return found | {"broker": None if self._is_listening() else "Ingest is not connected to it."}

    def watch(self, part: str, stop: threading.Event) -> None:
        """Each part needs a thread of its own, as one that hangs says nothing of the other."""
        while not stop.wait(_WHILE_FAILING_S if self._seen[part][0] else LOOK_EVERY_S[part]):
            self._look_at(part)

    def _look_at(self, part: str) -> None:
        fault, (before, _) = self._fault_of(part), self._seen.get(part, (None, 0))
        if fault and not before:
            log.error("The %s fails. %s", part, fault, extra={"part": part})
        elif before and not fault:
            log.info("The %s works again.", part, extra={"part": part})
        self._seen[part] = fault, time.monotonic()

    def _fault_of(self, part: str) -> str | None:
        try:
            if part == "storage":
                self._study.storage.check()
            else:
                with self._study.read() as session:
                    session.execute(select(1))
        except (SQLAlchemyError, StorageError) as error:
            return str(getattr(error, "orig", error)).partition("\n")[0]
        return None
