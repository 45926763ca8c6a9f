"""The daily audit clips of devices and archives, weighted by their days' histograms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session, contains_eager

from listenpost_models.audit.designs import Floats, Ints
from listenpost_models.audit.pooling import LOWS, pooled_weights, stratum_sizes
from listenpost_proto.records import audit_stratum

from ..database.portions import portions
from ..results.tables import ClipRow, RecordingRow, ReportRow, Run
from .scope import Admits


@dataclass(frozen=True, eq=False)
class Pooled:
    """`stratum` and `weight` have an entry for each clip."""

    clips: Sequence[ClipRow]
    stratum: Ints
    weight: Floats
    # The frames of each stratum, and those of them whose day has no clip in that stratum.
    sizes: Ints
    uncovered: Ints
    recordings: set[str]

    @property
    def empty_strata(self) -> list[int]:
        """Those with frames but no clip. A sample that lacks one is biased."""
        return [int(one) for one in np.flatnonzero(self.sizes) if one not in self.stratum]


def audit_clips(target: str) -> Select[ClipRow]:
    """Pool by pool. One that was withheld counts as if it had not arrived."""
    query = select(ClipRow).filter_by(reason="audit", target=target).join(ClipRow.recording)
    query = query.where(ClipRow.sha256.is_not(None), RecordingRow.replaced_by.is_(None))
    return query.options(contains_eager(ClipRow.recording)).order_by(ClipRow.audit_pool, ClipRow.id)


def pooled(session: Session, clips: Sequence[ClipRow], target: str, admits: Admits) -> Pooled:
    """The clips are of one detector. A day with none of them is not part of the sample."""
    clips = [
        one for one in clips if admits(one.recording_id, one.recording.group_id, one.recording.group.side)
    ]
    pools = {pool: place for place, pool in enumerate(dict.fromkeys(one.audit_pool for one in clips))}
    sizes, recordings = np.zeros((len(pools), len(LOWS)), np.intp), set()
    query = select(ReportRow.audit_pool, ReportRow.histograms, RecordingRow).select_from(ReportRow)
    query = query.join(Run).join(RecordingRow).where(RecordingRow.replaced_by.is_(None))
    for some in portions(pools):
        for name, histograms, row in session.execute(query.where(ReportRow.audit_pool.in_(some))):
            if target in histograms and admits(row.id, row.group_id, row.group.side):
                sizes[pools[name]] += stratum_sizes(histograms[target])
                recordings.add(row.id)
    # Until a recording's report is here, nothing says what its clips stand for.
    clips = [one for one in clips if one.recording_id in recordings]
    pool = np.array([pools[one.audit_pool] for one in clips], np.intp)
    stratum = np.array([audit_stratum(one.score or 0) for one in clips], np.intp)
    # A live recording's clip may also arrive before the report that counts its frame.
    arrived = np.zeros_like(sizes)
    np.add.at(arrived, (pool, stratum), 1)
    sizes = np.maximum(sizes, arrived)
    uncovered = np.where(arrived, 0, sizes)
    weight = pooled_weights(pool, stratum, sizes)
    return Pooled(clips, stratum, weight, sizes.sum(axis=0), uncovered.sum(axis=0), recordings)
