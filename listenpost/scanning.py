"""Running a detector over recordings."""

import csv
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from listenpost_edge.pipeline.detections import frame_span, merge_frames
from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_edge.recorders.audio import open_audio
from listenpost_edge.recorders.find import find_recordings
from listenpost_proto.errors import UnreadableError
from listenpost_proto.tables import as_text


def scan(paths: Iterable[Path], model: Path, output: Path, *, scores: Path | None = None) -> list[str]:
    """Write detections and effort. Returns what could not be read."""
    detector = Detector.load(model)
    card = detector.card
    problems = []
    with ExitStack() as stack, threadpool_limits(1):

        def table(path: Path, header: str) -> Any:
            path.parent.mkdir(parents=True, exist_ok=True)
            writer = csv.writer(stack.enter_context(path.open("w", newline="", encoding="utf-8")))
            writer.writerow(header.split(","))
            return writer

        detections = table(output / "detections.csv", "file,start,end,low_hz,high_hz,label,score")
        effort = table(output / "effort.csv", "file,start,end")
        frames = table(scores, "file,start,end,label,score,verdict") if scores else None
        band = card.front_end.low_hz, card.front_end.high_hz
        for path in find_recordings(paths):
            try:
                with open_audio(path) as audio:
                    blocks = (block[:, 0] for block in audio.blocks())
                    values, spans = score_blocks(detector, audio.sample_rate, blocks)
            except UnreadableError as error:
                problems.append(f"{path}: {error}")
                continue
            for found in merge_frames(values, card, audio.length / audio.sample_rate):
                detections.writerow([path, found.start, found.end, *band, as_text(found.target), found.score])
            effort.writerows([path, *span] for span in spans)
            if frames:
                frames.writerows(
                    [path, *frame_span(index, card), as_text(target.name), score, target.verdict(score)]
                    for index, row in enumerate(np.nan_to_num(values).tolist())
                    for target, score in zip(card.targets, row, strict=True)
                )
    return problems
