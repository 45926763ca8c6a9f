"""Framing across the join of two recordings that follow each other without a gap.

Each recording's first and last seconds are kept, because its neighbour may come before or after it, and
long after its own card has gone. The frames across a join are a further report of the earlier one's run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from listenpost_proto import wire
from listenpost_proto.base import sha256

from ..pipeline.clips import Source
from ..recorders.describe import Description
from .edges import GAPLESS_S, Edge, Side, edge_of, frames_across, stream_place
from .pools import Pool
from .reporting import Findings, Reporter, Run
from .state import State
from .updates import Running

_KEPT_BYTES = 64 * 10**6


class _KeptEdge(Edge):
    pool: Pool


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
        card, reports = findings[0].run.running.detector.card, [one.report for one in findings]
        if description.clock is None or recording.duration_s < card.front_end.frame_s:
            return joined
        stream, start = stream_place(recording, path, description.clock)
        ends: tuple[tuple[Side, Side, float], ...] = (
            ("head", "tail", start),
            ("tail", "head", start + recording.duration_s),
        )
        for side, other_side, time in ends:
            edge = _KeptEdge(**dict(edge_of(side, reports, frames, card, audio)), pool=findings[0].run.pool)
            mark, partner = sha256(edge.audio[:4096]), None
            # An edge has one partner; but a whole copy takes the place of one that was cut off.
            for position, taken, body in self._state.execute(
                """SELECT position, partner, body FROM edges WHERE stream = ? AND side = ?
                AND time BETWEEN ? AND ? AND coalesce(partner, ?) = ? ORDER BY position DESC LIMIT 1""",
                *(stream, other_side, time - GAPLESS_S, time + GAPLESS_S, mark, mark),
            ):
                other = wire.decode(_KeptEdge, body)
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

    def _join(self, tail: _KeptEdge, head: Edge, is_repeat: bool) -> list[Findings]:
        if (running := self._running_with(tail.reports[0].detector)) is None:
            return []
        findings = []
        for report, heard in frames_across(
            running.detector, tail, head, self._reporter.audit_pool(tail.pool)
        ):
            run = Run(tail.recording, report.channel, running, tail.pool)
            findings.append(
                Findings(run, report) if is_repeat else self._reporter.add_clips(run, report, heard)
            )
        return findings


# The newest end of each recorder is where its next card will carry on, so it goes last.
_IS_LATEST = """(side = 'tail' AND time = (
    SELECT max(time) FROM edges AS other WHERE other.stream = edges.stream AND other.side = 'tail'))"""
_SHED_ORDER = f"{_IS_LATEST}, position"
