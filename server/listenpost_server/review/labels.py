"""Reading labels: those that stand, and what several people's answers come to."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple, cast

from sqlalchemy import ColumnElement, and_, exists
from sqlalchemy.orm import aliased

from listenpost_proto.base import Verdict

from .tables import LabelRow, Task

_Successor = aliased(LabelRow)

STANDS = ~exists().where(_Successor.supersedes_id == LabelRow.id)

# Labels never hang on a task; they answer it by being about the same thing.
ANSWERS_TASK: ColumnElement[bool] = and_(
    LabelRow.recording_id == Task.recording_id,
    LabelRow.target == Task.target,
    LabelRow.start == Task.start,
    LabelRow.end == Task.end,
    LabelRow.channel == Task.channel,
    LabelRow.campaign_id == Task.campaign_id,
)


class Consensus(NamedTuple):
    verdict: Verdict
    is_simulated: bool


def consensus(labels: Collection[LabelRow]) -> Consensus:
    is_simulated = any(label.origin == "simulated" for label in labels)
    return Consensus(majority(label.verdict for label in labels), is_simulated)


def majority(verdicts: Iterable[str]) -> Verdict:
    """The verdict with more than half the votes, else uncertain."""
    votes = Counter(verdicts)
    verdict, count = votes.most_common(1)[0]
    return cast(Verdict, verdict) if count > votes.total() / 2 else "uncertain"
