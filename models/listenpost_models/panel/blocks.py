"""Choosing the blocks that an interval resamples."""

import numpy as np

from .bootstrap import FEWEST_BLOCKS
from .ratings import Bools, Floats, Ints

_LENGTHS = {"recordings": np.inf, "one-hour blocks": 3600, "ten-minute blocks": 600, "one-minute blocks": 60}


def time_blocks(recording: Ints, start: Floats, counted: Bools) -> tuple[Ints, str]:
    """Each unit's block, and what blocks are: the longest kind of which the `counted` units fill enough."""
    tried = []
    for name, seconds in _LENGTHS.items():
        within = (start // seconds).astype(np.intp)
        block = recording * (within.max(initial=0) + 1) + within
        tried.append((len(np.unique(block[counted])), block, name))
        if tried[-1][0] >= FEWEST_BLOCKS:
            break
    return max(tried, key=lambda one: one[0])[1:]
