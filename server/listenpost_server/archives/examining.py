"""What is done with one file of an archive, or with the join of two, in a worker process."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from listenpost_edge.agent.choice import Slot
from listenpost_edge.agent.cutting import Heard
from listenpost_edge.agent.edges import Edge, Side, edge_of, frames_across, reaching
from listenpost_edge.agent.reporting import make_report
from listenpost_edge.pipeline.detector import Detector, Scores
from listenpost_edge.pipeline.listening import score_channels
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_edge.recorders.audio import BLOCK_SAMPLES, Audio, EmptyError, open_audio
from listenpost_edge.recorders.deployments import FieldNotes
from listenpost_edge.recorders.describe import Description, describe
from listenpost_edge.recorders.identify import Fingerprint
from listenpost_edge.recorders.signature import check_recovery, content_mark, file_signature
from listenpost_proto import wire
from listenpost_proto.base import Record
from listenpost_proto.errors import UnreadableError
from listenpost_proto.records import Recording, Report
from listenpost_proto.settings import DeviceSettings

# Starting a worker process costs as much as scoring this many bytes.
_BYTES_A_PROCESS = 20 * 10**6


@dataclass(frozen=True)
class Plan:
    """What holds for every file of one scan. `model` is the detector's file, if there is a detector."""

    folder: Path
    model: Path | None
    notes: FieldNotes
    quotas: DeviceSettings


@dataclass(frozen=True)
class FileTask:
    """A file that still has the `known` signature is not read again, only described if `is_renoted`."""

    id: int
    path: Path
    size: int
    known: str | None
    is_renoted: bool


@dataclass(frozen=True)
class JoinTask:
    """Each pair is of the earlier file and the later one."""

    id: int
    next_id: str
    paths: tuple[Path, Path]
    ends: tuple[bytes, bytes]
    size: int = 2**18


class Ends(Record):
    reports: tuple[Report, ...]
    frames: int


@dataclass(frozen=True)
class Pick:
    """A frame that may deserve a clip."""

    slot: Slot
    rank: float
    frame: int
    score: float
    detection_id: str | None


@dataclass(frozen=True)
class Findings:
    report: Report
    picks: list[Pick]


@dataclass(frozen=True)
class Examined:
    """No `status` means that the file is as it was."""

    status: str | None = None
    note: str | None = None
    description: Description | None = None
    mark: str | None = None
    signature: str | None = None
    recording: Recording | None = None
    findings: list[Findings] = field(default_factory=list)
    ends: bytes | None = None


def examine(plan: Plan, task: FileTask) -> Examined:
    path = plan.folder / task.path
    try:
        signature = file_signature(path)
        if signature == task.known:
            return Examined(description=describe(path, plan.notes) if task.is_renoted else None)
        return _read(plan, task, signature)
    except FileNotFoundError:
        return Examined("missing", "it is no longer there")
    except OSError as error:
        return Examined("unreadable", f"it cannot be read: {error.strerror or error}")
    except UnreadableError as error:
        return Examined("empty" if isinstance(error, EmptyError) else "unreadable", str(error))


def examine_join(plan: Plan, task: JoinTask) -> list[Findings]:
    assert plan.model
    detector = open_detector(plan.model)

    def edge(side: Side, which: int) -> Edge:
        ends = wire.decode(Ends, task.ends[which])
        with open_audio(plan.folder / task.paths[which]) as audio:
            return edge_of(side, ends.reports, ends.frames, detector.card, audio)

    across = frames_across(detector, edge("tail", 0), edge("head", 1), None)
    return [Findings(report, list(_picks(plan, detector, report, heard))) for report, heard in across]


@lru_cache(maxsize=2)
def open_detector(model: Path) -> Detector:
    """Files in storage never change."""
    return Detector.load(model)


def processes_to_score(files: int, size: int) -> int:
    return max(1, min(files, 1 + size // _BYTES_A_PROCESS))


def score_between(detector: Detector, audio: Audio, channel: int, first: int, stop: int) -> Scores:
    """From one sample to another."""
    spans = pairwise([*range(first, stop, BLOCK_SAMPLES), stop])
    return score_blocks(detector, audio.sample_rate, (audio.read(*span)[:, channel] for span in spans))[0]


def _read(plan: Plan, task: FileTask, signature: str) -> Examined:
    path, findings, ends = plan.folder / task.path, [], None
    detector = open_detector(plan.model) if plan.model else None
    with open_audio(path) as audio:
        fingerprint, description = Fingerprint(audio), describe(path, plan.notes)
        blocks = fingerprint.watch(audio.blocks())
        scored = (
            score_channels(detector, audio.sample_rate, blocks, range(audio.channels)) if detector else []
        )
        # Without a detector, nothing has drawn them through the fingerprint yet.
        for _ in blocks:
            pass
        recording, recovery = fingerprint.recording(description, task.path.as_posix()), audio.recovery
        check_recovery(audio, path, recording)
        if detector:
            for one in scored:
                report = make_report(recording, one.channel, detector, None, one.scores, one.effort)
                findings.append(
                    Findings(report, list(_picks(plan, detector, report, Heard(one.scores, audio))))
                )
            if description.clock and recording.duration_s >= detector.card.front_end.frame_s:
                frames, reports = len(scored[0].scores), [one.report for one in findings]
                reports_of_ends = reaching(["head", "tail"], reports, frames, detector.card)
                ends = wire.encode(Ends(reports=reports_of_ends, frames=frames))
    mark = content_mark(path)
    if file_signature(path) != signature:
        raise UnreadableError("it changed while it was being read; scan again once it is complete")
    return Examined(
        "recovered" if recovery else "ok", recovery, description, mark, signature, recording, findings, ends
    )


def _picks(plan: Plan, detector: Detector, report: Report, heard: Heard) -> Iterator[Pick]:
    """No more of each ranking than could win a place."""
    peaks = heard.peaks(detector.card, report)
    for column, ranking in heard.rankings(detector.card, report.id):
        count = ranking.slot.quota(plan.quotas)
        for frame, rank in zip(ranking.frames[:count].tolist(), ranking.ranks[:count].tolist(), strict=True):
            score = float(heard.scores[frame, column])
            yield Pick(ranking.slot, rank, heard.first_frame + frame, score, peaks.get((frame, column)))
