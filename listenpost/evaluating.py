"""A detector's report, from folders of recordings and label files."""

import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from listenpost_edge.pipeline.detector import Detector
from listenpost_models.documents.pages import report_page
from listenpost_models.evaluation.files import Files, read_sample
from listenpost_models.evaluation.records import Report
from listenpost_models.evaluation.report import MOST_DETECTORS, make_report
from listenpost_models.panel.files.reading import find_name
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import write_file

from .paths import AnyPath, Paths, as_paths

Names = str | Iterable[str]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluated:
    """The figures; who or what each alias in them is; and the recordings left out, each with its cause."""

    report: Report
    aliases: dict[str, str]
    unreadable: dict[Path, str]


def evaluate(
    audio: Paths,
    labels: Paths | None,
    model: AnyPath,
    output: AnyPath | None = None,
    *,
    earlier: Paths | None = None,
    annotators: Paths | None = None,
    targets: Names | None = None,
    all_reviewed: bool = False,
    reviewed: AnyPath | None = None,
    expert: str | None = None,
    trainers: Names | None = None,
    subgroups: AnyPath | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda share: None,
    warn: Callable[[str], None] = log.warning,
) -> Evaluated:
    """Test a detector, and write its report if `output` is given. The options are `listenpost evaluate`'s."""
    if output and os.fspath(output) != "-" and Path(output).suffix.lower() not in (".html", ".htm"):
        raise ListenpostError(f"The report is a web page. Name a file such as report.html, not {output}.")
    if seed < 0:
        raise ListenpostError("The seed cannot be negative")
    detectors = _load([*as_paths(earlier), Path(model)])
    card = list(detectors.values())[-1].card
    names = [card.target_names[find_name(x, card.target_names, "target")] for x in _names(targets)]
    files = Files(
        as_paths(audio),
        as_paths(labels),
        as_paths(annotators),
        all_reviewed,
        Path(reviewed) if reviewed else None,
        expert,
        None if trainers is None else _names(trainers),
        Path(subgroups) if subgroups else None,
    )
    unreadable: dict[Path, str] = {}
    warnings: list[str] = []

    def leave_out(path: Path, cause: str) -> None:
        unreadable[path] = cause
        warn(f"Left out {path}: {cause}")

    try:
        sample = read_sample(files, names or card.target_names, card.front_end.frame_s, warnings, leave_out)
    finally:
        for warning in dict.fromkeys(warnings):
            warn(warning)
    report, aliases = make_report(
        detectors, sample, targets=names, seed=seed, unreadable=leave_out, progress=progress
    )
    for note in report.notes:
        warn(note)
    if output:
        write_file(Path(output), [report_page(report).encode(errors="replace")])
    return Evaluated(report, aliases, unreadable)


def _load(paths: list[Path]) -> dict[str, Detector]:
    """Under names of our own, as a file's name may give away a place."""
    if len(paths) > MOST_DETECTORS:
        raise ListenpostError(f"A report takes at most {MOST_DETECTORS} detectors")
    detectors = [Detector.load(path) for path in paths]
    if len(detectors) == 1:
        return {f"Detector {detectors[0].id[:8]}": detectors[0]}
    return {f"Round {number}": detector for number, detector in enumerate(detectors, 1)}


def _names(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
