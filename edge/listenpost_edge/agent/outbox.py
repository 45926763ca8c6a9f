"""Messages wait here until the server's receipt. A PUBACK only means that the broker took them."""

import logging
import secrets
import time
from collections.abc import Collection

from listenpost_proto import wire
from listenpost_proto.base import ID_LENGTH
from listenpost_proto.wire import Message, Part, Receipt

from .state import State

log = logging.getLogger(__name__)


class Outbox:
    def __init__(self, state: State) -> None:
        self._state = state

    def add(self, message: Message) -> None:
        self.add_encoded(wire.kind_of(message), wire.encode(message))

    def add_encoded(self, kind: str, body: bytes) -> None:
        self._state.execute(
            "INSERT INTO outbox (id, kind, status, size, created, body) VALUES (?, ?, 'waiting', ?, ?, ?)",
            *(secrets.token_hex(ID_LENGTH // 2), kind, len(body), time.time(), body),
        )

    def next_to_send(self, in_flight: Collection[str]) -> list[Part]:
        """The parts of the oldest message that is not on its way; clips go last."""
        for kind in sorted(wire.MESSAGE_KINDS, key=lambda kind: kind == "clip"):
            for (message,) in self._state.execute(
                "SELECT id FROM outbox WHERE status = 'waiting' AND kind = ? ORDER BY position LIMIT ?",
                *(kind, len(in_flight) + 1),
            ):
                if message not in in_flight:
                    body = self._state.value("SELECT body FROM outbox WHERE id = ?", message)
                    return wire.split(message, kind, body)
        return []

    def settle(self, receipt: Receipt) -> None:
        """Reports stay, in case the server is restored from a backup; so does whatever it rejected."""
        if receipt.rejected:
            log.error("The server rejected a message: %s", receipt.rejected)
        status = "rejected" if receipt.rejected else "stored"
        with self._state.transaction():
            self._state.execute(
                "UPDATE outbox SET status = ?, rejected = ? WHERE id = ?",
                *(status, receipt.rejected, receipt.message),
            )
            self._state.execute(
                "DELETE FROM outbox WHERE id = ? AND status = 'stored' AND kind != 'report'", receipt.message
            )

    def retry_rejected(self) -> None:
        """An upgraded server may take what an older one could not."""
        self._state.execute("UPDATE outbox SET status = 'waiting' WHERE status = 'rejected'")

    def waiting(self) -> int:
        return int(self._state.value("SELECT count(*) FROM outbox WHERE status = 'waiting'"))

    def oldest_age_s(self) -> float:
        created = self._state.value("SELECT min(created) FROM outbox WHERE status = 'waiting'")
        return max(0.0, time.time() - created) if created else 0.0
