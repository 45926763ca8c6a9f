"""The report that goes back to the volunteers."""

from collections import Counter, defaultdict
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.panel.pairs import Tally
from listenpost_proto.base import Record

from ..agreement.answers import read_answers
from ..agreement.consensus import consensus_of
from ..agreement.figures import measure
from ..review.tables import Member
from .known import known_scores


class TargetSummary(Record):
    name: str
    # Clips by their consensus, or boxes.
    yes: int
    uncertain: int
    alpha: float | None


class PersonSummary(Record):
    answers: int
    checks: tuple[int, int]
    # Against the expert, or else against the majority of the others.
    precision: float | None
    recall: float | None


class Summary(Record):
    tasks: int
    seconds: float
    has_expert: bool
    targets: tuple[TargetSummary, ...]
    # By their ids. Each is shown only their own.
    people: dict[int, PersonSummary]


def summarise(session: Session, campaign_id: str) -> Summary:
    targets, seconds, has_expert = [], {}, False
    tasks: set[str] = set()
    tallies: dict[int, Tally] = defaultdict(Tally)
    for answers in read_answers(session, campaign_id=campaign_id):
        verdicts: Counter[str] = Counter()
        for one in consensus_of(answers):
            verdicts.update(label.verdict for label in one.labels)
            seconds[one.recording_id, one.channel, one.start, one.end] = one.end - one.start
            tasks.add(one.task_id)
        figures = measure(answers)
        counts: dict[str, Any] = {verdict: verdicts[verdict] for verdict in ("yes", "uncertain")}
        targets.append(TargetSummary(name=answers.target, alpha=figures.summary.alpha.value, **counts))
        has_expert |= figures.expert is not None
        for person, profile in figures.profiles.items():
            tallies[person] += profile.tally
    checks = known_scores(session, campaign_id, "check")
    people = {
        member.person_id: PersonSummary(
            answers=member.answers,
            checks=checks.get(member.person_id, (0, 0)),
            precision=tallies[member.person_id].precision,
            recall=tallies[member.person_id].recall,
        )
        for member in session.scalars(
            select(Member).filter_by(campaign_id=campaign_id).where(Member.answers > 0)
        )
    }
    return Summary(
        tasks=len(tasks),
        seconds=sum(seconds.values()),
        has_expert=has_expert,
        targets=tuple(targets),
        people=people,
    )
