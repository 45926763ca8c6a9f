"""One detector over one stream of samples."""

from collections.abc import Iterable

import numpy as np

from listenpost_proto.spans import Span, subtract, union

from .detector import Detector, Scores
from .framing import is_heard, open_framer
from .frontend import Floats, Samples


class Scorer:
    """Scores frames, shaped (frames, targets), as their audio arrives. Frame k starts at k hops.

    A frame of nothing but digital silence was not listened to, and its scores are NaN.
    """

    def __init__(self, detector: Detector, sample_rate: int) -> None:
        self.frames = 0
        self._detector = detector
        self._front_end = detector.card.front_end
        self._framer = open_framer(self._front_end, sample_rate)
        self._sample_rate = sample_rate
        self._samples = 0

    def feed(self, samples: Samples) -> Scores:
        self._samples += len(samples)
        return self._score(self._framer.feed(samples))

    def finish(self) -> Scores:
        return self._score(self._framer.finish())

    @property
    def effort(self) -> list[Span]:
        """The seconds that the frames so far cover, less digital silence."""
        if not self.frames:
            return []
        end = min((self.frames + 1) * self._front_end.hop_s, self._samples / self._sample_rate)
        # The padding of short audio begins within its last column, which was heard.
        last_column = max(0, end - self._front_end.column_s)
        spans = subtract([(0.0, end)], [span for span in self._framer.silences if span[0] <= last_column])
        return union((round(start, 6), round(end, 6)) for start, end in spans)

    def _score(self, frames: Floats) -> Scores:
        heard = is_heard(frames)
        scores = np.full((len(frames), len(self._detector.card.targets)), np.nan)
        scores[heard] = self._detector.score(frames if heard.all() else frames[heard])
        self.frames += len(frames)
        return scores


def score_blocks(
    detector: Detector, sample_rate: int, blocks: Iterable[Samples]
) -> tuple[Scores, list[Span]]:
    """The scores and the effort of a whole recording."""
    scorer = Scorer(detector, sample_rate)
    scores = np.concatenate([*map(scorer.feed, blocks), scorer.finish()])
    return scores, scorer.effort
