"""Running a detector over recordings, from Python."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from listenpost_edge.recorders.deployments import read_field_notes
from listenpost_edge.scan.rows import DetectionRow, EffortRow, FileRow
from listenpost_edge.scan.scanner import Scan, run_scan
from listenpost_edge.scan.summary import Summary

from .paths import AnyPath, Paths, as_paths


@dataclass(frozen=True)
class ScanResult:
    """The rows of the three tables as named tuples: `pandas.DataFrame(result.detections)` works."""

    summary: Summary
    detections: list[DetectionRow] = field(repr=False)
    effort: list[EffortRow] = field(repr=False)
    files: list[FileRow] = field(repr=False)


def scan(
    paths: Paths,
    model: AnyPath,
    output: AnyPath | None = None,
    *,
    scores: AnyPath | None = None,
    formats: str | Iterable[str] = (),
    verify: bool = False,
    clips: bool = False,
    channel: int | None = None,
    timezone: str | None = None,
    deployments: AnyPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> ScanResult:
    """Do what `listenpost scan` does. Without `output`, no tables are written and nothing can resume.

    Misuse raises ListenpostError. A file that cannot be read does not: see `summary.problems`.
    """
    request = Scan(
        paths=as_paths(paths),
        model=Path(model),
        output=Path(output) if output else None,
        scores=Path(scores) if scores else None,
        formats=[formats] if isinstance(formats, str) else list(formats),
        verify=verify,
        clips=clips,
        channel=channel,
        notes=read_field_notes(timezone, Path(deployments) if deployments else None),
        jobs=jobs,
        scheduler=scheduler,
    )
    all_detections: list[DetectionRow] = []
    all_effort: list[EffortRow] = []
    files: list[FileRow] = []

    def keep(file: FileRow, detections: list[DetectionRow], effort: list[EffortRow]) -> None:
        files.append(file)
        all_detections.extend(detections)
        all_effort.extend(effort)

    return ScanResult(run_scan(request, progress, keep), all_detections, all_effort, files)
