"""Which labels stand. What several people's come to is in agreement/consensus.py."""

from sqlalchemy import exists
from sqlalchemy.orm import aliased

from .tables import LabelRow

_Successor = aliased(LabelRow)

STANDS = ~exists().where(_Successor.supersedes_id == LabelRow.id)
