"""Cutting the clips that some frames of a run deserve. Every clip is made here, and checked for speech."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from listenpost_proto.base import derive_id
from listenpost_proto.card import Card
from listenpost_proto.records import Clip, ClipReason, Report

from ..pipeline.clips import Cut, Source, cut_clip
from ..pipeline.detections import frame_span
from ..pipeline.detector import Scores
from .choice import Ranking, Slot, detection_peaks, rank_frames
from .pools import Pool, Pools
from .updates import Running

# Bounds the memory and time that a recording full of detections can take; the highest are kept.
_KEPT_AT_ONCE = 200
_KEPT_BYTES_AT_ONCE = 6 * 10**6


@dataclass(frozen=True)
class Heard:
    """Frames of one channel of a recording, from `first_frame` on, with their audio still at hand."""

    scores: Scores
    source: Source
    first_frame: int = 0
    # The scores of the frames on either side, where there are any.
    before: Scores | None = None
    after: Scores | None = None
    # How many frames with the verdict no may compete for the uncertain quota; None for all.
    most_noes: int | None = None

    def rankings(self, card: Card, seed: str) -> Iterator[tuple[int, Ranking]]:
        """The frames that compete for each slot, with the column of its target. `seed` is an id."""
        random = np.random.default_rng(int(seed, 16))
        for column, target in enumerate(card.targets):
            neighbours = self._neighbours(column)
            for ranking in rank_frames(self.scores[:, column], target, random, *neighbours, self.most_noes):
                yield column, ranking

    def peaks(self, card: Card, report: Report) -> dict[tuple[int, int], str]:
        """The id of each detection, by its highest frame and its column."""
        return {
            (peak, column): report.detection_id(target.name, frame_span(self.first_frame + first, card)[0])
            for column, target in enumerate(card.targets)
            for peak, first in detection_peaks(
                self.scores[:, column], target, self._neighbours(column)[0]
            ).items()
        }

    def _neighbours(self, column: int) -> tuple[float, float]:
        before, after = (np.nan if one is None else float(one[column]) for one in (self.before, self.after))
        return before, after


@dataclass
class Clips:
    candidates: list[tuple[Slot, float, Clip]] = field(default_factory=list)
    to_keep: list[Clip] = field(default_factory=list)
    # The ids of the detections whose clips held speech.
    withheld: set[str] = field(default_factory=set)


class Cutter:
    """`report` says which run the frames are of. `pulse` is called between clips, to show progress."""

    def __init__(self, heard: Heard, report: Report, running: Running, pulse: Callable[[], None]) -> None:
        self._heard = heard
        self._report = report
        self._running = running
        self._pulse = pulse
        self._card = running.detector.card
        self._cuts: dict[int, tuple[Cut, bool]] = {}
        self._detections = heard.peaks(self._card, report)

    def cut(self, pools: Pools, pool: Pool) -> Clips:
        heard, clips = self._heard, Clips()
        seed = derive_id(pool.id, self._report.run_id, heard.first_frame)
        for column, ranking in heard.rankings(self._card, seed):
            if ranking.slot.reason != "audit" or self._report.audit_pool:
                count = pools.winners(pool, ranking, self._running.settings)
                clips.candidates.extend(
                    (ranking.slot, rank, self._clip(frame, column, ranking.slot.reason))
                    for frame, rank in zip(ranking.frames[:count].tolist(), ranking.ranks, strict=False)
                )
        room = _KEPT_BYTES_AT_ONCE
        for peak in sorted(self._detections, key=lambda peak: -heard.scores[peak])[:_KEPT_AT_ONCE]:
            if room > 0:
                clips.to_keep.append(self._clip(*peak, "requested"))
                room -= len(clips.to_keep[-1].audio or b"")
        private = {frame for frame, (_, is_private) in self._cuts.items() if is_private}
        clips.withheld = {key for (frame, _), key in self._detections.items() if frame in private}
        return clips

    def _clip(self, frame: int, column: int, reason: ClipReason) -> Clip:
        heard, report, speech = self._heard, self._report, self._running.speech
        start, end = frame_span(heard.first_frame + frame, self._card)
        if frame not in self._cuts:
            self._pulse()
            cut = cut_clip(heard.source, report.channel, (start, end), self._card.front_end)
            self._cuts[frame] = (
                cut,
                bool(speech and speech.holds_speech(heard.source, report.channel, cut.span)),
            )
        cut, is_private = self._cuts[frame]
        return Clip(
            recording=report.recording,
            channel=report.channel,
            detector=report.detector,
            audit_pool=report.audit_pool,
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
