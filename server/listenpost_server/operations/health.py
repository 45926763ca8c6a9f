"""Whether the parts that the server depends on answer. Asking costs nothing, as a thread does the looking."""

import logging
import threading
import time
from collections.abc import Callable

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from ..storage import StorageError
from ..study import Study

log = logging.getLogger(__name__)

_EVERY_S = 5
# Each look at the storage writes a file, which S3 charges for.
_STORAGE_EVERY_S = 60
_HANGS_AFTER_S = 45


class Health:
    def __init__(self, study: Study, is_listening: Callable[[], bool]) -> None:
        self._study, self._is_listening = study, is_listening
        # For each part: what is wrong, and until when that may be believed.
        self._seen: dict[str, tuple[str | None, float]] = {}
        self._storage_due = 0.0

    def faults(self) -> dict[str, str | None]:
        """None for a part that is well."""
        found = {}
        for part in ("database", "storage"):
            fault, until = self._seen.get(part, (None, 0.0))
            found[part] = fault if time.monotonic() < until else "It has not answered lately."
        return found | {"broker": None if self._is_listening() else "Ingest is not connected to it."}

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(_EVERY_S):
            self.look()

    def look(self) -> None:
        self._look_at("database", self._ask_database, _EVERY_S)
        if time.monotonic() >= self._storage_due:
            is_well = self._look_at("storage", self._study.storage.check, _STORAGE_EVERY_S)
            self._storage_due = time.monotonic() + _STORAGE_EVERY_S * is_well

    def _ask_database(self) -> None:
        with self._study.read() as session:
            session.execute(select(1))

    def _look_at(self, part: str, check: Callable[[], None], every_s: float) -> bool:
        try:
            check()
            fault = None
        except (SQLAlchemyError, StorageError) as error:
            fault = str(getattr(error, "orig", error)).partition("\n")[0]
        if bool(fault) != bool(self._seen.get(part, (None,))[0]):
            level = logging.ERROR if fault else logging.INFO
            log.log(
                level,
                "The %s %s",
                part,
                f"fails. {fault}" if fault else "answers again.",
                extra={"part": part},
            )
        self._seen[part] = fault, time.monotonic() + every_s + _HANGS_AFTER_S
        return fault is None
