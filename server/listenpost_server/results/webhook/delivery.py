"""Noting each target's first confirmed detection at a site, and posting it until it is taken."""

import hmac
import json
import secrets
from collections.abc import Iterable
from contextlib import closing
from datetime import timedelta
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from listenpost_proto.base import derive_id
from listenpost_proto.errors import ListenpostError

from ...database.base import insert_new, now
from ...study import Study
from ..finding import highest, load
from ..selection import PEOPLE, Selection
from ..sites.tables import Site
from .tables import FirstDetection, Webhook

# Time to undo a slip of the finger.
GRACE = timedelta(seconds=30)
# A minute after the first, then twice as long each time: about three days in all.
MAX_ATTEMPTS = 13
_TIMEOUT_S = 5


def set_webhook(session: Session, url: str) -> None:
    """An empty address removes it. Each new one gets a new secret."""
    if url:
        check_address(url)
    session.execute(delete(Webhook))
    if url:
        session.add(Webhook(url=url, secret=secrets.token_hex(24)))


def check_address(url: str) -> None:
    if not _is_address(url):
        raise ListenpostError(
            "The webhook must be an address like https://example.org/path, with no password."
        )


def note_firsts(session: Session, tallies: Iterable[dict[str, Any]]) -> None:
    for tally in tallies:
        if tally["site_id"] and tally["judge"] in PEOPLE and tally["verdict"] == "yes":
            insert_new(
                session, FirstDetection, site_id=tally["site_id"], target=tally["target"], due=now() + GRACE
            )


def deliver_due(study: Study) -> None:
    """One at most, since the other end may be slow."""
    with study.read() as session:
        first = session.scalar(
            select(FirstDetection).where(FirstDetection.due <= now()).order_by(FirstDetection.due).limit(1)
        )
        if first is None:
            return
        webhook, event = session.scalar(select(Webhook)), _event(study, session, first)
    fault = post(webhook.url, webhook.secret, event) if webhook and event else None
    key = {"site_id": first.site_id, "target": first.target}
    with study.write() as session:
        if event is None:
            session.execute(delete(FirstDetection).filter_by(**key))
            return
        is_retried = fault and first.attempts + 1 < MAX_ATTEMPTS
        due = now() + timedelta(minutes=2**first.attempts) if is_retried else None
        outcome = fault or ("sent" if webhook else "")
        change = {"due": due, "attempts": first.attempts + 1, "outcome": outcome}
        session.execute(update(FirstDetection).filter_by(**key).values(change))


def post(url: str, secret: str, event: dict[str, Any]) -> str | None:
    """Says what went wrong. It follows no redirect, and nothing of the answer is kept but its status."""
    body, address = json.dumps(event).encode(), urlsplit(url)
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    headers = {"Content-Type": "application/json", "X-Listenpost-Signature": f"sha256={signature}"}
    kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
    try:
        with closing(kind(address.netloc, timeout=_TIMEOUT_S)) as connection:
            path = (address.path or "/") + (f"?{address.query}" if address.query else "")
            connection.request("POST", path, body, headers)
            status = connection.getresponse().status
    except (OSError, HTTPException, UnicodeError) as error:
        return f"not reached: {getattr(error, 'strerror', None) or type(error).__name__}"
    return None if 200 <= status < 300 else f"answered {status}"


def _event(study: Study, session: Session, first: FirstDetection) -> dict[str, Any] | None:
    """None if the confirmation no longer stands."""
    site = session.get(Site, first.site_id)
    confirmed = Selection(target=first.target, site=site.name, verdict="confirmed") if site else None
    if not site or not confirmed or not (found := load(session, highest(session, confirmed, 1))):
        return None
    time = found[0].run.recording.time_at(found[0].start)
    return {
        "event": "first_confirmed_detection",
        "id": derive_id(study.keys.study_id, site.id, first.target),
        "site": site.name,
        "target": first.target,
        "detection": found[0].id,
        "time": time and time.isoformat(timespec="seconds"),
        "score": found[0].score,
        "judge": found[0].judge,
        "url": f"{study.settings.url}/detections?{urlencode(confirmed.query())}",
    }


def _is_address(url: str) -> bool:
    try:
        address = urlsplit(url)
        is_whole = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        return False
    return (
        bool(is_whole)
        and "@" not in address.netloc
        and url.isascii()
        and url.isprintable()
        and " " not in url
    )
