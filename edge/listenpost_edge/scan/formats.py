"""A recording's detections as a label file of another program."""

from pathlib import Path

from .rows import DetectionRow

# Those with one file a recording.
FORMATS = ("raven", "audacity")


def write_labels(name: str, output: Path, stem: str, rows: list[DetectionRow]) -> None:
    """Written even without rows: that says the recording was scanned."""
    # Imported on use, to keep a scan quick to start.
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
