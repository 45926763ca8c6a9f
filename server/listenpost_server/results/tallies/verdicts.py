"""The best opinion there is of a detection, and whose: people's, then the verifier's, then the detector's."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Container, Sequence
from operator import attrgetter

from sqlalchemy import select, union
from sqlalchemy.orm import Session

from listenpost_proto import spans
from listenpost_proto.spans import Span

from ...agreement.consensus import Consensus, best_opinions, consensus
from ...review.tables import ReviewedSpanRow, Task
from ..tables import ClipRow, RecordingRow, SecondOpinion

_DETECTOR = "detector", "yes"
_SLACK_S = 1e-3
_START = attrgetter("start")


class Opinions:
    """All that has been said about one group's detections.

    `overrunning` are those that run on into the next recording, where their highest frame may lie.
    """

    def __init__(self, session: Session, group: str, overrunning: Collection[str]) -> None:
        own = ClipRow.recording_id.in_(select(RecordingRow.id).filter_by(group_id=group))
        of_detections = own & ClipRow.detection_id.is_not(None) | ClipRow.detection_id.in_(overrunning)
        second = select(ClipRow.detection_id, SecondOpinion.verdict).join(SecondOpinion).where(of_detections)
        self._verifier = dict(session.execute(second.order_by(SecondOpinion.id)).all())
        place = ClipRow.recording_id, ClipRow.channel, ClipRow.target, ClipRow.frame_start
        self._peaks = {
            row[:4]: row[4]
            for row in session.execute(select(*place, ClipRow.detection_id).where(of_detections))
        }
        # Each in order of time.
        self._people: dict[tuple[str, int, str], list[Consensus]] = defaultdict(list)
        self._at_peak: dict[str | None, list[Consensus]] = defaultdict(list)
        self._longest_s = 0.0
        beyond = select(ClipRow.recording_id).where(ClipRow.detection_id.in_(overrunning))
        recordings = union(select(RecordingRow.id).filter_by(group_id=group), beyond).subquery()
        tasks = select(Task.id).where(Task.recording_id.in_(select(recordings))).correlate(None)
        if session.scalar(select(ReviewedSpanRow.id).where(ReviewedSpanRow.task_id.in_(tasks)).limit(1)):
            for one in best_opinions(consensus(session, Task.id.in_(tasks))):
                self._people[one.recording_id, one.channel, one.target].append(one)
                self._longest_s = max(self._longest_s, one.end - one.start)
                if one.boxes is None and (key := self._peaks.get(one[:4])) in overrunning:
                    self._at_peak[key].append(one)

    def on(self, key: str, recording_id: str, channel: int, target: str, span: Span) -> tuple[str, str]:
        """The judge and the verdict."""
        near = []
        if said := self._people.get((recording_id, channel, target)):
            first, stop = (
                bisect_left(said, time, key=_START) for time in (span[0] - self._longest_s, span[1])
            )
            near = [one for one in said[first:stop] if span[0] < one.end]
        found = [
            (_judge([one]), one.verdict)
            for one in self._at_peak.get(key, ())
            if one.recording_id != recording_id
        ]
        if opinion := near and opinion_of_people(near, span, self._peaks):
            return max([opinion, *found], key=_strength)
        if found:
            return max(found, key=_strength)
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


def _strength(opinion: tuple[str, str]) -> int:
    return ("no", "uncertain", "yes").index(opinion[1])


def _judge(said: Sequence[Consensus]) -> str:
    return "simulated" if all(one.is_simulated for one in said) else "people"
