"""One live recording, reported in pieces as it grows.

A detection is reported as soon as it has ended. Clips need the audio that follows, so they are cut a
moment later. A detection that outlasts a piece is restated under the same id, and so stays one.
"""

import math
from dataclasses import replace
from datetime import UTC

import numpy as np
from numpy.typing import NDArray

from listenpost_proto import spans
from listenpost_proto.records import Detection, Recording, Report

from ...pipeline.detections import merge_frames
from ...pipeline.detector import Scores
from ...pipeline.frontend import Samples
from ...pipeline.scorer import Scorer
from ...pipeline.speech import MARGIN_S
from ..clock import Moment, live_hour
from ..cutting import Heard
from ..parts import Parts
from ..pools import day_pool
from ..reporting import Findings, Run, continuing, frames_starting_within
from ..tape import Tape
from ..updates import Running
from .ledger import QUIET_S

# A kill turns at most this much audio into a gap. It is also what must be held in memory.
_PIECE_S = 30
_PIECE_SAMPLES = 2_000_000
# The next piece will offer noes as good, and each clip costs a check for speech.
_NOES_PER_PIECE = 1
# With a longer hop, waiting for the frame that ends a detection would take too long.
_PATIENT_HOP_S = 1.0


class LiveRecording:
    """It ends after `limit` samples, but is fed a little longer, for the frames across the join."""

    def __init__(
        self, parts: Parts, running: Running, recording: Recording, start: Moment, limit: int
    ) -> None:
        self.running = running
        self.start = start
        self.limit = limit
        self.rate = recording.sample_rate
        self._parts = parts
        self._recording = recording
        self._card = card = running.detector.card
        self._hop = card.front_end.hop_s
        self._piece = math.ceil(min(_PIECE_S, _PIECE_SAMPLES / self.rate) / self._hop)
        self._yes_from = np.array([target.yes_from for target in card.targets])
        self._scorer = Scorer(running.detector, self.rate)
        self._tape = Tape(self.rate)
        self._scored = 0
        # Scores from the frame `_held` on. Up to `_reported` they are in reports; up to `_cut`, had clips.
        self._scores: Scores = np.empty((0, len(card.targets)))
        self._held = self._reported = self._cut = 0
        self._accounted_s = self._released_s = 0.0
        # The detections that may still grow or be withheld.
        self._recent: dict[tuple[str, float], Detection] = {}

    @property
    def samples(self) -> int:
        return self._tape.stop

    @property
    def frames(self) -> int:
        return self._scorer.frames

    @property
    def accounted(self) -> Moment:
        return Moment(self.start.clock, self.start.time + self._accounted_s)

    @property
    def is_complete(self) -> bool:
        return self._cuttable() >= self._last_frame()

    def feed(self, samples: Samples) -> None:
        self._tape.add(samples)
        # Scoring costs about as much for a block as for a hop, so it waits until a frame is whole.
        if self.samples >= (self.frames + 2) * self._hop * self.rate:
            self._score()

    def piece(self) -> Findings | None:
        """The frames since the last piece, if there is a reason to report them."""
        stop = min(self.frames, self._last_frame())
        if stop == self._reported:
            return None
        yes = self._verdicts(self._reported, stop)
        has_ended = (yes[:-1] & ~yes[1:]).any() or (stop == self._last_frame() and yes[-1].any())
        is_news = has_ended or (self._hop > _PATIENT_HOP_S and (yes[1:] & ~yes[:-1]).any())
        cut_to = self._cut_to(min(stop, self._cuttable()))
        if not is_news and cut_to == self._cut:
            return None
        findings = self._report(stop, cut_to)
        report = findings.report
        is_due = bool(report.detections or report.restated) or self._accounted_s >= self._released_s + QUIET_S
        if is_due:
            self._released_s = self._accounted_s
        return replace(findings, is_due=is_due)

    def finish(self, following: LiveRecording | None = None) -> Findings | None:
        if not self.is_complete:
            self._score()
            self._scores = np.concatenate([self._scores, self._scorer.finish()])
        stop = min(self.frames, self._last_frame())
        if not stop:
            return None
        last = list(self._recent.values())
        findings = self._report(stop, stop)
        report = findings.report
        if following:
            report = continuing(report, (*last, *report.restated, *report.detections), *following._opening())
        return replace(findings, report=report, is_due=True)

    def _score(self) -> None:
        samples, self._scored = self._tape.read(self._scored, self.samples)[:, 0], self.samples
        if len(samples):
            self._scores = np.concatenate([self._scores, self._scorer.feed(samples)])

    def _opening(self) -> tuple[Report, list[Detection]]:
        report = self._parts.reporter.report(self._run(), self._scores[:2], ())
        return report, merge_frames(self._scores[:2], self._card, math.inf)

    def _last_frame(self) -> int:
        return frames_starting_within(self.limit / self.rate, self._card)

    def _cuttable(self) -> int:
        """The frames whose clips' audio has all come, and whose next frame has been scored."""
        return min(self.frames - 1, math.floor((self.samples / self.rate - MARGIN_S) / self._hop) - 2)

    def _verdicts(self, first: int, stop: int) -> NDArray[np.bool_]:
        """Whether each target is a yes, from the frame before `first` on."""
        yes = self._scores[max(0, first - 1) - self._held : stop - self._held] >= self._yes_from
        return yes if first else np.pad(yes, ((1, 0), (0, 0)))

    def _cut_to(self, cuttable: int) -> int:
        """Clips are cut after each detection and each piece; between calls, if those ever end."""
        if cuttable <= self._cut:
            return self._cut
        yes = self._verdicts(self._cut, cuttable + 1)
        waiting = cuttable - self._cut
        is_due = waiting >= self._piece or (yes[1:-1] & ~yes[2:]).any()
        if is_due and (waiting >= 2 * self._piece or not (yes[-2] & yes[-1]).any()):
            return cuttable
        return self._cut

    def _report(self, stop: int, cut_to: int) -> Findings:
        reporter, run, scores = self._parts.reporter, self._run(), self._scores
        until = round(min((stop + 1) * self._hop, run.recording.duration_s), 6)
        window = [(self._accounted_s, until)]
        silences = [span for span in spans.subtract(window, self._scorer.effort) if span[1] - span[0] > 1e-5]
        new = scores[self._reported - self._held : stop - self._held]
        earlier = list(self._recent.values())
        report = reporter.report(run, new, spans.subtract(window, silences), self._reported, earlier)
        findings = Findings(run, report.model_copy(update={"silences": tuple(silences)}))
        if cut_to > self._cut:
            first, last = self._cut - self._held, cut_to - self._held
            before, after = scores[first - 1] if first else None, scores[last] if last < len(scores) else None
            heard = Heard(scores[first:last], self._tape, self._cut, before, after, _NOES_PER_PIECE)
            findings = reporter.add_clips(run, findings.report, heard, earlier)
        self._reported, self._cut, self._accounted_s = stop, cut_to, until
        self._forget(findings.report)
        return findings

    def _forget(self, report: Report) -> None:
        self._recent |= {
            (found.target, found.start): found for found in (*report.restated, *report.detections)
        }
        self._recent = {
            key: found for key, found in self._recent.items() if found.end > (self._cut - 1) * self._hop
        }
        held = max(0, self._cut - 1)
        self._scores, self._held = self._scores[held - self._held :], held
        self._tape.forget_before(math.floor((held * self._hop - MARGIN_S) * self.rate) - 1)

    def _run(self) -> Run:
        duration_s = min(self.samples, self.limit) / self.rate
        recording = self._recording.model_copy(update={"duration_s": duration_s})
        assert recording.start
        hour, device = live_hour(recording.start), self._parts.identity.device
        reached = self.start.time + duration_s
        pool = day_pool(
            device, recording.recorder, self.running.detector.id, hour.date(), hour.tzinfo or UTC, reached
        )
        return Run(recording, 0, self.running, pool)
