"""Who was logged in a moment ago, which spares most requests a query and a trip to another thread."""

import time
from collections.abc import Callable
from typing import Any

from sqlalchemy.orm import make_transient_to_detached

from .tables import Person

_LASTS_S = 10
_MOST = 10_000
_known: dict[str, tuple[float, dict[str, Any]]] = {}


def recall(token: str) -> Person | None:
    until, fields = _known.get(token, (0.0, {}))
    if time.monotonic() >= until:
        return None
    # A copy each, since a request may attach it to its own session.
    person = Person(**fields)
    make_transient_to_detached(person)
    return person


def remember(token: str, find: Callable[[], Person | None]) -> Person | None:
    if len(_known) > _MOST:
        forget_all()
    # If all is forgotten during the search, what it finds goes into the old dictionary and is lost too.
    known = _known
    if person := find():
        fields = {column.key: getattr(person, column.key) for column in Person.__table__.c}
        known[token] = time.monotonic() + _LASTS_S, fields
    return person


def forget_all() -> None:
    """Call after the commit that ends a login or changes a role."""
    global _known
    _known = {}
