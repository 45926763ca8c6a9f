"""Cutting spans out of files into storage. Every clip of an archive is made here, and checked for speech."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from listenpost_edge.pipeline.clips import Source, cut_span
from listenpost_edge.pipeline.frontend import Samples
from listenpost_edge.pipeline.speech import SpeechFilter
from listenpost_edge.recorders.audio import Audio, open_audio
from listenpost_edge.scan.pools import Failure, Pool, spread
from listenpost_proto.spans import Span

from ..storage import Storage

SPEECH = "it holds human speech"
# Bounds the memory that one clip takes: about ten minutes at 96 kHz.
MAX_SAMPLES = 60_000_000
# Starting a worker process costs as much as cutting this many clips.
_CLIPS_A_PROCESS = 100


@dataclass(frozen=True)
class Want:
    channel: int
    span: Span
    context_s: float
    high_hz: float


@dataclass(frozen=True)
class Order:
    """What is wanted of one file. `following` carries on from its end without a gap."""

    key: int
    path: Path
    wants: Sequence[Want]
    following: Path | None = None

    @property
    def size(self) -> int:
        """Cutting a clip takes about as long as scoring a megabyte."""
        return len(self.wants) * 2**20


@dataclass(frozen=True)
class Stored:
    span: Span
    gain: float
    # None where the audio held speech, and was not stored.
    sha256: str | None


@dataclass(frozen=True)
class Chain:
    """A recording, and after its end the next."""

    first: Audio
    second: Audio

    @property
    def sample_rate(self) -> int:
        return self.first.sample_rate

    def read(self, start: int, stop: int) -> Samples:
        length = self.first.length
        if stop <= length:
            return self.first.read(start, stop)
        rest = self.second.read(max(0, start - length), stop - length)
        return np.concatenate([self.first.read(min(start, length), length), rest])


def processes_for(clips: int) -> int:
    return 1 + clips // _CLIPS_A_PROCESS


def cut_orders(
    pool: Pool, storage: Storage, speech: Path | None, orders: Iterator[Order], clips: int
) -> Iterator[tuple[Order, Sequence[Stored | Failure]]]:
    """`speech` is the file of the speech model, and `clips` about how many are wanted in all."""
    for batch in spread(pool, partial(cut_order, storage, speech), orders, clips * 2**20):
        for order, cuts in batch:
            yield order, [cuts] * len(order.wants) if isinstance(cuts, Failure) else cuts


def cut_order(storage: Storage, speech: Path | None, order: Order) -> list[Stored | Failure]:
    with ExitStack() as stack:
        audio = stack.enter_context(open_audio(order.path))
        source = Chain(audio, stack.enter_context(open_audio(order.following))) if order.following else audio
        return [_fault(audio, want) or _cut(storage, speech, source, want) for want in order.wants]


def _fault(audio: Audio, want: Want) -> Failure | None:
    start, end = want.span
    if not 0 <= want.channel < audio.channels:
        return Failure(f"its recording has no channel {want.channel + 1}")
    if not 0 <= start < end or round(start * audio.sample_rate) >= audio.length:
        return Failure("it does not lie within its recording")
    if (end - start + 2 * want.context_s) * audio.sample_rate * audio.channels > MAX_SAMPLES:
        return Failure(f"it is longer than the limit of {MAX_SAMPLES:,} samples")
    return None


def _cut(storage: Storage, speech: Path | None, source: Source, want: Want) -> Stored:
    cut = cut_span(source, want.channel, want.span, want.context_s, want.high_hz)
    is_private = speech and _speech_filter(speech).holds_speech(source, want.channel, cut.span)
    return Stored(cut.span, cut.gain, None if is_private else storage.put(cut.flac))


@lru_cache(maxsize=1)
def _speech_filter(model: Path) -> SpeechFilter:
    return SpeechFilter(model.read_bytes())
