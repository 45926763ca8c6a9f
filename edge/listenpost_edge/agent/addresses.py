"""Where to look for the broker. An address is only a hint: whoever answers must prove to be the study."""

import logging
import ssl
from pathlib import Path

from pydantic import TypeAdapter

from listenpost_proto.joining import Address

from ..mqtt import pinned_context
from .enrolment import ADDRESSES_FILE, Identity, write_for_agent

log = logging.getLogger(__name__)

_MOST = 6
_LIST = TypeAdapter(list[Address])


class Addresses:
    """Kept in a file of their own, which `edge move` can change while the agent runs."""

    def __init__(self, identity: Identity, data: Path) -> None:
        self._authority = identity.authority
        self._joined = Address(host=identity.host, port=identity.broker_port, tls=identity.uses_tls)
        self._file = data / ADDRESSES_FILE

    def known(self) -> list[Address]:
        """The likeliest first."""
        try:
            stored = _LIST.validate_json(self._file.read_bytes())
        except FileNotFoundError:
            stored = []
        except OSError, ValueError:
            log.warning("Cannot read %s, so only the first address is tried.", self._file)
            stored = []
        return list(dict.fromkeys([*stored, self._joined]))

    def prefer(self, *addresses: Address) -> None:
        known = self.known()
        if (order := list(dict.fromkeys([*addresses, *known]))) != known:
            write_for_agent(self._file, _LIST.dump_json(order[:_MOST]))

    def context(self, address: Address) -> ssl.SSLContext | None:
        """Whatever an address says, the password leaves this machine only under TLS."""
        return pinned_context(self._authority) if address.tls or not address.is_loopback else None
