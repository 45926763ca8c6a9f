"""What the pages under Devices share."""

from typing import Annotated

from fastapi import Form
from pydantic import AfterValidator, StringConstraints
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ..tables import FLEET, Device

Group = Annotated[
    str,
    StringConstraints(max_length=60, pattern=r"^[^\x00]*$"),
    AfterValidator(lambda name: " ".join(name.split())),
]
GroupField = Annotated[Group, Form()]


def group_sizes(session: Session) -> dict[str, int]:
    """Of the groups that have a device."""
    query = select(Device.group, func.count()).where(Device.group != FLEET, Device.revoked.is_(None))
    return dict(session.execute(query.group_by(Device.group).order_by(Device.group)).all())
