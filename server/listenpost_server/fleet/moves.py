"""Moving a study to another address, so that devices follow, also those that are offline at the time.

A device remembers each address that it is told of, and tries them in turn. The server that the study
has left takes no more of their messages, and only points the way.
"""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from listenpost_proto.errors import ListenpostError
from listenpost_proto.joining import Address, parse_address

from ..study import Study
from .news import tell_devices
from .tables import Move


def own_address(study: Study) -> str:
    return f"{study.settings.host.lower()}:{study.settings.mqtt_port}"


def announce_move(study: Study, session: Session, text: str, leave_now: bool) -> None:
    address = parse_address(text, study.settings.broker_uses_tls)
    if str(address) == own_address(study):
        raise ListenpostError(
            "That is this server's address. If the new server takes over its name, devices need no telling."
        )
    forget_move(session)
    session.add(Move(**dict(address), left=own_address(study) if leave_now else None))


def forget_move(session: Session) -> None:
    session.execute(delete(Move))
    tell_devices(session)


def address_of(move: Move) -> Address:
    return Address(host=move.host, port=move.port, tls=move.tls)


def has_left(study: Study, move: Move | None) -> bool:
    return move is not None and move.left == own_address(study)
