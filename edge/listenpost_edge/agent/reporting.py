"""From a run's scores to what the server hears of it: a report, and clips for the day's pool."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from listenpost_proto.base import microseconds
from listenpost_proto.card import Card
from listenpost_proto.records import Detection, Recording, Report
from listenpost_proto.spans import Span

from ..pipeline.detections import frame_span, merge_frames, score_histograms
from ..pipeline.detector import Detector, Scores
from .cutting import Clips, Cutter, Heard
from .kept_clips import KeptClips
from .outbox import Outbox
from .pools import Pool, Pools
from .updates import Running


@dataclass(frozen=True)
class Run:
    recording: Recording
    channel: int
    running: Running
    pool: Pool


@dataclass(frozen=True)
class Findings:
    run: Run
    report: Report
    clips: Clips = field(default_factory=Clips)
    # Live pieces only: whether the report leaves now, or waits to grow.
    is_due: bool | None = None


class Reporter:
    """Cutting clips is slow, so `add_clips` runs before the transaction in which `store` does."""

    def __init__(
        self,
        outbox: Outbox,
        pools: Pools,
        kept: KeptClips,
        now: Callable[[], float],
        pulse: Callable[[], None],
    ) -> None:
        self._outbox = outbox
        self._pools = pools
        self._kept = kept
        self._now = now
        self._pulse = pulse

    def report(
        self,
        run: Run,
        scores: Scores,
        effort: Iterable[Span],
        first_frame: int = 0,
        earlier: Iterable[Detection] = (),
    ) -> Report:
        of_run = run.recording, run.channel, run.running.detector, self.audit_pool(run.pool)
        return make_report(*of_run, scores, effort, first_frame, earlier)

    def audit_pool(self, pool: Pool) -> str | None:
        """None once the day's sample has been drawn."""
        return None if self._pools.is_closed(pool) else pool.id

    def add_clips(
        self, run: Run, report: Report, heard: Heard, earlier: Iterable[Detection] = ()
    ) -> Findings:
        """Detections whose clips hold speech are marked, those of `earlier` reports by restating them."""
        clips = Cutter(heard, report, run.running, self._pulse).cut(self._pools, run.pool)
        if clips.withheld:
            new = {report.detection_id(found.target, found.start): found for found in report.detections}
            older = {report.detection_id(one.target, one.start): one for one in (*earlier, *report.restated)}
            restated = {report.detection_id(found.target, found.start): found for found in report.restated}
            for key in clips.withheld:
                holder, found = (new, new[key]) if key in new else (restated, older[key])
                holder[key] = found.model_copy(update={"withheld": True})
            fields = {"detections": tuple(new.values()), "restated": tuple(restated.values())}
            report = report.model_copy(update=fields)
        return Findings(run, report, clips)

    def store(self, findings: Findings, with_clips: bool) -> None:
        pool, settings, clips = findings.run.pool, findings.run.running.settings, findings.clips
        if findings.is_due is None:
            self._outbox.add(findings.report)
        else:
            self._outbox.add_piece(findings.report, findings.is_due)
        self._pools.note_recording(pool, self._now())
        if not with_clips:
            self._outbox.count_dropped(len(clips.candidates))
            if any(slot.reason == "audit" for slot, _, _ in clips.candidates):
                self._pools.abandon(pool.id)
            return
        is_closed = self._pools.is_closed(pool)
        for slot, rank, clip in clips.candidates:
            if not (is_closed and slot.reason == "audit"):
                self._pools.add(pool, slot, rank, clip, settings)
        if clips.to_keep:
            self._kept.keep(clips.to_keep, settings.kept_clips_mb)


def make_report(
    recording: Recording,
    channel: int,
    detector: Detector,
    audit_pool: str | None,
    scores: Scores,
    effort: Iterable[Span],
    first_frame: int = 0,
    earlier: Iterable[Detection] = (),
) -> Report:
    """A detection that carries on from one of the `earlier` restates that one, and is not a new one."""
    card = detector.card
    # Only a whole file's one frame of padding is cut back; frames across a join really do reach on.
    end = recording.duration_s if recording.duration_s < card.front_end.frame_s else math.inf
    start, hop_later = frame_span(first_frame, card)[0], frame_span(first_frame + 1, card)[0]
    unfinished = {found.target: found for found in earlier if microseconds(found.end - hop_later) >= -1}
    detections, restated = [], []
    for found in merge_frames(scores, card, end, first_frame):
        if found.start == start and found.target in unfinished:
            restated.append(unfinished[found.target].joined(found))
        else:
            detections.append(found)
    return Report(
        recording=recording,
        channel=channel,
        detector=detector.id,
        audit_pool=audit_pool,
        first_frame=first_frame,
        effort=tuple(effort),
        histograms=score_histograms(scores, card),
        detections=tuple(detections),
        restated=tuple(restated),
    )


def frames_starting_within(duration_s: float, card: Card) -> int:
    return math.ceil(duration_s / card.front_end.hop_s - 1e-6)


def continuing(
    report: Report, last: Sequence[Detection], later: Report, first: Sequence[Detection]
) -> Report:
    """Tell the server which `first` detections of the next recording only carry on this one's `last`."""
    ends = {found.target: found for found in sorted(last, key=lambda found: found.start)}
    starts = {found.target: found.start for found in sorted(first, key=lambda found: -found.start)}
    continued = {
        target: later.detection_id(target, start)
        for target, start in starts.items()
        if target in ends and microseconds(ends[target].end - report.recording.duration_s - start) > 100
    }
    stated = {(found.target, found.start) for found in (*report.detections, *report.restated)}
    unstated = [ends[target] for target in continued if (target, ends[target].start) not in stated]
    return report.model_copy(update={"continued": continued, "restated": (*report.restated, *unstated)})
