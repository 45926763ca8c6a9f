"""From a run's scores to what the server hears of it: a report, and clips for the day's pool."""

import time
from dataclasses import dataclass, field

import numpy as np

from listenpost_proto.base import derive_id
from listenpost_proto.records import Clip, ClipReason, Recording, Report
from listenpost_proto.spans import Span

from ..pipeline.clips import Source, cut_clip
from ..pipeline.detections import frame_span, merge_frames, score_histograms
from ..pipeline.detector import Scores
from . import metrics
from .choice import Slot, detection_peaks, rank_frames
from .kept_clips import KeptClips
from .outbox import Outbox
from .pools import Pool, Pools
from .updates import Running

# Bounds the memory and time that a recording full of detections can take; the highest are kept.
_KEPT_PER_REPORT = 200


@dataclass(frozen=True)
class Heard:
    """Frames of one channel of a recording, from `first_frame` on, with their audio still at hand."""

    recording: Recording
    channel: int
    scores: Scores
    effort: list[Span]
    source: Source
    first_frame: int = 0


@dataclass(frozen=True)
class Findings:
    report: Report
    pool: Pool
    candidates: list[tuple[Slot, float, Clip]] = field(default_factory=list)
    to_keep: list[Clip] = field(default_factory=list)


class Reporter:
    """Cutting clips is slow, so `prepare` runs before the transaction in which `store` does."""

    def __init__(self, outbox: Outbox, pools: Pools, kept: KeptClips) -> None:
        self._outbox = outbox
        self._pools = pools
        self._kept = kept

    def prepare(self, heard: Heard, pool: Pool, running: Running) -> Findings:
        card = running.detector.card
        report = Report(
            recording=heard.recording,
            channel=heard.channel,
            detector=running.detector.id,
            # Its day's sample has been drawn without it.
            audit_pool=None if self._pools.is_closed(pool) else pool.id,
            first_frame=heard.first_frame,
            effort=tuple(heard.effort),
            histograms=score_histograms(heard.scores, card),
            detections=tuple(merge_frames(heard.scores, card, heard.recording.duration_s, heard.first_frame)),
        )
        cutter = _Cutter(heard, report, running)
        to_keep = cutter.detection_clips()
        findings = Findings(_mark_withheld(report, to_keep), pool, to_keep=to_keep)
        random = np.random.default_rng(int(derive_id(pool.id, report.id), 16))
        for column, target in enumerate(card.targets):
            for ranking in rank_frames(heard.scores[:, column], target, random):
                if ranking.slot.reason != "audit" or report.audit_pool:
                    count = self._pools.winners(pool, ranking, running.settings)
                    findings.candidates.extend(
                        (ranking.slot, rank, cutter.clip(frame, column, ranking.slot.reason))
                        for frame, rank in zip(ranking.frames[:count].tolist(), ranking.ranks, strict=False)
                    )
        return findings

    def store(self, findings: Findings, running: Running) -> None:
        self._outbox.add(findings.report)
        self._pools.note_recording(findings.pool, time.time())
        for slot, rank, clip in findings.candidates:
            self._pools.add(findings.pool, slot, rank, clip, running.settings)
        if findings.to_keep:
            self._kept.keep(findings.to_keep, running.settings.kept_clips_mb)
        metrics.count_report(findings.report)


def _mark_withheld(report: Report, clips: list[Clip]) -> Report:
    withheld = {clip.detection for clip in clips if clip.audio is None}
    detections = tuple(
        found.model_copy(update={"withheld": report.detection_id(found.target, found.start) in withheld})
        for found in report.detections
    )
    return report.model_copy(update={"detections": detections})


class _Cutter:
    def __init__(self, heard: Heard, report: Report, running: Running) -> None:
        self._heard = heard
        self._report = report
        self._card = running.detector.card
        self._speech = running.speech
        self._detections = {
            (int(frame), column): report.detection_id(target.name, detection.start)
            for column, target in enumerate(self._card.targets)
            for frame, detection in zip(
                detection_peaks(heard.scores[:, column], target),
                [detection for detection in report.detections if detection.target == target.name],
                strict=True,
            )
        }

    def detection_clips(self) -> list[Clip]:
        highest = sorted(self._detections, key=lambda peak: -self._heard.scores[peak])[:_KEPT_PER_REPORT]
        return [self.clip(frame, column, "requested") for frame, column in highest]

    def clip(self, frame: int, column: int, reason: ClipReason) -> Clip:
        heard = self._heard
        start, end = frame_span(heard.first_frame + frame, self._card)
        cut = cut_clip(heard.source, heard.channel, (start, end), self._card.front_end)
        is_private = self._speech and self._speech.holds_speech(heard.source, heard.channel, cut.span)
        return Clip(
            recording=heard.recording,
            channel=heard.channel,
            detector=self._report.detector,
            audit_pool=self._report.audit_pool,
            reason=reason,
            target=self._card.targets[column].name,
            score=heard.scores[frame, column],
            frame=(start, min(end, cut.span[1])),
            span=cut.span,
            front_end=self._card.front_end,
            detection=self._detections.get((frame, column)),
            gain=cut.gain,
            audio=None if is_private else cut.flac,
        )
