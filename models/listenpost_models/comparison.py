"""Is one detector better than another? Weighted average precision, with an interval of the difference."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from listenpost_edge.pipeline.detector import Detector, Scores
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_edge.recorders.audio import open_audio
from listenpost_proto.base import Record
from listenpost_proto.errors import UnreadableError
from listenpost_proto.spans import Span, union

from .evaluation.ranked import ranking_statistics
from .evaluation.scoring import on_frames
from .material import LabelledAudio
from .panel.bootstrap import difference, estimate
from .ranking import curve
from .splits import MIN_CALLS
from .truth import frame_truth, labelled

# The loss of average precision in one target that a gain in another may cost.
MARGIN = 0.05
_REPLICATES = 1000
# Neighbouring frames are alike, so whole blocks of them are resampled.
_FRAMES_PER_BLOCK = 20

Array = NDArray[np.float64]
# Audio that was reviewed in full, a stretch drawn at random, or one frame of an audit's sample.
Source = Literal["reviewed", "stretches", "audit"]


@dataclass(frozen=True)
class Evidence:
    """Reviewed audio, and how many frames each of its frames stands for."""

    audio: LabelledAudio
    weight: float = 1.0
    # Where the file starts in its recording.
    offset_s: float = 0.0
    source: Source = "reviewed"
    # The id of its clip on a server.
    clip: str = ""


@dataclass(frozen=True, eq=False)
class Judged:
    """One target's frames that people were sure of. `scores` has a column for each detector."""

    truth: Array
    weights: Array
    blocks: Array
    scores: Array
    calls: int


class Comparison(Record):
    verdict: Literal["better", "worse", "no clear difference", "cannot tell"]
    calls: int
    current: float | None = None
    candidate: float | None = None
    # The 95% interval of the candidate's average precision less the current detector's.
    low: float | None = None
    high: float | None = None
    reason: str = ""

    @property
    def is_no_worse(self) -> bool:
        """No clear difference is not enough: a wide interval may hide a large loss."""
        is_level = self.verdict == "no clear difference" and self.low is not None and self.low >= -MARGIN
        return is_level or self.verdict == "better"


def compare_detectors(
    current: Detector, candidate: Detector, evidence: Iterable[Evidence]
) -> dict[str, Comparison]:
    """For each of the current detector's targets, on the current detector's frames."""
    return compare_targets(candidate, judge([current, candidate], evidence))


def compare_targets(candidate: Detector, judged: dict[str, Judged]) -> dict[str, Comparison]:
    """From the current detector and the candidate, judged in that order. To lose a target is to be worse."""
    return {
        target: compare_judged(one)
        if target in candidate.card.target_names
        else Comparison(verdict="worse", calls=one.calls, reason="The candidate lacks this target.")
        for target, one in judged.items()
    }


def judge(detectors: Sequence[Detector], evidence: Iterable[Evidence]) -> dict[str, Judged]:
    """For the first detector's targets, on its frames. One that lacks a target has NaN for its scores."""
    card = detectors[0].card
    tables = {target: [np.empty((0, 3 + len(detectors)))] for target in card.target_names}
    calls: dict[str, dict[str, list[Span]]] = {target: defaultdict(list) for target in tables}
    recordings: dict[str, int] = {}
    for item in evidence:
        first_block = recordings.setdefault(item.audio.recording, len(recordings)) * 2**32
        for target, channel, frames, truth, scores in _judged_frames(detectors, item.audio):
            block = first_block + (frames + item.offset_s / card.front_end.hop_s) // _FRAMES_PER_BLOCK
            tables[target].append(np.column_stack([truth, np.full(len(truth), item.weight), block, scores]))
            # A label may lie outside the reviewed audio, and neighbouring clips may hold the same call.
            starts = frames[truth > 0] * card.front_end.hop_s
            calls[target][item.audio.recording] += [
                (start + item.offset_s, end + item.offset_s)
                for start, end in labelled(item.audio, target, "yes", channel)
                if np.searchsorted(starts, start - card.front_end.frame_s) < np.searchsorted(starts, end)
            ]
    judged = {}
    for target, parts in tables.items():
        table = np.concatenate(parts)
        count = sum(len(union(spans)) for spans in calls[target].values())
        judged[target] = Judged(table[:, 0], table[:, 1], table[:, 2], table[:, 3:], count)
    return judged


def compare_judged(judged: Judged, current: int = 0, candidate: int = 1) -> Comparison:
    """Two detectors, by their columns."""
    old, new = judged.scores[:, current], judged.scores[:, candidate]
    if np.isnan(old + new).any():
        return Comparison(verdict="cannot tell", calls=judged.calls, reason="One of them lacks this target.")
    return compare_scores(judged.truth, judged.weights, judged.blocks, old, new, calls=judged.calls)


def compare_scores(
    truth: Array, weights: Array, blocks: Array, current: Array, candidate: Array, *, calls: int
) -> Comparison:
    if calls < MIN_CALLS:
        reason = f"The held-out audio has {calls} calls, and at least {MIN_CALLS} are needed."
        return Comparison(verdict="cannot tell", calls=calls, reason=reason)
    if truth.all():
        return Comparison(verdict="cannot tell", calls=calls, reason="The held-out audio has only calls.")
    old, new = (ranking_statistics(truth > 0, scores, weights)[0] for scores in (current, candidate))
    gain = estimate(difference(new, old), blocks, replicates=_REPLICATES)
    if gain.low is None or gain.high is None:
        return Comparison(verdict="cannot tell", calls=calls, reason=gain.note)
    return Comparison(
        verdict="better" if gain.low > 0 else "worse" if gain.high < 0 else "no clear difference",
        calls=calls,
        current=curve(truth, current, weights).average_precision,
        candidate=curve(truth, candidate, weights).average_precision,
        low=gain.low,
        high=gain.high,
    )


def side_by_side(detectors: Sequence[Detector], scored: Sequence[Scores], target: str) -> Array:
    """Each detector's scores of one stretch of audio, as columns, on the first one's frames."""
    first, columns = detectors[0].card.front_end, np.full((len(scored[0]), len(detectors)), np.nan)
    starts = np.arange(len(columns), dtype=np.float64) * first.hop_s
    for place, (detector, scores) in enumerate(zip(detectors, scored, strict=True)):
        if target in (names := detector.card.target_names):
            own, hop_s = scores[:, names.index(target)], detector.card.front_end.hop_s
            columns[:, place] = np.nan_to_num(on_frames(own, hop_s, starts, starts + first.frame_s))
    return columns


def _judged_frames(
    detectors: Sequence[Detector], audio: LabelledAudio
) -> Iterator[tuple[str, int, NDArray[np.intp], Array, Array]]:
    """For each target and channel: the reviewed frames, their truth, and the detectors' scores."""
    card = detectors[0].card
    for channel in sorted({span.channel for span in audio.reviewed}):
        try:
            scored = [_score(detector, audio, channel) for detector in detectors]
        except UnreadableError:
            continue  # Its sample rate is too low for one of them, so it says nothing of which is better.
        if not all(map(len, scored)):
            continue
        starts = np.arange(len(scored[0]), dtype=np.float64) * card.front_end.hop_s
        for target in {span.target for span in audio.reviewed}.intersection(card.target_names):
            truth = frame_truth(audio, target, starts, card.front_end.frame_s, channel)
            frames = np.flatnonzero(~np.isnan(truth + scored[0][:, 0]))
            if len(frames):
                yield target, channel, frames, truth[frames], side_by_side(detectors, scored, target)[frames]


def _score(detector: Detector, audio: LabelledAudio, channel: int) -> Scores:
    with open_audio(audio.path) as file:
        return score_blocks(detector, file.sample_rate, (block[:, channel] for block in file.blocks()))[0]
