"""Between recordings and label files. The formats are imported on use, to keep a scan quick to start."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from listenpost_proto.errors import UnreadableError

from ..recorders.audio import open_audio
from ..recorders.deployments import FieldNotes
from ..recorders.describe import NO_NOTES, describe
from .rows import DetectionRow

if TYPE_CHECKING:
    from listenpost_proto.label_files import AudioIndex

# Those with one file a recording.
FORMATS = ("raven", "audacity")


def write_labels(name: str, output: Path, stem: str, rows: list[DetectionRow]) -> None:
    """Written even without rows: that says the recording was scanned."""
    from listenpost_proto import label_files

    form = label_files.FORMATS[name]
    # Not marked as detections, since these files are for a person to correct and train on.
    entries = (
        label_files.Entry(
            row.file.name,
            *(row.start, row.end, row.low_hz, row.high_hz),
            row.label,
            score=row.score,
            channel=row.channel - 1,
        )
        for row in rows
    )
    path = output / name / f"{stem}{form.ending}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.writelines(form.write(entries, label_files.Layout(fields=["score"])))


def index_audio(paths: Iterable[Path], notes: FieldNotes = NO_NOTES) -> "AudioIndex":
    """For finding the recordings that label files are about."""
    from listenpost_proto.label_files import AudioIndex, Facts

    def facts(path: Path) -> Facts | None:
        try:
            with open_audio(path) as audio:
                return Facts(describe(path, notes).start, audio.length / audio.sample_rate, audio.sample_rate)
        except UnreadableError:
            return None

    return AudioIndex(paths, facts, Path.resolve)
