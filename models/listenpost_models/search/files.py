"""Searching files for the frames most like an example. Nothing is stored but the best so far."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from listenpost_edge.recorders.audio import Audio, EmptyError, open_audio
from listenpost_edge.recorders.find import find_recordings
from listenpost_edge.scan.pools import Failure, open_pool, spread
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError, UnreadableError
from listenpost_proto.spans import Span

from ..defaults import Band, make_front_end, whole_band
from .examples import Example, describe_example, suit_example, usual_frame_s
from .likeness import Likeness, Space, fit_likeness, fit_space
from .sounds import ALL_FRAMES, PIECE_FRAMES, Piece, count_frames, stream_sounds
from .survey import Survey, sample_space, size_of, survey_files

INTERIM_S = 10
# A larger file is searched in pieces, so that it takes all cores and gives results before its end.
_WHOLE_BYTES = 16 * 2**20
_PIECE_FRAMES = 5 * PIECE_FRAMES
# Starting a worker process costs as much as searching this much.
_BYTES_A_PROCESS = 20 * 10**6


@dataclass(frozen=True)
class Search:
    """What the user asked for. `at` is the call's span in the file `like`."""

    paths: Sequence[Path]
    like: Path
    at: Span | None = None
    top: int = 100
    frame_s: float | None = None
    band: Band | None = None
    jobs: int | None = None


class Match(NamedTuple):
    file: Path
    start: float
    end: float
    score: float


@dataclass
class SearchResult:
    """`matches` come best first, and never overlap. `unreadable` has the cause for each file left out."""

    front_end: FrontEnd
    example: Span
    files: int
    matches: list[Match] = field(default_factory=list, repr=False)
    unreadable: dict[Path, str] = field(default_factory=dict)


def run_search(
    search: Search,
    on_progress: Callable[[float], None] = lambda share: None,
    on_interim: Callable[[SearchResult], None] = lambda result: None,
) -> SearchResult:
    """Raises ListenpostError for misuse. `on_interim` gets the best so far, about every ten seconds."""
    if search.top < 1 or (search.jobs is not None and search.jobs < 1):
        raise ListenpostError("The numbers of frames and of jobs count from 1")
    survey = survey_files(search.paths)
    try:
        with open_audio(search.like) as audio:
            example, front_end = _example(search, survey, audio)
            descriptors = describe_example(audio, example, front_end)[None]
    except UnreadableError as error:
        raise ListenpostError(f"The example {search.like} cannot be used: {error}") from None
    space = sample_space(survey, front_end) or fit_space(descriptors)
    work = partial(_best_of, front_end, space, fit_likeness(space, descriptors, descriptors[:0]), search.top)
    result, done, due = SearchResult(front_end, example.span, survey.files), 0, time.monotonic() + INTERIM_S
    with open_pool(search.jobs, None, 1 + survey.size // _BYTES_A_PROCESS) as pool:
        for batch in spread(pool, work, _pieces(search.paths, front_end), survey.size):
            for piece, found in batch:
                done += piece.size
                if isinstance(found, Failure):
                    result.unreadable[piece.path] = found.cause
                else:
                    result.matches += found
            on_progress(min(1, done / max(1, survey.size)))
            if (is_due := time.monotonic() >= due) or len(result.matches) > 2 * search.top:
                result.matches = _best(result.matches, front_end, search.top)
            if is_due:
                on_interim(result)
                due = time.monotonic() + INTERIM_S
    result.matches = _best(result.matches, front_end, search.top)
    return result


def _example(search: Search, survey: Survey, audio: Audio) -> tuple[Example, FrontEnd]:
    length_s = audio.length / audio.sample_rate
    band = search.band or whole_band(min(audio.sample_rate, survey.usual_rate or audio.sample_rate))
    start, end = search.at or (0, length_s)
    if not 0 <= start < end:
        raise ListenpostError(f"The example must end after it starts, which {start:g}-{end:g} does not")
    if start >= length_s:
        raise ListenpostError(f"{search.like} ends at {length_s:g} s, before {start:g} s")
    span, frame_s = (start, min(end, length_s)), search.frame_s
    is_one_call = bool(search.at) or length_s <= 2 * usual_frame_s(band)
    if frame_s is None:
        suited_s, _ = suit_example(Example(span), band, survey.usual_length_s)
        frame_s = suited_s if is_one_call else usual_frame_s(band, survey.usual_length_s)
    front_end = make_front_end(frame_s, band)
    if is_one_call or length_s <= frame_s:
        channels = [Example(span, channel=channel) for channel in range(audio.channels)]
        return max(channels, key=partial(_strength, audio, front_end)), front_end
    return _most_striking(audio, front_end, search.like), front_end


def _strength(audio: Audio, front_end: FrontEnd, example: Example) -> float:
    with suppress(UnreadableError):
        return float(np.linalg.norm(describe_example(audio, example, front_end)))
    return 0


def _most_striking(audio: Audio, front_end: FrontEnd, path: Path) -> Example:
    best = 0.0, 0.0, 0
    for sounds in stream_sounds(audio, front_end, Piece(path, 0, ALL_FRAMES, 0)):
        strengths = np.linalg.norm(sounds["descriptor"].astype(np.float32), axis=1).tolist()
        best = max([best, *zip(strengths, sounds["start"].tolist(), sounds["channel"].tolist(), strict=True)])
    return Example((best[1], round(best[1] + front_end.frame_s, 6)), channel=best[2])


def _pieces(paths: Sequence[Path], front_end: FrontEnd) -> Iterator[Piece]:
    for path in find_recordings(paths):
        size, frames = size_of(path), 0
        if size > _WHOLE_BYTES:
            # The worker meets the same fault, and reports it.
            with suppress(UnreadableError), open_audio(path) as audio:
                frames = count_frames(audio.length / audio.sample_rate, front_end)
        if not frames:
            yield Piece(path, 0, ALL_FRAMES, size)
        for first in range(0, frames, _PIECE_FRAMES):
            count = min(_PIECE_FRAMES, frames - first)
            yield Piece(path, first, count, size * count // frames)


def _best_of(front_end: FrontEnd, space: Space, likeness: Likeness, top: int, piece: Piece) -> list[Match]:
    matches: list[Match] = []
    with suppress(EmptyError), open_audio(piece.path) as audio:
        for sounds in stream_sounds(audio, front_end, piece):
            ends = np.minimum(sounds["start"] + front_end.frame_s, audio.length / audio.sample_rate).round(6)
            scores = likeness.score(space.place(sounds["descriptor"]))
            rows = zip(sounds["start"].tolist(), ends.tolist(), scores.tolist(), strict=True)
            matches += (Match(piece.path, *row) for row in rows)
            if len(matches) > 2 * max(top, _PIECE_FRAMES):
                matches = _best(matches, front_end, top)
    return _best(matches, front_end, top)


def _best(matches: Iterable[Match], front_end: FrontEnd, top: int) -> list[Match]:
    """Overlapping frames hold the same sound, also on another channel, so only the highest is given."""
    best: list[Match] = []
    covered: set[tuple[Path, int]] = set()
    for match in sorted(matches, key=lambda match: (-match.score, match.file, match.start)):
        frame = round(match.start / front_end.hop_s)
        if (match.file, frame) not in covered:
            covered.update((match.file, frame + step) for step in (-1, 0, 1))
            best.append(match)
            if len(best) == top:
                break
    return best
