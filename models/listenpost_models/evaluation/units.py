"""Labelled audio as frames of one target, each with the reference's verdict and with every annotator's."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from listenpost_proto.base import Verdict, sha256
from listenpost_proto.spans import duration

from ..material import LabelledAudio
from ..panel.blocks import time_blocks
from ..panel.ratings import MISSING, VERDICTS, YES, Bools, Floats, Ints, Ratings, numbered
from ..truth import frame_verdicts, labelled, reviewed


class Judged(NamedTuple):
    """A frame that was put to people by itself. `weight` is the number of frames that it stands for."""

    target: str
    channel: int
    start: float
    end: float
    verdict: Verdict
    answers: Mapping[str, Verdict]
    weight: float = 1.0


@dataclass(frozen=True)
class Piece:
    """One file. `audio` holds the reference on what was reviewed whole, and `marks` each person's own."""

    audio: LabelledAudio
    marks: Mapping[str, LabelledAudio] = field(default_factory=dict)
    judged: Sequence[Judged] = ()
    # Where in its recording it starts.
    offset_s: float = 0.0
    # Such as {"recorder type": "AudioMoth"}.
    subgroups: Mapping[str, str] = field(default_factory=dict)
    # Of a stretch that was drawn at random: how many like it its reviewed audio stands for.
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Units:
    """Each array has an entry for each frame, in the order of the pieces."""

    pieces: Sequence[Piece]
    people: Sequence[str]
    ratings: Ratings
    # For each call of the reference, the first frame that overlaps it and the one after the last.
    calls: Ints
    piece: Ints
    channel: Ints
    start: Floats
    end: Floats
    is_judged: Bools
    # MISSING, with a weight of 0, where a frame takes no part.
    reference: Ints
    weight: Floats
    # Its share of the audio, as frames overlap.
    seconds: Floats

    @cached_property
    def is_known(self) -> Bools:
        return np.asarray(self.reference != MISSING)

    @cached_property
    def is_weighted(self) -> bool:
        return bool((self.weight[self.is_known] != 1).any())

    @cached_property
    def is_stratified(self) -> bool:
        """Whether it has frames that were drawn by their scores, of which the lowest are seen least."""
        return bool((self.weight[self.is_known & self.is_judged] != 1).any())

    @cached_property
    def recording(self) -> Ints:
        return numbered(piece.audio.recording for piece in self.pieces)[0][self.piece]

    @cached_property
    def recordings(self) -> list[str]:
        places = np.unique(self.piece[self.is_known]).tolist()
        return sorted({self.pieces[place].audio.recording for place in places})

    @cached_property
    def sha256(self) -> str:
        """Of the recordings, the frames and all that was said of them."""
        known, ratings = self.is_known, self.ratings
        frames = np.column_stack([self.recording, self.channel, self.time, self.reference, self.weight])[
            known
        ]
        said = np.stack([known.cumsum()[ratings.unit], ratings.annotator, ratings.value])
        content = (np.round(x, 6).astype("<f8").tobytes() for x in (frames, said[:, np.lexsort(said)]))
        return sha256(b"".join(["".join(self.recordings).encode(), *content]))

    @cached_property
    def time(self) -> Floats:
        """Each frame's start within its recording."""
        return np.asarray(np.array([piece.offset_s for piece in self.pieces])[self.piece] + self.start)

    @cached_property
    def blocks(self) -> tuple[Ints, str]:
        """Short enough that the calls fill ten of them, since an interval rests on the calls."""
        is_call = self.reference == YES
        return time_blocks(self.recording, self.time, is_call if is_call.any() else self.is_known)

    @cached_property
    def follows(self) -> Bools:
        """Whether a frame of reviewed audio overlaps the one before it."""
        is_same = (np.diff(self.piece) == 0) & (np.diff(self.channel) == 0) & ~self.is_judged[1:]
        return np.asarray(np.r_[False, is_same & (self.start[1:] < self.end[:-1] - 1e-6)][: len(self.start)])

    def on(self, keep: Bools) -> Units:
        """Frames keep their numbers."""
        reference = np.where(keep, self.reference, MISSING)
        return replace(self, ratings=self.ratings.on(keep), reference=reference, weight=self.weight * keep)

    def judged_by(self, person: int) -> Units:
        """With that person as the reference. Overlapping frames that they said yes to are one call."""
        reference = self.ratings.by(person)
        is_call = reference == YES
        runs_on = is_call & np.r_[False, is_call[:-1]] & self.follows
        firsts, lasts = is_call & ~runs_on, is_call & ~np.r_[runs_on[1:], False]
        calls = np.column_stack([np.flatnonzero(firsts), np.flatnonzero(lasts) + 1])
        return replace(self, reference=reference, calls=calls).on(reference != MISSING)

    def calls_in(self, frames: Bools) -> Bools:
        """For each call, whether one of those frames overlaps it."""
        before = np.r_[0, frames.cumsum()]
        return np.asarray(before[self.calls[:, 1]] > before[self.calls[:, 0]])

    def count_calls(self, frames: Bools | bool = True) -> int:
        return int(self.calls_in(frames & (self.reference == YES)).sum())

    def of_piece(self, piece: int) -> Ints:
        return np.arange(*np.searchsorted(self.piece, [piece, piece + 1]))


class _Part(NamedTuple):
    # Rows of channel, start, end, is_judged, reference, weight and seconds.
    table: Floats
    answers: Mapping[str, Ints]
    calls: Ints


def lay_out(pieces: Sequence[Piece], target: str, frame_s: float) -> Units:
    """Reviewed audio is cut into a scan's frames, and judged frames stay as they are. No audio is read."""
    people = people_of(pieces)
    number = {name: place for place, name in enumerate(people)}
    tables, calls, said, count = [np.empty((0, 8))], [np.empty((0, 2), np.intp)], [np.empty((3, 0))], 0
    for place, piece in enumerate(pieces):
        for part in (*_reviewed_parts(piece, target, frame_s), *_judged_parts(piece, target)):
            tables.append(np.insert(part.table, 0, place, axis=1))
            calls.append(part.calls + count)
            for name, values in part.answers.items():
                own = np.flatnonzero(values != MISSING)
                said.append(np.stack([own + count, np.full(len(own), number[name]), values[own]]))
            count += len(part.table)
    unit, annotator, value = np.concatenate(said, axis=1).astype(np.intp)
    index, channel, start, end, is_judged, reference, weight, seconds = np.concatenate(tables).T.copy()
    return Units(
        pieces,
        people,
        Ratings(unit, annotator, value, count, len(people), len(VERDICTS)),
        np.concatenate(calls),
        index.astype(np.intp),
        channel.astype(np.intp),
        start,
        end,
        is_judged > 0,
        reference.astype(np.intp),
        weight,
        seconds,
    )


def people_of(pieces: Sequence[Piece]) -> list[str]:
    names = {name for piece in pieces for name in piece.marks}
    return sorted(names | {name for piece in pieces for frame in piece.judged for name in frame.answers})


def _reviewed_parts(piece: Piece, target: str, frame_s: float) -> Iterator[_Part]:
    def values(audio: LabelledAudio, starts: Floats, channel: int) -> Ints:
        verdicts = frame_verdicts(audio, target, starts, frame_s, channel)
        return np.asarray(np.nan_to_num(verdicts * YES, nan=MISSING), np.intp)

    for channel in sorted({span.channel for span in piece.audio.reviewed if span.target == target}):
        spans = reviewed(piece.audio, target, channel)
        starts = np.arange(math.ceil(2 * spans[-1][1] / frame_s) if spans else 0) * frame_s / 2
        reference = values(piece.audio, starts, channel)
        starts, reference = starts[reference != MISSING], reference[reference != MISSING]
        if len(starts):
            columns = (
                channel,
                starts,
                starts + frame_s,
                0,
                reference,
                piece.weight,
                duration(spans) / len(starts),
            )
            calls = np.array(labelled(piece.audio, target, "yes", channel)).reshape(-1, 2)
            yield _Part(
                np.column_stack(np.broadcast_arrays(*columns)),
                {name: values(audio, starts, channel) for name, audio in piece.marks.items()},
                np.searchsorted(starts, calls - [frame_s - 1e-6, 1e-6]),
            )


def _judged_parts(piece: Piece, target: str) -> Iterator[_Part]:
    frames = sorted((x for x in piece.judged if x.target == target), key=lambda x: x[:4])
    if not frames:
        return
    table = np.array(
        [
            (x.channel, x.start, x.end, 1, VERDICTS.index(x.verdict), x.weight, (x.end - x.start) / 2)
            for x in frames
        ]
    )
    answers = {name: np.full(len(frames), MISSING) for x in frames for name in x.answers}
    for place, frame in enumerate(frames):
        for name, verdict in frame.answers.items():
            answers[name][place] = VERDICTS.index(verdict)
    calls = [[place, place + 1] for place, frame in enumerate(frames) if frame.verdict == "yes"]
    yield _Part(table, answers, np.array(calls, np.intp).reshape(-1, 2))
