"""More calls for a target that has only a few: the unreviewed frames that are most like them.

A network trained on three calls learns their recording. The search's fixed descriptors do not, least of all
when they are shown the same backgrounds with the calls and without.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from listenpost_edge.pipeline.frontend import Floats
from listenpost_proto.labels import Label

from .bank import Bank
from .course import Course
from .crops import Cropper
from .held_out import reviewed_inputs, verdicts_of
from .search.descriptors import describe
from .search.likeness import fit_likeness, fit_space
from .sources import Source

# In each round, how many frames count as examples for the next, as a multiple of the labelled calls.
_ADOPTED = (1, 2, 4, 6)
# Little audio holds few calls.
_FRAMES_FOR_EACH = 20
_LEAST_LIKENESS = 0.5
_EXAMPLES = 36


def adopt(course: Course, columns: Sequence[int], bank: Bank, unreviewed: Sequence[Source]) -> list[Source]:
    """Frames of `unreviewed` as if judged yes, for the targets in those columns."""
    parts = [
        (source, starts, describe(inputs))
        for source in unreviewed
        for starts, inputs in reviewed_inputs(source, course.front_end)
    ]
    frames = [(source, start) for source, starts, _ in parts for start in starts.tolist()]
    if len(frames) < _FRAMES_FOR_EACH:
        return []
    descriptors = np.concatenate([described for _, _, described in parts])
    verdicts = np.concatenate(
        [verdicts_of(x, course.names, starts, course.front_end) for x, starts, _ in parts]
    )
    adopted = []
    for column in columns:
        target = course.targets[column]
        counts = [min(multiple * target.calls, len(frames) // _FRAMES_FOR_EACH) for multiple in _ADOPTED]
        yeses, noes = map(describe, Cropper(bank, course.rng).contrast(column, _EXAMPLES))
        for index in _likest(descriptors, verdicts[:, column] == 0, yeses, noes, counts, course.rng):
            source, start = frames[int(index)]
            adopted.append(_as_call(source, start, target.name, course.front_end.frame_s))
    return adopted


def _likest(
    descriptors: Floats,
    is_free: NDArray[np.bool_],
    yeses: Floats,
    noes: Floats,
    counts: Sequence[int],
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    space = fit_space(rng.permutation(descriptors))
    places, chosen = space.place(descriptors), np.empty(0, np.int64)
    for count in counts:
        scores = (
            fit_likeness(space, np.concatenate([yeses, descriptors[chosen]]), noes).score(places) * is_free
        )
        peaks = np.flatnonzero((scores == maximum_filter1d(scores, 3)) & (scores >= _LEAST_LIKENESS))
        chosen = peaks[np.argsort(-scores[peaks])[:count]]
    return chosen


def _as_call(source: Source, start: float, target: str, frame_s: float) -> Source:
    judged = source.presuming({target: [(start, start + frame_s)]})
    label = Label(target=target, start=start, end=start + frame_s, channel=source.channel)
    return replace(judged, audio=replace(judged.audio, labels=(label,)))
