"""From labels to the truth of frames."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from listenpost_edge.recorders.audio import open_audio
from listenpost_proto.base import Verdict
from listenpost_proto.spans import Span, union

from .material import LabelledAudio

# A frame holds a call if this share of the call, or of the frame if that is shorter, lies in it.
MIN_OVERLAP = 0.2
# A frame's verdict, between 0 for no and 1 for yes.
UNCERTAIN = 0.5
# Times are stored to the microsecond.
_ROUNDING_S = 2e-6
# As a share of the frame: audio is cut at whole samples, so a frame may stick out by a hair.
_SLACK = 0.005


def frame_truth(
    audio: LabelledAudio, target: str, starts: NDArray[np.float64], frame_s: float, channel: int = 0
) -> NDArray[np.float64]:
    """For the frames at `starts`: 1 if it holds a call, 0 if not, NaN if nobody can say."""
    verdicts = frame_verdicts(audio, target, starts, frame_s, channel)
    return np.where(verdicts == UNCERTAIN, np.nan, verdicts)


def frame_shares(
    audio: LabelledAudio, target: str, starts: NDArray[np.float64], frame_s: float, channel: int = 0
) -> NDArray[np.float64]:
    """The same for training: a frame that holds only soft labels gets the highest of their shares."""
    truth = frame_truth(audio, target, starts, frame_s, channel)
    soft = soft_labels(audio, target, channel)
    for span, share in sorted(soft.items(), key=lambda item: item[1]):
        truth[_holding([span], starts, frame_s)] = share
    sure = [span for span in labelled(audio, target, "yes", channel) if span not in soft]
    truth[_holding(sure, starts, frame_s)] = 1
    return truth


def frame_verdicts(
    audio: LabelledAudio, target: str, starts: NDArray[np.float64], frame_s: float, channel: int = 0
) -> NDArray[np.float64]:
    """1, 0 or UNCERTAIN, and NaN for a frame that was not wholly reviewed."""
    starts = np.asarray(starts, float)
    doubtful = [
        (start - frame_s + _ROUNDING_S, end - _ROUNDING_S)
        for start, end in labelled(audio, target, "uncertain", channel)
    ]
    spans = reviewed(audio, target, channel)
    slack = _SLACK * frame_s
    if spans and spans[0][0] <= slack and _duration(audio, spans[0][1], frame_s) <= spans[0][1] + slack:
        spans[0] = (0, frame_s)
    inside = [(start - slack, end - frame_s + slack) for start, end in spans]

    truth = np.where(_within(starts, doubtful), UNCERTAIN, 0.0)
    truth[_holding(labelled(audio, target, "yes", channel), starts, frame_s)] = 1
    truth[~_within(starts, inside)] = np.nan
    return truth


def labelled(audio: LabelledAudio, target: str, verdict: Verdict, channel: int) -> list[Span]:
    """The distinct spans with this verdict, in order of time."""
    wanted = (target, verdict, channel)
    return sorted({(x.start, x.end) for x in audio.labels if (x.target, x.verdict, x.channel) == wanted})


def soft_labels(audio: LabelledAudio, target: str, channel: int) -> dict[Span, float]:
    """The spans on which a panel was split, whatever their verdict, with their share of yes votes."""
    own = [x for x in audio.labels if (x.target, x.channel) == (target, channel)]
    return {(x.start, x.end): x.share for x in own if x.share and x.share < 1}


def reviewed(audio: LabelledAudio, target: str, channel: int) -> list[Span]:
    return union((x.start, x.end) for x in audio.reviewed if (x.target, x.channel) == (target, channel))


def channels(audio: LabelledAudio) -> list[int]:
    """The channels of which anything is known."""
    return sorted({label.channel for label in audio.labels} | {span.channel for span in audio.reviewed})


def _duration(audio: LabelledAudio, reviewed_to: float, frame_s: float) -> float:
    """The file's length if it may be shorter than a frame, which is the only time that it matters."""
    if reviewed_to >= frame_s * (1 - _SLACK):
        return np.inf
    with open_audio(audio.path) as file:
        return file.length / file.sample_rate


def _holding(calls: Iterable[Span], starts: NDArray[np.float64], frame_s: float) -> NDArray[np.bool_]:
    spans = []
    for start, end in calls:
        needed = MIN_OVERLAP * min(end - start, frame_s) - _ROUNDING_S
        spans.append((start + needed - frame_s, end - needed))
    return _within(starts, spans)


def _within(times: NDArray[np.float64], spans: Iterable[Span]) -> NDArray[np.bool_]:
    return np.asarray(np.searchsorted(np.ravel(union(spans)), times, "right") % 2 == 1)
