"""Is one detector better than another? Weighted average precision, with an interval of the difference."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from listenpost_edge.pipeline.detector import Detector, Scores
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_edge.recorders.audio import open_audio
from listenpost_proto.base import Record
from listenpost_proto.errors import UnreadableError

from .material import LabelledAudio
from .splits import MIN_CALLS
from .truth import frame_truth

_REPLICATES = 1000
# Neighbouring frames are alike, so whole blocks of them are resampled.
_FRAMES_PER_BLOCK = 20

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Evidence:
    """Reviewed audio, and how many frames each of its frames stands for."""

    audio: LabelledAudio
    weight: float = 1.0


class Comparison(Record):
    verdict: Literal["better", "worse", "no clear difference", "cannot tell"]
    calls: int
    current: float | None = None
    candidate: float | None = None
    # The 95% interval of the candidate's average precision less the current detector's.
    low: float | None = None
    high: float | None = None
    reason: str = ""


def compare_detectors(
    current: Detector, candidate: Detector, evidence: Iterable[Evidence]
) -> dict[str, Comparison]:
    """For each of the current detector's targets, on the current detector's frames."""
    tables: dict[str, list[Array]] = defaultdict(list)
    calls: dict[str, int] = defaultdict(int)
    blocks = 0
    for item in evidence:
        for target, frames, truth, scores in _judged_frames(current, candidate, item.audio):
            block = blocks + frames // _FRAMES_PER_BLOCK
            tables[target].append(np.column_stack([truth, np.full(len(truth), item.weight), block, scores]))
            blocks = int(block.max()) + 1
            # Labels alone would count calls that lie outside the reviewed audio.
            yeses = sum(label.target == target and label.verdict == "yes" for label in item.audio.labels)
            calls[target] += min(yeses, int(truth.sum()))
    return {
        target: Comparison(verdict="worse", calls=calls[target], reason="The candidate lacks this target.")
        if target not in candidate.card.target_names
        else compare_scores(*np.concatenate([np.empty((0, 5)), *tables[target]]).T, calls=calls[target])
        for target in current.card.target_names
    }


def compare_scores(
    truth: Array, weights: Array, blocks: Array, current: Array, candidate: Array, *, calls: int
) -> Comparison:
    if calls < MIN_CALLS:
        reason = f"The held-out audio has {calls} calls, and at least {MIN_CALLS} are needed."
        return Comparison(verdict="cannot tell", calls=calls, reason=reason)
    if truth.all():
        return Comparison(verdict="cannot tell", calls=calls, reason="The held-out audio has only calls.")
    block_of = np.unique(blocks, return_inverse=True)[1]
    count = int(block_of.max()) + 1
    old, new = (_BlockCurve(scores, truth > 0, weights, block_of) for scores in (current, candidate))
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_REPLICATES))
    differences = [new.average_precision(draw) - old.average_precision(draw) for draw in draws]
    low, high = np.nanpercentile(differences, [2.5, 97.5])
    return Comparison(
        verdict="better" if low > 0 else "worse" if high < 0 else "no clear difference",
        calls=calls,
        current=old.average_precision(np.ones(count)),
        candidate=new.average_precision(np.ones(count)),
        low=low,
        high=high,
    )


class _BlockCurve:
    """Each block's weight at each score that a call has, so that a replicate costs no sorting."""

    def __init__(
        self, scores: Array, truth: NDArray[np.bool_], weights: Array, blocks: NDArray[np.intp]
    ) -> None:
        thresholds = np.unique(-scores[truth])
        place = (np.searchsorted(thresholds, -scores), blocks)
        shape = (len(thresholds) + 1, blocks.max() + 1)
        self._hits = scipy.sparse.csr_array((weights * truth, place), shape)[:-1]
        self._flagged = scipy.sparse.csr_array((weights, place), shape)[:-1]

    def average_precision(self, times_drawn: NDArray[np.number]) -> float:
        hits, flagged = self._hits @ times_drawn, self._flagged @ times_drawn
        if not hits.any():
            return np.nan
        precision = hits.cumsum() / np.maximum(flagged.cumsum(), 1e-12)
        return float(precision @ hits / hits.sum())


def _judged_frames(
    current: Detector, candidate: Detector, audio: LabelledAudio
) -> Iterator[tuple[str, NDArray[np.intp], Array, Array]]:
    """For each target and channel: the reviewed frames, their truth, and both detectors' scores."""
    front_end = current.card.front_end
    shared = set(current.card.target_names) & set(candidate.card.target_names)
    for channel in sorted({span.channel for span in audio.reviewed}):
        try:
            old, new = (_score(detector, audio, channel) for detector in (current, candidate))
        except UnreadableError:
            continue  # Its sample rate is too low for one of them, so it says nothing of which is better.
        if not len(old):
            continue
        new = _on_frames(new, candidate.card.front_end.hop_s, len(old), front_end.hop_s)
        for target in shared:
            starts = np.arange(len(old), dtype=np.float64) * front_end.hop_s
            truth = frame_truth(audio, target, starts, front_end.frame_s, channel)
            columns = current.card.target_names.index(target), candidate.card.target_names.index(target)
            scores = np.column_stack([old[:, columns[0]], np.nan_to_num(new[:, columns[1]])])
            frames = np.flatnonzero(~np.isnan(truth + scores[:, 0]))
            if len(frames):
                yield target, frames, truth[frames], scores[frames]


def _score(detector: Detector, audio: LabelledAudio, channel: int) -> Scores:
    with open_audio(audio.path) as file:
        return score_blocks(detector, file.sample_rate, (block[:, channel] for block in file.blocks()))[0]


def _on_frames(scores: Scores, hop_s: float, frames: int, other_hop_s: float) -> Scores:
    """Scores moved onto another detector's frames: for each, the highest of those centred nearest to it."""

    def nearest(count: int, from_hop: float, to_hop: float, limit: int) -> NDArray[np.intp]:
        centres = np.arange(1, count + 1) * from_hop
        return np.asarray(np.clip(np.rint(centres / to_hop) - 1, 0, limit - 1), np.intp)

    moved = scores[nearest(frames, other_hop_s, hop_s, len(scores))]
    np.fmax.at(moved, nearest(len(scores), hop_s, other_hop_s, frames), scores)
    return moved
