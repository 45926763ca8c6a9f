"""A first look at the files to search, from a few of them, which takes seconds however many there are."""

import heapq
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median, mode

import numpy as np

from listenpost_edge.pipeline.frontend import Floats
from listenpost_edge.recorders.audio import open_audio
from listenpost_edge.recorders.find import find_recordings, no_recordings_error
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError, UnreadableError

from .likeness import Space, fit_space
from .sounds import Piece, count_frames, describe_piece

_FILES = 500
_FRAMES = 3000
_FRAMES_A_RUN = 30


@dataclass(frozen=True)
class Survey:
    files: int
    size: int
    # The sample rate and the length of each file of a random sample.
    sample: dict[Path, tuple[int, float]]

    @property
    def usual_rate(self) -> int | None:
        return mode(rate for rate, _ in self.sample.values()) if self.sample else None

    @property
    def usual_length_s(self) -> float:
        return median(seconds for _, seconds in self.sample.values()) if self.sample else np.inf


def size_of(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def survey_files(paths: Sequence[Path]) -> Survey:
    if not any(map(os.path.lexists, paths)):
        raise ListenpostError(f"No such file or folder: {', '.join(map(str, paths))}")
    files = size = 0

    def counted() -> Iterator[Path]:
        nonlocal files, size
        for path in find_recordings(paths):
            files, size = files + 1, size + size_of(path)
            yield path

    sample = {}
    # By name, so that the result does not depend on where the folder lies.
    for path in heapq.nsmallest(_FILES, counted(), lambda path: zlib.crc32(os.fsencode(path.name))):
        with suppress(UnreadableError), open_audio(path) as audio:
            sample[path] = audio.sample_rate, audio.length / audio.sample_rate
    if not files:
        raise no_recordings_error(paths)
    return Survey(files, size, sample)


def sample_space(survey: Survey, front_end: FrontEnd) -> Space | None:
    """From short runs of frames, spread evenly over the sampled files. None if those gave no sound."""
    found: list[Floats] = []
    for path, (_, seconds) in survey.sample.items():
        frames, share = count_frames(seconds, front_end), _FRAMES // len(survey.sample)
        runs = max(1, min(frames, share) // _FRAMES_A_RUN)
        length = min(frames, share) // runs
        for run in range(runs):
            first = round((run + 0.5) * frames / runs - length / 2 - 0.01)
            with suppress(UnreadableError):
                found.extend(describe_piece(front_end, Piece(path, first, length, 0))["descriptor"])
    return fit_space(np.random.default_rng(0).permutation(found)) if found else None
