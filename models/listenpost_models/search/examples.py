"""An example of a call: the frame and band that suit it, and its descriptor."""

import math
from dataclasses import dataclass

import numpy as np

from listenpost_edge.pipeline.framing import is_heard, open_framer
from listenpost_edge.pipeline.frontend import Floats
from listenpost_edge.recorders.audio import Audio
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import UnreadableError
from listenpost_proto.spans import Span

from ..defaults import Band
from .descriptors import describe

SHORTEST_FRAME_S, LONGEST_FRAME_S = 0.1, 120
# A single note says less than the notes around it, so a frame is as long as usual, up to this.
_PHRASE_S = 2


@dataclass(frozen=True)
class Example:
    span: Span
    band: Band | None = None
    channel: int = 0


def usual_frame_s(band: Band, longest_s: float = math.inf) -> float:
    """With no example to go by: low sounds are slow. 1.3 s up to 14 kHz, and 3.3 s up to 900 Hz."""
    return _frame_s(1.5 * (10_000 / max(band[1], 1)) ** (1 / 3), longest_s)


def suit_example(example: Example, heard: Band, longest_s: float) -> tuple[float, Band]:
    """A frame of twice the call, and a band with room for calls that are higher or lower.

    `heard` is the band that the searched audio holds, and `longest_s` how long its files are.
    """
    band = heard
    if example.band:
        low, high = example.band
        margin = max((high - low) / 2, high / 4)
        band = _rounded(max(low - margin, low / 2)), min(_rounded(high + margin), heard[1])
    return _frame_s(
        max(2 * (example.span[1] - example.span[0]), usual_frame_s(band, _PHRASE_S)), longest_s
    ), band


def frame_around(span: Span, frame_s: float, within: Span) -> float:
    """The start of the frame that has the span as near to its middle as can be."""
    return round(max(within[0], min((span[0] + span[1] - frame_s) / 2, within[1] - frame_s)), 6)


def describe_example(audio: Audio, example: Example, front_end: FrontEnd) -> Floats:
    """Of the whole frame around it. Blanking what lies outside a box finds calls more slowly."""
    rate = audio.sample_rate
    start = round(frame_around(example.span, front_end.frame_s, (0, audio.length / rate)) * rate)
    samples = audio.read(start, start + math.ceil(front_end.frame_s * rate))
    framer = open_framer(front_end, rate)
    frames = np.concatenate([framer.feed(samples[:, example.channel]), framer.finish()])[:1]
    if not is_heard(frames).any():
        raise UnreadableError("it is digital silence")
    descriptor: Floats = describe(frames)[0]
    return descriptor


def _frame_s(wanted_s: float, longest_s: float) -> float:
    return _rounded(max(SHORTEST_FRAME_S, min(wanted_s, longest_s, LONGEST_FRAME_S)))


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
