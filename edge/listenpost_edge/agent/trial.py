"""Trying a candidate beside the running detector, on the same audio. Only counts leave the device."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from listenpost_proto import spans, wire
from listenpost_proto.errors import UnreadableError
from listenpost_proto.heartbeat import Overlap, TrialFigures
from listenpost_proto.records import Detection

from ..pipeline.detections import merge_frames
from ..pipeline.detector import Detector, Scores
from ..pipeline.frontend import Samples
from ..pipeline.scorer import Scorer
from .probation import Watched, cause_of
from .state import NoRoomError, State

_NOTE = "trial"
# A trial that waits for a lead must not drain a battery meanwhile.
_LONGEST_S = 24 * 3600


class Trial:
    """`give_up` is told why, if the candidate cannot run here."""

    def __init__(self, key: str, candidate: Watched, state: State, give_up: Callable[[str], None]) -> None:
        self.candidate = candidate
        self._state = state
        self._give_up = give_up
        self._has_failed = False
        stored = state.note(_NOTE)
        figures = wire.decode(TrialFigures, stored) if stored else None
        self.figures = figures if figures and figures.id == key else TrialFigures(id=key)

    @property
    def is_on(self) -> bool:
        return not self._has_failed and self.figures.seconds < _LONGEST_S

    def fail(self, cause: str) -> None:
        self._has_failed = True
        self._give_up(cause)

    def add(self, seconds: float, overlaps: dict[str, Overlap]) -> None:
        earlier = self.figures.targets
        self.figures = TrialFigures(
            id=self.figures.id,
            seconds=round(self.figures.seconds + seconds, 1),
            load=round(self.candidate.pace, 4),
            targets=earlier | {name: one + earlier.get(name, Overlap()) for name, one in overlaps.items()},
        )
        with suppress(NoRoomError):
            self._state.set_note(_NOTE, wire.encode(self.figures))


class Stretch:
    """Both detectors over one stretch of audio. It scores for itself, so nothing here can reach a report."""

    def __init__(self, trial: Trial, running: Detector, rate: int, is_live: bool = False) -> None:
        self.trial = trial
        self.seconds = 0.0
        self._rate = rate
        self._is_live = is_live
        self._detectors = running, trial.candidate
        self._scores: tuple[list[Scores], list[Scores]] = [], []
        self._scorers: list[Scorer] = []
        # A recording whose rate is too low for the candidate says nothing about it.
        with suppress(UnreadableError):
            self._scorers = [Scorer(detector, rate) for detector in self._detectors]

    def feed(self, samples: Samples) -> None:
        self.seconds += len(samples) / self._rate
        self._score(lambda scorer: scorer.feed(samples))

    def finish(self) -> None:
        """Adds to the trial's figures."""
        if self.seconds:
            self._score(Scorer.finish)
        if self._scorers and (heard_s := spans.duration(self._scorers[0].effort)):
            old, new = (
                merge_frames(np.concatenate(scores), detector.card, self.seconds)
                for scores, detector in zip(self._scores, self._detectors, strict=True)
            )
            targets = {name for detector in self._detectors for name in detector.card.target_names}
            self.trial.add(heard_s, {name: _overlap(name, old, new) for name in sorted(targets)})

    def _score(self, work: Callable[[Scorer], Scores]) -> None:
        for scorer, scores, detector in zip(self._scorers, self._scores, self._detectors, strict=False):
            try:
                scores.append(work(scorer))
                if self._is_live and detector is self.trial.candidate:
                    self.trial.candidate.check_pace()
            except Exception as error:  # whatever a candidate does, listening goes on
                self._scorers = []
                if detector is self.trial.candidate:
                    self.trial.fail(cause_of(error))
                return


def _overlap(target: str, old: Sequence[Detection], new: Sequence[Detection]) -> Overlap:
    old, new = ([found for found in one if found.target == target] for one in (old, new))
    old_s, new_s = (round(spans.duration((found.start, found.end) for found in one)) for one in (old, new))
    kept, others = _met(old, new), len(new) - _met(new, old)
    return Overlap(
        running=len(old), candidate=len(new), kept=kept, new=others, running_s=old_s, candidate_s=new_s
    )


def _met(detections: Sequence[Detection], others: Sequence[Detection]) -> int:
    """How many share some time with one of the others. Both are in order of time."""
    starts = [other.start for other in others]
    last_before = ((found, bisect_left(starts, found.end) - 1) for found in detections)
    return sum(index >= 0 and others[index].end > found.start for found, index in last_before)
