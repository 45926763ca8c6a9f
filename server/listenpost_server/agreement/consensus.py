"""What the answers to each task come to. Results, batches, audits and exports all ask here.

A lead's settlement decides; else the campaign's expert; else the panel, by the campaign's method.
Excluded annotators and the second pass have no vote.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple, cast

import numpy as np
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from listenpost_models.panel.boxes import Box, settled
from listenpost_models.panel.marking import merge_boxes
from listenpost_models.panel.merging import Method, merge, soft_labels
from listenpost_models.panel.ratings import MISSING, NO, UNCERTAIN, VERDICTS
from listenpost_proto.base import Verdict
from listenpost_proto.labels import Label

from ..review.tables import Campaign, LabelRow, ReviewedSpanRow
from .answers import PANEL, Answers, read_answers
from .tables import Exclusion

Decider = Literal["panel", "expert", "lead"]
_RANK = {"panel": 0, "expert": 1, "lead": 2}


class Consensus(NamedTuple):
    """One task and one target. Times count from the start of the recording, and the span is reviewed."""

    recording_id: str
    channel: int
    target: str
    start: float
    end: float
    task_id: str
    campaign_id: str
    clip_id: str
    votes: int
    decided_by: Decider
    is_simulated: bool
    # Of a stretch: yes if any box is.
    verdict: Verdict
    # Of a clip, where the campaign makes soft labels.
    share: float | None = None
    # With a no: the species that more than half named instead.
    other_species: str | None = None
    # None for a clip. With soft labels, a box that most did not mark is here too, as a no with its share.
    boxes: tuple[Label, ...] | None = None

    @property
    def labels(self) -> tuple[Label, ...]:
        """The boxes, or the one label of a clip, which may say no."""
        if self.boxes is not None:
            return self.boxes
        place = {"target": self.target, "start": self.start, "end": self.end, "channel": self.channel}
        return (Label.model_validate(place | {"verdict": self.verdict, "share": self.share}),)


# By task and target.
_ByTask = dict[tuple[str, str], Consensus]


def consensus(session: Session, *conditions: ColumnElement[bool], campaign_id: str = "") -> list[Consensus]:
    """Of every task with an answer that counts. Conditions may name the task, its recording or its group."""
    found = []
    for answers in read_answers(session, *conditions, campaign_id=campaign_id):
        # Dawid-Skene learns from the whole campaign, so a task's result must not depend on what is asked.
        if conditions and answers.campaign.consensus_method == "dawid-skene":
            whole = _of_campaign(session, answers.campaign)
            found += [whole[key] for task in answers.tasks if (key := (task.id, answers.target)) in whole]
        else:
            found += consensus_of(answers)
    return sorted(found, key=lambda one: one[:6])


def _of_campaign(session: Session, campaign: Campaign) -> _ByTask:
    """Kept until it changes, as results ask about one recorder-day at a time."""
    # These rows are only ever added, and under the campaign's lock, so the newest stand for all.
    newest = (
        select(x.id, x.created).filter_by(campaign_id=campaign.id).order_by(x.id.desc()).limit(1)
        for x in (LabelRow, ReviewedSpanRow)
    )
    exclusions = select(func.count(), func.count(Exclusion.lifted)).where(
        Exclusion.campaign_id == campaign.id
    )
    state = campaign.reference_id, *(session.execute(query).first() for query in (*newest, exclusions))
    kept = _kept_for(campaign.id, campaign.created)
    if (whole := kept.get(state)) is None:
        whole = {(x.task_id, x.target): x for x in consensus(session, campaign_id=campaign.id)}
        kept.clear()
        kept[state] = whole
    return whole


@lru_cache(maxsize=16)
def _kept_for(campaign_id: str, created: datetime) -> dict[object, _ByTask]:
    return {}


def best_opinions(found: Iterable[Consensus]) -> list[Consensus]:
    """One for each span and target, where several campaigns asked: a lead's, an expert's, or most votes."""
    ranked = sorted(found, key=lambda one: (_RANK[one.decided_by], one.votes, one.campaign_id))
    return sorted({one[:5]: one for one in ranked}.values(), key=lambda one: one[:5])


def consensus_of(answers: Answers) -> Iterator[Consensus]:
    counted = answers.given.where(answers.counts)
    simulated = set(counted.unit[answers.is_simulated[answers.counts]].tolist())
    votes, by_expert = counted.votes.tolist(), answers.by_expert.tolist()
    for unit, result in (_of_stretches if answers.is_boxes else _of_clips)(answers):
        task = answers.tasks[unit]
        decider: Decider = "lead" if unit in answers.rulings else "expert" if by_expert[unit] else "panel"
        # A settled box leaves the rest of its stretch to those who marked it.
        is_simulated = unit in simulated and (answers.is_boxes or decider != "lead")
        place = task.recording_id, task.channel, answers.target, task.start, task.end
        source = task.id, answers.campaign.id, task.clip_id, votes[unit], decider, is_simulated
        yield Consensus._make(place + source + result)


def method_of(answers: Answers) -> Method:
    return cast(Method, answers.campaign.consensus_method)


# A unit, and the last fields of its Consensus.
_Result = tuple[int, tuple[Verdict, float | None, str | None, tuple[Label, ...] | None]]


def _of_clips(answers: Answers) -> Iterator[_Result]:
    panel, counted = answers.of(PANEL), answers.given.where(answers.counts)
    values = merge(panel, method_of(answers), UNCERTAIN)
    by_expert = answers.by_expert[counted.unit]
    values[counted.unit[by_expert]] = counted.value[by_expert]
    is_soft = (method_of(answers) == "soft") & ~answers.by_expert
    shares = np.where(is_soft, soft_labels(panel).round(6), None).tolist()  # type: ignore[call-overload]
    species = _named_by_most(answers)
    for unit, value in enumerate(values.tolist()):
        if ruling := answers.rulings.get(unit):
            value, shares[unit] = ruling[-1].value, None
        if value != MISSING:
            yield unit, (VERDICTS[value], shares[unit], species.get(unit) if value == NO else None, None)


def _named_by_most(answers: Answers) -> dict[int, str]:
    if not answers.named:
        return {}
    counted = answers.given.where(answers.counts)
    seats = zip(counted.unit.tolist(), counted.annotator.tolist(), strict=True)
    names = [(seat[0], " ".join(answers.named[seat].split())) for seat in seats if seat in answers.named]
    times = Counter((unit, name.casefold()) for unit, name in names)
    return {
        unit: name for unit, name in names if name and 2 * times[unit, name.casefold()] > counted.votes[unit]
    }


def _of_stretches(answers: Answers) -> Iterator[_Result]:
    counted, method = answers.given.where(answers.counts), method_of(answers)
    by_expert = merge_boxes(answers.marking(counted.on(answers.by_expert)))
    by_panel = merge_boxes(answers.marking(answers.of(PANEL)), method)
    merged = by_expert + [one for one in by_panel if not answers.by_expert[one.box.stretch]]
    rulings = [box for some in answers.rulings.values() for box in some]
    overruled = settled([one.box for one in merged], rulings)
    kept: list[tuple[Box, float | None]] = [(box, None) for box in rulings if box.value != NO]
    for index, one in enumerate(merged):
        is_soft = method == "soft" and index >= len(by_expert)
        if index not in overruled and (is_soft or one.box.value != NO):
            kept.append((one.box, round(one.share, 6) if is_soft else None))
    boxes = defaultdict(list)
    for box, share in sorted(kept, key=lambda pair: pair[0][:3]):
        boxes[box.stretch].append(as_label(box, answers.target, answers.tasks[box.stretch].channel, share))
    for unit in np.flatnonzero(counted.votes).tolist():
        verdict = max((label.verdict for label in boxes[unit]), key=VERDICTS.index, default=VERDICTS[NO])
        yield unit, (verdict, None, None, tuple(boxes[unit]))


def as_label(box: Box, target: str, channel: int, share: float | None = None) -> Label:
    low_hz, high_hz = (None if hz is None else round(hz, 3) for hz in (box.low_hz, box.high_hz))
    return Label(
        target=target,
        start=round(box.start, 6),
        end=round(box.end, 6),
        verdict=VERDICTS[box.value],
        channel=channel,
        low_hz=low_hz,
        high_hz=high_hz,
        share=share,
    )
