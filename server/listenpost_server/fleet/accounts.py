"""Who may connect to the broker, and to which topics."""

import hmac
import re

from listenpost_proto import topics

from ..study import Study
from .enrolment import knows_secret
from .tables import Device

# No device can have this id, as theirs have no underscore.
SERVER_ACCOUNT = "listenpost_server"


def password_is_right(study: Study, account: str, password: str) -> bool:
    if account == SERVER_ACCOUNT:
        return hmac.compare_digest(password.encode(), study.keys.broker_password.encode())
    if not re.fullmatch(topics.DEVICE_ID_PATTERN, account):
        return False
    with study.read() as session:
        device = session.get(Device, account)
    return device is not None and knows_secret(device, password)


def may_use(account: str, topic: str, *, to_publish: bool) -> bool:
    if account == SERVER_ACCOUNT:
        return True
    parts = topics.parse(topic)
    return parts is not None and parts[:2] == ("up" if to_publish else "down", account)
