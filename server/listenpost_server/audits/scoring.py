"""Scoring an archive again. A scan keeps only histograms, and a draw needs every frame's score."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from listenpost_edge.pipeline.listening import score_channels
from listenpost_edge.recorders.audio import open_audio
from listenpost_edge.scan.pools import Failure, open_pool, spread
from listenpost_models.audit.designs import Floats

from ..archives.examining import open_detector, processes_to_score
from ..archives.sources import Sources
from ..jobs.queue import Work


@dataclass(frozen=True)
class _Task:
    recording: str
    path: Path
    size: int


def score_recordings(
    work: Work, model: Path, target: str, sizes: dict[str, int], folder: Path, bar: float
) -> Counter[str]:
    """Keeps each recording's scores in `folder`, so that it can resume. Counts the failures by cause.

    `sizes` has the bytes of each recording's samples, and `bar` is its share of the job's progress.
    """
    waiting = {one: size for one, size in sizes.items() if not _file(folder, one).exists()}
    failed, total, left = Counter[str](), sum(sizes.values()), sum(waiting.values())

    def tasks() -> Iterator[_Task]:
        sources = Sources(work.study)
        for recording, size in waiting.items():
            if isinstance(path := sources.find(recording), str):
                failed[path] += 1
            else:
                yield _Task(recording, path, size)

    with open_pool(None, None, processes_to_score(len(waiting), left)) as pool:
        for batch in spread(pool, partial(_score, model, target), tasks(), left):
            for task, scores in batch:
                left -= task.size
                if isinstance(scores, Failure):
                    failed[scores.cause] += 1
                else:
                    np.save(folder / "unfinished.npy", scores)
                    (folder / "unfinished.npy").replace(_file(folder, task.recording))
            work.progress(bar * (1 - left / max(1, total)))
            work.give_way()
    return failed


def scored_among(folder: Path, recordings: Sequence[str]) -> list[str]:
    return [one for one in recordings if _file(folder, one).exists()]


def scores_of(folder: Path, recording: str) -> Floats:
    """Shaped (channels, frames)."""
    scores: Floats = np.load(_file(folder, recording))
    return scores


def _file(folder: Path, recording: str) -> Path:
    return folder / f"{recording}.npy"


def _score(model: Path, target: str, task: _Task) -> Floats:
    detector = open_detector(model)
    with open_audio(task.path) as audio:
        scored = score_channels(detector, audio.sample_rate, audio.blocks(), range(audio.channels))
    return np.array([one.scores[:, detector.card.target_names.index(target)] for one in scored])
