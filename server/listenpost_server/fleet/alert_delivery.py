"""Getting alerts to their recipients, by email or by webhook, and trying again until they are taken."""

import re
import secrets
import smtplib
import ssl
from datetime import timedelta
from email.message import EmailMessage
from email.utils import formatdate

from sqlalchemy import delete, make_url, select, update
from sqlalchemy.orm import Session

from listenpost_proto.errors import ListenpostError

from ..database.base import Json, insert_new, now
from ..results.webhook.delivery import MAX_ATTEMPTS, check_address, post
from ..settings import LOOPBACK, Settings
from ..study import Study
from .tables import AlertMessage, Recipient

_MOST_RECIPIENTS = 20
_LINES_IN_MAIL = 100
_KEPT = timedelta(days=30)
_TIMEOUT_S = 10
_EMAIL = re.compile(r"[\w.+'=-]{1,64}@[\w-]+(\.[\w-]+)*", re.ASCII)


def add_recipient(study: Study, session: Session, address: str) -> None:
    secret = secrets.token_hex(24) if "://" in address else None
    if secret:
        check_address(address)
    elif not _EMAIL.fullmatch(address):
        raise ListenpostError("Give one email address, or a webhook like https://example.org/path.")
    elif not study.settings.smtp_url:
        raise ListenpostError(
            "Email needs a mail server. Set LISTENPOST_SMTP_URL, and start the server again."
        )
    if len(session.scalars(select(Recipient.id)).all()) >= _MOST_RECIPIENTS:
        raise ListenpostError(f"There may be {_MOST_RECIPIENTS} recipients. For more, use a mailing list.")
    insert_new(session, Recipient, address=address, secret=secret)


def add_message(session: Session, recipient: Recipient, alerts: list[dict[str, str]]) -> AlertMessage:
    """Chat services show the `text` as it is."""
    lines = [" ".join(alert["text"].split()) for alert in alerts]
    text = lines[0] + (f" And {len(lines) - 1:,} more." if lines[1:] else "")
    event = {"event": "alerts", "id": secrets.token_hex(12), "text": text, "alerts": alerts}
    session.execute(delete(AlertMessage).where(AlertMessage.created < now() - _KEPT))
    session.add(message := AlertMessage(recipient=recipient, event=event, due=now()))
    return message


def deliver_due(study: Study) -> None:
    with study.read() as session:
        due = session.scalars(
            select(AlertMessage).where(AlertMessage.due <= now()).order_by(AlertMessage.due)
        ).all()
    for message in due:
        deliver(study, message)


def deliver(study: Study, message: AlertMessage, most_attempts: int = MAX_ATTEMPTS) -> None:
    """The attempt is booked first, so that nobody else makes it too."""
    attempts, this = message.attempts + 1, update(AlertMessage).filter_by(id=message.id)
    due = now() + timedelta(minutes=2**message.attempts) if attempts < most_attempts else None
    with study.write() as session:
        booking = this.filter_by(attempts=message.attempts).values(attempts=attempts, due=due)
        if session.scalar(booking.returning(AlertMessage.id)) is None:
            return
    to = message.recipient
    fault = (
        post(to.address, to.secret, message.event) if to.secret else _mail(study.settings, to, message.event)
    )
    with study.write() as session:
        session.execute(this.values(outcome=fault or "sent", due=due if fault else None))


def _mail(settings: Settings, to: Recipient, event: Json) -> str | None:
    """Says what went wrong."""
    if not settings.smtp_url:
        return "no mail server is set"
    url, tls = make_url(settings.smtp_url), ssl.create_default_context()
    try:
        message, host = _message(settings, to, event), url.host or ""
        with (
            smtplib.SMTP_SSL(host, url.port or 465, settings.host, timeout=_TIMEOUT_S, context=tls)
            if url.drivername == "smtps"
            else smtplib.SMTP(host, url.port or 587, settings.host, timeout=_TIMEOUT_S)
        ) as server:
            server.ehlo()
            # Only on loopback may it be left out. Else whoever strips the offer would get the password.
            if url.drivername == "smtp" and host not in (LOOPBACK, "localhost"):
                server.starttls(context=tls)
            if url.username:
                server.login(url.username, url.password or "")
            server.send_message(message)
    except smtplib.SMTPResponseException as error:
        return f"the mail server answered {error.smtp_code}"
    except smtplib.SMTPRecipientsRefused:
        return "the mail server refused that address"
    except (OSError, ValueError) as error:
        return f"not sent: {getattr(error, 'strerror', None) or error}"[:200]
    return None


def _message(settings: Settings, to: Recipient, event: Json) -> EmailMessage:
    message = EmailMessage()
    message["From"] = settings.mail_from or f"listenpost@{settings.host}"
    message["To"], message["Subject"] = to.address, f"Listenpost: {event['text']}"
    message["Date"], message["Message-ID"] = formatdate(), f"<{event['id']}@{settings.host}>"
    message["Auto-Submitted"] = "auto-generated"
    lines = [f"{alert['text']}\n{alert['url']}" for alert in event["alerts"][:_LINES_IN_MAIL]]
    if (more := len(event["alerts"]) - _LINES_IN_MAIL) > 0:
        lines.append(f"And {more:,} more: {settings.url}/devices")
    message.set_content("\n\n".join(lines), cte="quoted-printable")
    return message
