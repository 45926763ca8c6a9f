"""Audio held in memory, from which clips can be cut."""

from collections import deque

import numpy as np

from ..pipeline.frontend import Samples


class Tape:
    """Samples shaped (n, channels), by their place in a recording. Those before `first` are gone."""

    def __init__(self, sample_rate: int, first: int = 0) -> None:
        self.sample_rate = sample_rate
        self.first = self.stop = first
        self._blocks: deque[Samples] = deque()

    def add(self, samples: Samples) -> None:
        self._blocks.append(samples)
        self.stop += len(samples)

    def forget_before(self, sample: int) -> None:
        while len(self._blocks) > 1 and self.first + len(self._blocks[0]) <= sample:
            self.first += len(self._blocks.popleft())

    def read(self, start: int, stop: int) -> Samples:
        # From the newest block back, since most reads are of the latest audio.
        pieces, place = [self._blocks[-1][:0]], self.stop
        for block in reversed(self._blocks):
            if place <= start:
                break
            place -= len(block)
            pieces.append(block[max(0, start - place) : max(0, stop - place)])
        return np.concatenate(pieces[::-1])
