"""For admins: who gets alerts, and the server's certificate, signing key and address."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response
from sqlalchemy import delete, select

from listenpost_proto.base import Name, Text
from listenpost_proto.errors import ListenpostError
from listenpost_proto.release import key_id

from ...web.common import Admin, RowNumber, TheStudy, go_to, render
from ..alert_delivery import add_message, add_recipient, deliver
from ..certificates import pages_certificate
from ..moves import announce_move, forget_move, has_left, own_address
from ..news import tell_devices
from ..states import device_states
from ..tables import AlertMessage, Move, Recipient

router = APIRouter()
_SHOWN = 30


@router.get("/devices/alerts")
def alerts_page(request: Request, study: TheStudy, _: Admin) -> Response:
    with study.read() as session:
        return render(
            request,
            "fleet/alerts.html",
            recipients=session.scalars(select(Recipient).order_by(Recipient.id)).all(),
            messages=session.scalars(
                select(AlertMessage).order_by(AlertMessage.id.desc()).limit(_SHOWN)
            ).all(),
            can_mail=bool(study.settings.smtp_url),
        )


@router.post("/devices/alerts")
def new_recipient(study: TheStudy, _: Admin, address: Annotated[Text, Form()]) -> Response:
    with study.write() as session:
        add_recipient(study, session, address.strip())
    return go_to("/devices/alerts")


@router.post("/devices/alerts/{recipient}/remove")
def remove_recipient(study: TheStudy, _: Admin, recipient: RowNumber) -> Response:
    with study.write() as session:
        session.execute(delete(Recipient).filter_by(id=recipient))
    return go_to("/devices/alerts")


@router.post("/devices/alerts/{recipient}/test")
def send_test(study: TheStudy, _: Admin, recipient: RowNumber) -> Response:
    alert = {
        "kind": "test",
        "subject": "",
        "text": "Alerts reach you.",
        "url": f"{study.settings.url}/devices",
    }
    with study.write() as session:
        message = add_message(session, session.get_one(Recipient, recipient), [alert])
    deliver(study, message, most_attempts=1)
    return go_to("/devices/alerts")


@router.get("/devices/server")
def server_page(request: Request, study: TheStudy, _: Admin) -> Response:
    signer = study.keys.signer
    key, earlier_keys = key_id(signer.public_key), {one.old for one in signer.handovers}
    with study.read() as session:
        states, move = device_states(session), session.scalar(select(Move))
        trusted = [(one, one.heartbeat.updates.key) for one in states if one.heartbeat]
        return render(
            request,
            "fleet/server.html",
            settings=study.settings,
            certificate=pages_certificate(study),
            fingerprint=study.keys.fingerprint,
            key=key,
            on_earlier_key=sum(theirs in earlier_keys for _, theirs in trusted),
            on_unknown_key=[one for one, theirs in trusted if theirs not in {None, key, *earlier_keys}],
            address=own_address(study),
            move=move,
            has_left=has_left(study, move),
            unheard=[one for one in states if move and (one.last_seen or move.created) <= move.created],
        )


@router.post("/devices/server/key")
def rotate_key(study: TheStudy, _: Admin) -> Response:
    with study.write() as session:
        if has_left(study, session.scalar(select(Move))):
            raise ListenpostError("The study has moved. Do this on its new server.")
        study.keys.rotate_signing_key()
        tell_devices(session)
    return go_to("/devices/server")


@router.post("/devices/server/move")
def move_study(
    study: TheStudy, _: Admin, address: Annotated[Name, Form()], leave: Annotated[bool, Form()] = False
) -> Response:
    with study.write() as session:
        announce_move(study, session, address, leave)
    return go_to("/devices/server")


@router.post("/devices/server/stay")
def call_move_off(study: TheStudy, _: Admin) -> Response:
    with study.write() as session:
        forget_move(session)
    return go_to("/devices/server")
