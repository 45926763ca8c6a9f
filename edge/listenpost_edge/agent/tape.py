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
        pieces, place = [], self.first
        for block in self._blocks:
            if place < stop:
                pieces.append(block[max(0, start - place) : stop - place])
            place += len(block)
        return np.concatenate(pieces)
