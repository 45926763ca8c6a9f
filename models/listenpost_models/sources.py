"""Material that has been opened: its length is known, and any stretch can be read as a spectrogram."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from listenpost_edge.pipeline.frontend import Floats, Spectrogram, check_rate
from listenpost_edge.recorders.audio import BLOCK_SAMPLES, Audio, open_audio
from listenpost_proto.card import MAX_TARGETS, FrontEnd, Target
from listenpost_proto.errors import ListenpostError, UnreadableError
from listenpost_proto.labels import ReviewedSpan
from listenpost_proto.spans import Span, duration, subtract, union

from .material import LabelledAudio
from .truth import channels, labelled, reviewed, soft_labels


@dataclass(frozen=True)
class Source:
    """One channel of labelled audio."""

    audio: LabelledAudio
    channel: int
    duration_s: float

    def calls(self, target: str) -> list[Span]:
        spans = labelled(self.audio, target, "yes", self.channel)
        return [(start, min(end, self.duration_s)) for start, end in spans if start < self.duration_s]

    def shares(self, target: str) -> dict[Span, float]:
        """All that training takes as calls, in order of time: soft labels with their share, others with 1."""
        soft = soft_labels(self.audio, target, self.channel)
        shares = {
            (a, min(b, self.duration_s)): share for (a, b), share in soft.items() if a < self.duration_s
        }
        return dict(sorted((dict.fromkeys(self.calls(target), 1.0) | shares).items()))

    def doubts(self, target: str) -> list[Span]:
        return labelled(self.audio, target, "uncertain", self.channel)

    def reviewed(self, target: str) -> list[Span]:
        spans = reviewed(self.audio, target, self.channel)
        return union((start, min(end, self.duration_s)) for start, end in spans)

    def typical(self, target: str, frame_s: float) -> list[Span]:
        """The reviewed spans that may be measured on."""
        return [span for span in self.reviewed(target) if not self.is_picked(span, frame_s)]

    def negative_s(self, target: str) -> float:
        return duration(subtract(self.reviewed(target), self.calls(target) + self.doubts(target)))

    def typical_negative_s(self, target: str, frame_s: float) -> float:
        return duration(subtract(self.typical(target, frame_s), self.calls(target) + self.doubts(target)))

    def presuming(self, negatives: Mapping[str, Iterable[Span]]) -> Source:
        """As if someone had reviewed just those spans for each target."""
        spans = [
            ReviewedSpan(target=target, start=start, end=end, channel=self.channel)
            for target in negatives
            for start, end in negatives[target]
        ]
        return replace(self, audio=replace(self.audio, reviewed=tuple(spans)))

    def bare(self) -> Source:
        """The same audio with nothing known of it."""
        return replace(self, audio=replace(self.audio, labels=(), reviewed=()))

    def unreviewed(self, targets: Sequence[str], frame_s: float) -> Source:
        """Presuming negative each stretch of two frames or more of which nothing is known."""
        negatives = {}
        for target in () if self.audio.is_picked else targets:
            marked = [*self.shares(target), *self.doubts(target)]
            known = self.reviewed(target) + [(start - frame_s, end + frame_s) for start, end in marked]
            negatives[target] = [
                (start, end)
                for start, end in subtract([(0, self.duration_s)], known)
                if end - start >= min(2 * frame_s, self.duration_s)
            ]
        return self.bare().presuming(negatives)

    def is_picked(self, span: Span, frame_s: float) -> bool:
        """Whether a reviewed span is a frame singled out for judging, which makes it hard and not typical."""
        length = span[1] - span[0]
        return self.audio.is_picked or (length < 1.25 * frame_s and length < 0.9 * self.duration_s)


def open_sources(
    material: Sequence[LabelledAudio], front_end: FrontEnd, unreadable: Callable[[Path, str], None]
) -> list[Source]:
    """Leaves out, and passes to `unreadable`, each file that cannot give this front end."""
    sources = []
    for audio in material:
        try:
            with open_audio(audio.path) as file:
                check_rate(front_end, file.sample_rate)
                if max(channels(audio), default=0) >= file.channels:
                    raise UnreadableError("it lacks a channel that its labels name")
                sources += [Source(audio, c, file.length / file.sample_rate) for c in channels(audio) or [0]]
        except UnreadableError as error:
            unreadable(audio.path, str(error))
    return sources


def describe_targets(
    sources: Sequence[Source], names: Sequence[str], unlabelled: Sequence[Source] | None, frame_s: float
) -> list[Target]:
    """How much there is to learn each target from. Raises if one lacks positives or negatives.

    `unlabelled` is None if the recipe cannot take negatives from audio that nobody reviewed.
    """
    if not 0 < len(set(names)) == len(names) <= MAX_TARGETS:
        raise ListenpostError(f"A detector takes 1 to {MAX_TARGETS} different targets, not {len(names)}")
    if not sources:
        raise ListenpostError("There is no labelled audio that can be used")
    targets = []
    for name in names:
        calls = sum(len(source.calls(name)) for source in sources)
        negative_s = round(sum(source.negative_s(name) for source in sources), 3)
        if not calls:
            raise ListenpostError(f'"{name}" has no positives: no usable recording has a yes label for it')
        others = () if unlabelled is None else (*unlabelled, *sources)
        if not negative_s and not any(x.unreviewed([name], frame_s).audio.reviewed for x in others):
            raise ListenpostError(
                f'"{name}" has no negatives: no reviewed audio is free of it. '
                "Add reviewed recordings without it, or unlabelled ones from the same place."
            )
        targets.append(Target(name=name, calls=calls, negative_s=negative_s))
    return targets


@contextmanager
def open_source(source: Source) -> Iterator[Audio]:
    """It opened before, so a failure now ends the training."""
    try:
        with open_audio(source.audio.path) as file:
            yield file
    except UnreadableError as error:
        raise ListenpostError(f"Cannot train on {source.audio.path}: {error}") from None


@contextmanager
def read_columns(source: Source, front_end: FrontEnd) -> Iterator[Callable[[int, int], Floats]]:
    """Yields a function from `first` and `stop` to those columns of power, as a scan would compute them."""
    with open_source(source) as file:
        yield lambda first, stop: _columns(file, source.channel, front_end, first, stop)


def _columns(file: Audio, channel: int, front_end: FrontEnd, first: int, stop: int) -> Floats:
    margin = math.ceil(front_end.window_s / front_end.column_s)
    # Frames begin at whole samples far more often than columns do, which keeps the columns in place.
    origin = max(0, first - margin) // front_end.columns * front_end.columns
    step = front_end.column_s * file.sample_rate
    end = min(math.ceil((stop + margin) * step), file.length)
    stream = Spectrogram(front_end, file.sample_rate)
    parts = [
        stream.feed(file.read(start, min(start + BLOCK_SAMPLES, end))[:, channel])
        for start in range(round(origin * step), end, BLOCK_SAMPLES)
    ]
    power = np.concatenate([*parts, stream.finish()])[first - origin : stop - origin]
    return np.pad(power, ((0, stop - first - len(power)), (0, 0)))
