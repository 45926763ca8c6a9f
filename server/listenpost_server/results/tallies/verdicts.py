"""The best opinion there is of a detection, and whose: people's, then the verifier's, then the detector's."""

from collections import defaultdict
from collections.abc import Container, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_proto import spans
from listenpost_proto.spans import Span

from ...agreement.consensus import Consensus, best_opinions, consensus
from ...review.tables import LabelRow, ReviewedSpanRow, Task
from ..tables import ClipRow, RecordingRow, SecondOpinion

_DETECTOR = "detector", "yes"
_SLACK_S = 1e-3


class Opinions:
    """All that has been said about one group's recordings."""

    def __init__(self, session: Session, group: str) -> None:
        recordings = select(RecordingRow.id).filter_by(group_id=group)
        of_detections = ClipRow.recording_id.in_(recordings), ClipRow.detection_id.is_not(None)
        second = select(ClipRow.detection_id, SecondOpinion.verdict).join(SecondOpinion).where(*of_detections)
        self._verifier = dict(session.execute(second.order_by(SecondOpinion.id)).all())
        self._people: dict[tuple[str, int, str], list[Consensus]] = defaultdict(list)
        self._peaks: set[tuple[object, ...]] = set()
        said = (
            select(table.id).where(table.recording_id.in_(recordings))
            for table in (LabelRow, ReviewedSpanRow)
        )
        if any(session.scalar(query.limit(1)) for query in said):
            tasks = select(Task.id).where(Task.recording_id.in_(recordings.correlate(None))).correlate(None)
            for one in best_opinions(consensus(session, Task.id.in_(tasks))):
                self._people[one.recording_id, one.channel, one.target].append(one)
            peaks = select(ClipRow.recording_id, ClipRow.channel, ClipRow.target, ClipRow.frame_start)
            self._peaks = set(map(tuple, session.execute(peaks.where(*of_detections))))

    def on(self, key: str, recording_id: str, channel: int, target: str, span: Span) -> tuple[str, str]:
        """The judge and the verdict."""
        if said := self._people.get((recording_id, channel, target)):
            near = [one for one in said if one.start < span[1] and span[0] < one.end]
            if near and (opinion := opinion_of_people(near, span, self._peaks)):
                return opinion
        return ("verifier", self._verifier[key]) if key in self._verifier else _DETECTOR


def opinion_of_people(
    near: Sequence[Consensus], span: Span, peaks: Container[object]
) -> tuple[str, str] | None:
    """A call in any part confirms a detection. Rejecting it takes a highest frame, or all of it."""
    for verdict in ("yes", "uncertain"):
        if finders := [one for one in near if _finds(one, verdict, span)]:
            return _judge(finders), verdict
    noes = [one for one in near if _finds_nothing(one, span)]
    unheard_s = spans.duration(spans.subtract([span], [(one.start, one.end) for one in noes]))
    is_at_peak = any(one[:4] in peaks and _finds(one, "no", span) for one in noes)
    return (_judge(noes), "no") if noes and (is_at_peak or unheard_s < _SLACK_S) else None


def _finds(one: Consensus, verdict: str, span: Span) -> bool:
    """An answer on a clip counts if most of the clip lies in the detection. A box may also be the longer."""
    longest_s = float("inf") if one.boxes is None else span[1] - span[0]
    marks = [one] if one.boxes is None else one.boxes
    return any(
        mark.verdict == verdict
        and spans.overlap((mark.start, mark.end), span) > min(mark.end - mark.start, longest_s) / 2 + _SLACK_S
        for mark in marks
    )


def _finds_nothing(one: Consensus, span: Span) -> bool:
    if one.boxes is None:
        return one.verdict == "no"
    return not any(box.verdict != "no" and spans.overlap((box.start, box.end), span) for box in one.boxes)


def _judge(said: Sequence[Consensus]) -> str:
    return "simulated" if all(one.is_simulated for one in said) else "people"
