"""One detector over one stream of samples."""

from collections.abc import Iterable

import numpy as np

from listenpost_proto.spans import Span, subtract, union

from .detector import Detector, Scores
from .frontend import Floats, Samples, Spectrogram, is_silent, to_levels, view_frames


class Scorer:
    """Scores frames, shaped (frames, targets), as their audio arrives. Frame k starts at k hops.

    A frame of nothing but digital silence was not listened to, and its scores are NaN.
    """

    def __init__(self, detector: Detector, sample_rate: int) -> None:
        self.frames = 0
        self._detector = detector
        self._front_end = detector.card.front_end
        self._spectrogram = Spectrogram(self._front_end, sample_rate)
        self._sample_rate = sample_rate
        self._samples = 0
        self._columns = 0
        self._levels: Floats = np.empty((0, self._front_end.bands), np.float32)
        self._silences: list[Span] = []

    def feed(self, samples: Samples) -> Scores:
        self._samples += len(samples)
        return self._score(self._spectrogram.feed(samples))

    def finish(self) -> Scores:
        """Audio shorter than a frame is padded to one. Otherwise a last part of under a hop is left out."""
        power = self._spectrogram.finish()
        missing = self._front_end.columns - self._columns - len(power)
        if self._samples and missing > 0:
            power = np.pad(power, ((0, missing), (0, 0)))
        return self._score(power)

    @property
    def effort(self) -> list[Span]:
        """The seconds that the frames so far cover, less digital silence."""
        if not self.frames:
            return []
        end = min((self.frames + 1) * self._front_end.hop_s, self._samples / self._sample_rate)
        # The padding of short audio begins within its last column, which was heard.
        last_column = max(0, end - self._front_end.column_s)
        spans = subtract([(0.0, end)], [span for span in self._silences if span[0] <= last_column])
        return union((round(start, 6), round(end, 6)) for start, end in spans)

    def _score(self, power: Floats) -> Scores:
        self._note_silences(power)
        self._columns += len(power)
        self._levels = np.concatenate([self._levels, to_levels(power)])
        frames = view_frames(self._levels, self._front_end)
        heard = ~np.isnan(frames[:, :, 0]).all(axis=1)
        scores = np.full((len(frames), len(self._detector.card.targets)), np.nan)
        scores[heard] = self._detector.score(frames if heard.all() else frames[heard])
        self._levels = self._levels[len(frames) * self._front_end.columns // 2 :]
        self.frames += len(frames)
        return scores

    def _note_silences(self, power: Floats) -> None:
        silent = is_silent(power)
        if silent.any():
            edges = np.flatnonzero(np.diff(silent, prepend=False, append=False)) + self._columns
            spans = (edges * self._front_end.column_s).reshape(-1, 2).tolist()
            self._silences[-1:] = union([*self._silences[-1:], *map(tuple, spans)])


def score_blocks(
    detector: Detector, sample_rate: int, blocks: Iterable[Samples]
) -> tuple[Scores, list[Span]]:
    """The scores and the effort of a whole recording."""
    scorer = Scorer(detector, sample_rate)
    scores = np.concatenate([*map(scorer.feed, blocks), scorer.finish()])
    return scores, scorer.effort
