"""Answered audit clips, each weighted by the number of frames that it stands for."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_proto.records import AUDIT_STRATA, audit_stratum

from ..agreement.consensus import best_opinions, consensus
from ..results.tables import ClipRow, Group, RecordingRow, ReportRow, Run
from ..review.tables import Task
from .material import LabelledClip, answered_clip


@dataclass(frozen=True)
class AuditSample:
    """One pool's sample for one target, and the recordings and groups that it was drawn from."""

    drawn_from: frozenset[str]
    weighted: list[tuple[LabelledClip, float]]


def held_out_audits(session: Session, target: str) -> Iterator[AuditSample]:
    """Only samples with a yes or a no in every stratum; one that lacks a stratum would be biased.

    Withheld clips and uncertain answers count as unanswered, and their stratum's other clips weigh more.
    """
    answers = {
        (one.recording_id, one.channel, one.start, one.end): one._replace(share=None)
        for one in best_opinions(consensus(session, Group.side == "test", Task.target == target))
        if one.verdict != "uncertain"
    }
    pools: dict[str, dict[int, list[LabelledClip]]] = defaultdict(lambda: defaultdict(list))
    audit_clips = select(ClipRow).filter_by(reason="audit", target=target).join(RecordingRow)
    for clip in session.scalars(audit_clips.filter_by(replaced_by=None).join(Group).filter_by(side="test")):
        key = clip.recording_id, clip.channel, clip.frame_start, clip.frame_end
        if key in answers and clip.audit_pool and clip.score is not None:
            heard = session.get_one(ClipRow, answers[key].clip_id)
            pools[clip.audit_pool][audit_stratum(clip.score)].append(answered_clip(heard, [answers[key]]))
    for pool, strata in pools.items():
        sizes, drawn_from = _population(session, pool, target)
        if all(stratum in strata for stratum in sizes):
            weighted = [(clip, size / len(strata[h])) for h, size in sizes.items() for clip in strata[h]]
            yield AuditSample(drawn_from, weighted)


def _population(session: Session, pool: str, target: str) -> tuple[dict[int, int], frozenset[str]]:
    """The frames in each stratum, from the histograms of the pool's held-out runs."""
    rows = session.execute(
        select(ReportRow.histograms, RecordingRow.id, RecordingRow.group_id)
        .select_from(ReportRow)
        .join(Run)
        .join(RecordingRow)
        .join(Group)
        .where(ReportRow.audit_pool == pool, RecordingRow.replaced_by.is_(None), Group.side == "test")
    ).all()
    sizes = np.zeros(len(AUDIT_STRATA) - 1, int)
    for histograms, _, _ in rows:
        if target in histograms:
            sizes += np.add.reduceat(histograms[target], AUDIT_STRATA[:-1])
    drawn_from = frozenset(name for _, *names in rows for name in names)
    return {stratum: size for stratum, size in enumerate(sizes.tolist()) if size}, drawn_from
