"""Choosing the blocks that an interval resamples."""

import numpy as np

from .bootstrap import FEWEST_BLOCKS
from .ratings import Bools, Floats, Ints

_LENGTHS = {"recordings": np.inf, "hours": 3600, "ten-minute blocks": 600, "minutes": 60}


def time_blocks(recording: Ints, start: Floats, counted: Bools) -> tuple[Ints, str]:
    """Each unit's block, and what blocks are: the longest kind of which the `counted` units fill enough."""
    for name, seconds in _LENGTHS.items():  # noqa: B007
        within = (start // seconds).astype(np.intp)
        block = recording * (within.max(initial=0) + 1) + within
        if len(np.unique(block[counted])) >= FEWEST_BLOCKS:
            break
    return block, name
