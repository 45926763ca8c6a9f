"""Framing across the join of two recordings that follow each other without a gap.

Each recording's first and last seconds are kept, because its neighbour may come before or after it, and
long after its own card has gone. The frames across a join are a further report of the earlier one's run.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from listenpost_proto import spans, wire
from listenpost_proto.base import Record, derive_id, sha256
from listenpost_proto.records import Recording, Report

from ..pipeline.clips import Source
from ..pipeline.detections import frame_span
from ..pipeline.frontend import Samples
from ..pipeline.scorer import score_blocks
from ..pipeline.speech import MARGIN_S
from ..recorders.describe import Description
from .cutting import Heard
from .pools import Pool
from .reporting import Findings, Reporter, Run, continuing, frames_starting_within
from .state import State
from .tape import Tape
from .updates import Running

Side = Literal["head", "tail"]

_GAPLESS_S = 0.05
_KEPT_BYTES = 64 * 10**6
_DAY_FOLDER = re.compile(r"(19|20)\d\d-?\d\d-?\d\d.*")


class Edge(Record):
    """One end of a recording: its audio, and for each channel a report with the detections that reach it."""

    reports: tuple[Report, ...]
    pool: Pool
    # The frames that fit inside the recording.
    frames: int
    first_sample: int
    dtype: str
    audio: bytes = Field(repr=False)

    @property
    def recording(self) -> Recording:
        return self.reports[0].recording

    @property
    def samples(self) -> Samples:
        return np.frombuffer(self.audio, self.dtype).reshape(-1, self.recording.channels)


@dataclass
class Joined:
    """What a new recording adds at its two ends."""

    findings: list[Findings] = field(default_factory=list)
    # Rows for the table of edges, and the rows there that have found their partner.
    edges: list[tuple[str, Side, float, str | None, bytes]] = field(default_factory=list)
    partners: dict[int, str] = field(default_factory=dict)


class Joins:
    def __init__(
        self, state: State, reporter: Reporter, running_with: Callable[[str], Running | None]
    ) -> None:
        self._state = state
        self._reporter = reporter
        self._running_with = running_with

    def prepare(
        self, findings: Sequence[Findings], frames: int, audio: Source, path: Path, description: Description
    ) -> Joined:
        """`findings` are those of a whole recording, one for each channel."""
        recording, joined = findings[0].run.recording, Joined()
        frame_s = findings[0].run.running.detector.card.front_end.frame_s
        if description.clock is None or recording.duration_s < frame_s:
            return joined
        stream, start = _place(recording, path, description.clock)
        ends: tuple[tuple[Side, Side, float], ...] = (
            ("head", "tail", start),
            ("tail", "head", start + recording.duration_s),
        )
        for side, other_side, time in ends:
            edge = _edge(side, findings, frames, audio)
            mark, partner = sha256(edge.audio[:4096]), None
            # An edge has one partner; but a whole copy takes the place of one that was cut off.
            for position, taken, body in self._state.execute(
                """SELECT position, partner, body FROM edges WHERE stream = ? AND side = ?
                AND time BETWEEN ? AND ? AND coalesce(partner, ?) = ? ORDER BY position DESC LIMIT 1""",
                *(stream, other_side, time - _GAPLESS_S, time + _GAPLESS_S, mark, mark),
            ):
                other = wire.decode(Edge, body)
                tail, head = (other, edge) if side == "head" else (edge, other)
                joined.findings += self._join(tail, head, is_repeat=taken is not None)
                joined.partners[position], partner = mark, sha256(other.audio[:4096])
            if side == "tail" or partner is None:
                joined.edges.append((stream, side, time, partner, wire.encode(edge)))
        return joined

    def store(self, joined: Joined, with_clips: bool) -> None:
        for findings in joined.findings:
            self._reporter.store(findings, with_clips)
        for position, partner in joined.partners.items():
            self._state.execute("UPDATE edges SET partner = ? WHERE position = ?", partner, position)
        for *place, body in joined.edges:
            sql = "INSERT INTO edges (stream, side, time, partner, size, body) VALUES (?, ?, ?, ?, ?, ?)"
            self._state.execute(sql, *place, len(body), body)
        if joined.edges:
            self._state.shed("edges", _SHED_ORDER, self._state.total_size("edges") - _KEPT_BYTES)

    def shed(self, size: int) -> int:
        return self._state.shed("edges", "position", size, f"NOT {_IS_LATEST}")

    def _join(self, tail: Edge, head: Edge, is_repeat: bool) -> list[Findings]:
        running = self._running_with(tail.reports[0].detector)
        if running is None or tail.dtype != head.dtype:
            return []
        card, recording = running.detector.card, tail.recording
        rate, hop = recording.sample_rate, card.front_end.hop_s
        tape = Tape(rate, tail.first_sample)
        tape.add(tail.samples)
        tape.add(head.samples)
        # From the last frame inside the recording, whose score tells whether a detection carries on.
        begins = frame_span(tail.frames - 1, card)[0]
        samples = tape.read(round(begins * rate), tape.stop)
        count = frames_starting_within(recording.duration_s, card) - tail.frames
        unheard = (begins + 2 * hop, recording.duration_s)
        later = {report.channel: report for report in head.reports}
        findings = []
        for earlier in (report for report in tail.reports if report.channel in later):
            scores, heard = score_blocks(running.detector, rate, [samples[:, earlier.channel]])
            if not len(across := scores[1 : count + 1]):
                continue
            silences = spans.subtract([unheard], [(begins + start, begins + end) for start, end in heard])
            effort = [
                (round(a, 6), round(b, 6)) for a, b in spans.subtract([unheard], silences) if b - a > 1e-4
            ]
            run = Run(recording, earlier.channel, running, tail.pool)
            report = self._reporter.report(run, across, effort, tail.frames, earlier.detections)
            following = later[earlier.channel]
            report = continuing(
                report, (*report.restated, *report.detections), following, following.detections
            )
            if is_repeat:
                findings.append(Findings(run, report))
                continue
            # What the server was told counts, should rounding have tipped the verdict of that frame.
            carried = {found.target for found in earlier.detections}
            before = np.array(
                [
                    1.0 if target.name in carried else min(score, math.nextafter(target.yes_from, -1))
                    for target, score in zip(card.targets, scores[0], strict=True)
                ]
            )
            after = scores[count + 1] if len(scores) > count + 1 else None
            findings.append(
                self._reporter.add_clips(run, report, Heard(across, tape, tail.frames, before, after))
            )
        return findings


# The newest end of each recorder is where its next card will carry on, so it goes last.
_IS_LATEST = """(side = 'tail' AND time = (
    SELECT max(time) FROM edges AS other WHERE other.stream = edges.stream AND other.side = 'tail'))"""
_SHED_ORDER = f"{_IS_LATEST}, position"


def _place(recording: Recording, path: Path, clock: datetime) -> tuple[str, float]:
    """Whose audio it is, and when it starts on that recorder's clock, whose zone need not be known."""
    folder = path.parent.parent if _DAY_FOLDER.fullmatch(path.parent.name) else path.parent
    recorder = recording.recorder or ascii(str(folder))
    return derive_id(recorder, recording.sample_rate, recording.channels), clock.replace(
        tzinfo=UTC
    ).timestamp()


def _edge(side: Side, findings: Sequence[Findings], frames: int, audio: Source) -> Edge:
    run = findings[0].run
    card, duration_s = run.running.detector.card, run.recording.duration_s
    hop = card.front_end.hop_s
    last_start, last_end = frame_span(frames - 1, card)
    start, end = (0, 3 * hop + MARGIN_S) if side == "head" else (max(0, last_start - MARGIN_S), duration_s)
    first = max(0, math.floor(start * audio.sample_rate) - 1)
    samples = audio.read(first, math.ceil(end * audio.sample_rate))
    reports = []
    for report in (of_channel.report for of_channel in findings):
        reaching = tuple(
            found
            for found in report.detections
            if (found.start < 1.5 * hop if side == "head" else found.end > last_end - hop / 2)
        )
        reports.append(report.model_copy(update={"effort": (), "histograms": {}, "detections": reaching}))
    return Edge(
        reports=tuple(reports),
        pool=run.pool,
        frames=frames,
        first_sample=first,
        dtype=samples.dtype.str,
        audio=samples.tobytes(),
    )
