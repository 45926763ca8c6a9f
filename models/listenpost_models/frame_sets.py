"""Frames from a published front end, with their truth, in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from listenpost_edge.pipeline.framing import is_heard, open_framer
from listenpost_edge.pipeline.frontend import Floats
from listenpost_edge.recorders.audio import Audio
from listenpost_proto.card import FrontEnd
from listenpost_proto.spans import duration

from .held_out import Doubles
from .sources import Source, open_source
from .truth import frame_shares

MAX_BYTES = 2**30


@dataclass(frozen=True)
class FrameSet:
    """`truth` (n, targets) is 1, 0, a soft label's share, or NaN where it is not known."""

    inputs: Floats
    truth: Floats

    def __add__(self, other: FrameSet) -> FrameSet:
        return FrameSet(
            np.concatenate([self.inputs, other.inputs]), np.concatenate([self.truth, other.truth])
        )

    def __getitem__(self, chosen: NDArray[np.int64]) -> FrameSet:
        return FrameSet(self.inputs[chosen], self.truth[chosen])

    @property
    def is_positive(self) -> NDArray[np.bool_]:
        return np.asarray((self.truth > 0).any(axis=1))


def scan_inputs(source: Source, front_end: FrontEnd) -> Iterator[tuple[Doubles, Floats]]:
    """The starts and the inputs of the frames of a scan, less digital silence."""
    with open_source(source) as file:
        done = 0
        for frames in _frames_of(file, source.channel, front_end):
            heard = np.flatnonzero(is_heard(frames))
            yield np.asarray((done + heard) * front_end.hop_s, float), frames[heard]
            done += len(frames)


def _frames_of(file: Audio, channel: int, front_end: FrontEnd) -> Iterator[Floats]:
    framer = open_framer(front_end, file.sample_rate)
    for block in file.blocks():
        yield framer.feed(block[:, channel])
    yield framer.finish()


def load_frames(
    sources: Sequence[Source], targets: Sequence[str], front_end: FrontEnd, rng: np.random.Generator
) -> FrameSet:
    """Every frame of which something is known. If they would not fit, negatives are thinned at random."""
    reviewed_s = sum(max(duration(source.reviewed(x)) for x in targets) for source in sources)
    size = reviewed_s / front_end.hop_s * front_end.columns * front_end.bands * 4
    inputs, truths = [_no_inputs(front_end)], [np.empty((0, len(targets)))]
    for source in sources:
        for starts, frames in scan_inputs(source, front_end) if source.audio.reviewed else ():
            truth = _truth(source, targets, starts, front_end)
            is_drawn = (truth == 0).any(axis=1) & (rng.random(len(truth)) * size < MAX_BYTES)
            kept = (truth > 0).any(axis=1) | is_drawn
            inputs.append(frames[kept])
            truths.append(truth[kept])
    return FrameSet(np.concatenate(inputs), np.concatenate(truths).astype(np.float32))


def shifted_calls(
    sources: Sequence[Source],
    targets: Sequence[str],
    front_end: FrontEnd,
    rng: np.random.Generator,
    copies: int,
) -> FrameSet:
    """Each call that leaves room in a frame, cut again from its recording at random offsets, and whole."""
    inputs, truths = [_no_inputs(front_end)], [np.empty((0, len(targets)))]
    for source in sources:
        calls = np.array([call for target in targets for call in source.calls(target)] * copies).reshape(
            -1, 2
        )
        earliest = np.maximum(0, calls[:, 1] - front_end.frame_s)
        latest = np.minimum(calls[:, 0], source.duration_s - front_end.frame_s)
        starts = rng.uniform(earliest[earliest < latest], latest[earliest < latest])
        with open_source(source) as file:
            length = round(front_end.frame_s * file.sample_rate)
            for start, truth in zip(starts, _truth(source, targets, starts, front_end), strict=True):
                framer, first = open_framer(front_end, file.sample_rate), round(start * file.sample_rate)
                samples = file.read(first, first + length)[:, source.channel]
                frames = np.concatenate([framer.feed(samples), framer.finish()])
                inputs.append(frames[is_heard(frames)])
                truths.append(np.tile(truth, (len(inputs[-1]), 1)))
    return FrameSet(np.concatenate(inputs), np.concatenate(truths).astype(np.float32))


def _truth(source: Source, targets: Sequence[str], starts: Doubles, front_end: FrontEnd) -> Doubles:
    columns = [frame_shares(source.audio, x, starts, front_end.frame_s, source.channel) for x in targets]
    return np.stack(columns, axis=1)


def _no_inputs(front_end: FrontEnd) -> Floats:
    return np.empty((0, front_end.columns, front_end.bands), np.float32)
