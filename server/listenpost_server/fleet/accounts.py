"""Who may connect to the broker, and to which topics. Both brokers follow what this says."""

import hmac
from collections.abc import Collection
from datetime import timedelta
from functools import cache

from sqlalchemy import ColumnElement, delete, exists, select
from sqlalchemy.orm import Session

from listenpost_proto import topics

from ..database.base import insert_new, now
from ..study import Study
from .brokers.tables import Suspension
from .tables import Device

# How often the brokers look for changes.
FOLLOW_S = 0.4
SUSPENDED_FOR = timedelta(minutes=10)
# No device's id begins so, as theirs have no underscore.
_WORKER = "listenpost_ingest_"
_PROOF_LENGTH = 32


def worker_account(number: int) -> str:
    return f"{_WORKER}{number}"


def is_worker(account: str) -> bool:
    return account.startswith(_WORKER)


def worker_password(study: Study, account: str) -> str:
    return _proof(study.keys.broker_password, account)


def device_password(study: Study, device: str, secret_hash: str) -> str:
    """Mosquitto must be given passwords in clear, so they are derived with a key and never stored."""
    key = study.keys.broker_password
    return _proof(key, device) + _proof(key, f"{device}/{secret_hash}")


def was_issued(study: Study, device: str, password: str) -> bool:
    """Whether this study once gave that device the password. It needs no database, and admits nobody."""
    proof = _proof(study.keys.broker_password, device)
    return hmac.compare_digest(password[:_PROOF_LENGTH].encode(), proof.encode())


class Accounts:
    """Reads the password of everyone who may be connected now."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._password = cache(lambda device, secret_hash: device_password(study, device, secret_hash))
        names = map(worker_account, range(1, study.settings.ingest_workers + 1))
        self._workers = {name: worker_password(study, name) for name in names}

    def read(self) -> dict[str, str]:
        with self._study.read() as session:
            devices = session.connection().execute(
                select(Device.id, Device.secret_hash).where(_is_admitted())
            )
            return self._workers | {
                device: self._password(device, secret) for device, secret in devices.all()
            }


def admitted_among(session: Session, devices: Collection[str]) -> set[str]:
    return set(session.scalars(select(Device.id).where(Device.id.in_(devices), _is_admitted())))


def suspend(session: Session, device: str) -> None:
    session.execute(delete(Suspension).filter_by(device_id=device))
    insert_new(session, Suspension, device_id=device, until=now() + SUSPENDED_FOR)


def subscription_of(account: str) -> str:
    """The only one that the account may make."""
    return topics.SHARED_UP if is_worker(account) else topics.down(account, "#")


def publications_of(account: str) -> str:
    """A filter for all that the account may publish."""
    return topics.down("+", "+") if is_worker(account) else topics.up(account, "+")


def _is_admitted() -> ColumnElement[bool]:
    is_suspended = exists().where(Suspension.device_id == Device.id, Suspension.until > now())
    return Device.revoked.is_(None) & ~is_suspended


def _proof(key: str, text: str) -> str:
    return hmac.digest(key.encode(), text.encode(), "sha256").hex()[:_PROOF_LENGTH]
