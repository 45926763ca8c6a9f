"""The demo's recordings on disk, and the truth about them."""

import csv
import zlib
from pathlib import Path

import soundfile

from listenpost_proto.base import Verdict
from listenpost_proto.spans import Span, overlap

from .soundscape import RATE, TARGET, synthesise

RECORDING_S = 300


class Field:
    def __init__(self) -> None:
        self.calls: dict[str, list[Span]] = {}

    def record(self, folder: Path, site: str, day: int, calls: int, *, easy: bool = False) -> Path:
        """An easy recording has loud calls and no look-alikes, like the examples that people start from."""
        path = folder / f"{site}_202405{day:02}T060000Z.wav"
        seed = zlib.crc32(path.name.encode())
        made = (
            synthesise(seed, RECORDING_S, calls, 0, (1.5, 3))
            if easy
            else synthesise(seed, RECORDING_S, calls, 24)
        )
        folder.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, made.samples, RATE)
        self.calls[path.name] = made.calls
        return path

    def write_labels(self, path: Path, recordings: list[Path]) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            rows = [(one.name, *span, TARGET) for one in recordings for span in self.calls[one.name]]
            csv.writer(file).writerows([("file", "start", "end", "label"), *rows])
        return path

    def judge(self, recording: str, frame: Span) -> Verdict:
        """As a careful person would: a call that the frame cuts in half is uncertain."""
        share = max((overlap(call, frame) / (call[1] - call[0]) for call in self.calls[recording]), default=0)
        return "yes" if share > 0.7 else "uncertain" if share > 0 else "no"
