"""What a scan found, recovered and skipped, in numbers and in words."""

from collections import Counter
from dataclasses import dataclass, field

from listenpost_proto.card import Card

from .journal import Scanned
from .rows import FileRow

_EXAMPLES = 10


@dataclass
class Summary:
    """`files` counts by status, `detections` and `uncertain_frames` by target.

    `problems` has a line for every file that could not be read or cut. `remarks` has the other kinds:
    recovered, empty, copy and warning. If `brief`, only the first few, since files.csv has them all.
    """

    brief: bool = False
    files: Counter[str] = field(default_factory=Counter)
    resumed: int = 0
    effort_s: float = 0
    detections: Counter[str] = field(default_factory=Counter)
    uncertain_frames: Counter[str] = field(default_factory=Counter)
    without_zone: int = 0
    without_time: int = 0
    with_warnings: int = 0
    problems: list[str] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=dict)

    def add(self, scanned: Scanned, row: FileRow, card: Card) -> None:
        self.files[row.status] += 1
        self.resumed += scanned.resumed
        self.effort_s += row.effort_s
        if row.status == "unreadable":
            self.problems.append(f"unreadable: {row.file}: {row.note}")
        elif row.status != "ok":
            why = f"its audio is also in {row.copy_of}" if row.copy_of else row.note
            self._remark(row.status, f"{row.file}: {why}")
        if row.status not in ("ok", "recovered"):
            return
        if row.warnings:
            self.with_warnings += 1
            self._remark("warning", f"{row.file}: {row.warnings}")
        self.without_zone += bool(row.clock_time and not row.start_time)
        self.without_time += not row.clock_time
        for run in scanned.result.runs:
            self.detections.update(detection.target for detection in run.detections)
            self.uncertain_frames.update(dict(zip(card.target_names, run.uncertain, strict=True)))

    def __str__(self) -> str:
        lines = []
        for kind, examples in self.remarks.items():
            lines += [f"{kind}: {example}" for example in examples]
            more = (self.with_warnings if kind == "warning" else self.files[kind]) - len(examples)
            lines += [f"{kind}: {more} more, listed in files.csv"] if more else []
        lines += self.problems
        statuses = ", ".join(f"{count} {status}" for status, count in self.files.most_common())
        resumed = f" ({self.resumed} from an earlier scan)" if self.resumed else ""
        lines.append(f"Files: {statuses}{resumed}. Effort: {_length(self.effort_s)}.")
        lines += [
            f"{target}: {_count(self.detections[target], 'detection')}, {_count(frames, 'uncertain frame')}"
            for target, frames in self.uncertain_frames.items()
        ]
        if self.without_zone:
            lines.append(
                f"No time zone for {_count(self.without_zone, 'recording')}. Run the same scan with "
                "--timezone or --deployments to add absolute times; nothing is scored again."
            )
        if self.without_time:
            lines.append(f"No time in the name or header of {_count(self.without_time, 'recording')}.")
        return "\n".join(lines)

    def _remark(self, kind: str, remark: str) -> None:
        examples = self.remarks.setdefault(kind, [])
        if not self.brief or len(examples) < _EXAMPLES:
            examples.append(remark)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _length(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 3600 else f"{seconds / 3600:.1f} h"
