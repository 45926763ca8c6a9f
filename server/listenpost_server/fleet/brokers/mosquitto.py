"""Making Mosquitto's accounts those of the database, through its dynamic security plugin."""

import json
import threading
import time
from contextlib import suppress

from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from listenpost_proto.base import derive_id

from ...database.base import Json
from ...study import Study
from ..accounts import FOLLOW_S, Accounts, is_worker, publications_of, subscription_of
from ..recovery import note_strangers
from .client import Connection, keep_connected

_CONTROL = "$CONTROL/dynamic-security/v1"
# Mosquitto writes its whole file after each command, and serves nobody meanwhile.
_AT_ONCE = 20
# In case someone has changed them by hand.
_LIST_AGAIN_S = 300
# What is asked for holds already.
_HARMLESS = {"Role already exists", "Role not found", "Client not found"}


def keep_accounts(study: Study, stop: threading.Event) -> None:
    url = make_url(study.settings.broker_url or "")
    login = url.username or "", url.password or ""
    keep_connected(study, login, f"{_CONTROL}/response", lambda link: _follow(study, link, stop), stop)


def _follow(study: Study, connection: Connection, stop: threading.Event) -> None:
    """While the database is away, the accounts stay as they were."""
    accounts, keeper = Accounts(study), _Keeper(study, connection)
    settled, list_at = None, 0.0
    while not stop.is_set():
        if time.monotonic() >= list_at:
            keeper.list_accounts()
            settled, list_at = None, time.monotonic() + _LIST_AGAIN_S
        with suppress(SQLAlchemyError):
            if (wanted := accounts.read()) != settled:
                if keeper.step_towards(wanted):
                    settled = None
                    continue
                settled = wanted
        connection.receive(FOLLOW_S)


class _Keeper:
    """Mosquitto tells no passwords, so an account's description is a hash of its own."""

    def __init__(self, study: Study, connection: Connection) -> None:
        self._study = study
        self._connection = connection
        self._owner = f"Listenpost {study.keys.study_id}"
        self._marks: dict[str, str | None] = {}

    def list_accounts(self) -> None:
        """Those that the study did not make are left alone."""
        (answer,) = self._run([{"command": "listClients", "verbose": True, "count": -1, "offset": 0}])
        self._marks = {
            client["username"]: None if client.get("disabled") else client.get("textdescription")
            for client in answer["data"]["clients"]
            if client.get("textname") == self._owner
        }

    def step_towards(self, wanted: dict[str, str]) -> bool:
        """Says whether there was anything to do. Removals come first, and then the workers."""
        marks = {account: derive_id(password) for account, password in wanted.items()}
        if stale := [one for one, mark in self._marks.items() if not mark or marks.get(one) != mark][
            :_AT_ONCE
        ]:
            note_strangers(self._study, [one for one in stale if not is_worker(one)])
            self._run([command for account in stale for command in _removal(account)])
            for account in stale:
                del self._marks[account]
            return True
        new = [account for account in wanted if account not in self._marks][:_AT_ONCE]
        if new:
            self._run([command for one in new for command in self._creation(one, wanted[one], marks[one])])
            self._marks |= {account: marks[account] for account in new}
        return bool(new)

    def _creation(self, account: str, password: str, mark: str) -> list[Json]:
        # Mosquitto 2.0 cannot put a user's name into a rule, so each has a role of its own.
        rules = {"publishClientSend": publications_of(account), "subscribeLiteral": subscription_of(account)}
        acls = [{"acltype": kind, "topic": topic, "allow": True} for kind, topic in rules.items()]
        client = {"username": account, "password": password, "textname": self._owner, "textdescription": mark}
        return [
            {"command": "deleteClient", "username": account},
            {"command": "createRole", "rolename": account, "acls": acls},
            {"command": "createClient", **client, "roles": [{"rolename": account}]},
        ]

    def _run(self, commands: list[Json]) -> list[Json]:
        payload = self._connection.ask(_CONTROL, json.dumps({"commands": commands}).encode())
        answers: list[Json] = json.loads(payload)["responses"]
        for answer in answers:
            if "error" in answer and answer["error"] not in _HARMLESS:
                raise OSError(f"it refused {answer['command']}: {answer['error']}")
        return answers


def _removal(account: str) -> list[Json]:
    """It also ends the account's connection."""
    return [{"command": "deleteClient", "username": account}, {"command": "deleteRole", "rolename": account}]
