"""The learning curve: the loop's detectors, all on the same audio that none of them trained on or chose."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from listenpost_models.comparison import compare_judged, judge
from listenpost_models.learning.stopping import Series

from ..jobs.queue import Work
from ..training.detectors import open_detector
from ..training.evidence import fair_evidence
from ..training.material import count_labels
from ..training.tables import BatchRow, DetectorRow
from .options import read_options
from .tables import CurvePoint

MOST_DETECTORS = 10


class Step(NamedTuple):
    detector: DetectorRow
    labels: int


class Curve(NamedTuple):
    """By target, oldest first. It is behind if it lacks the newest, and stale if test labels changed."""

    points: dict[str, list[tuple[Step, CurvePoint]]]
    is_behind: bool
    is_stale: bool

    @property
    def series(self) -> dict[str, Series]:
        return {
            target: Series(pairs[-1][1].calls, [point.average_precision for _, point in pairs])
            for target, pairs in self.points.items()
        }


def curve_steps(session: Session) -> list[Step]:
    """Oldest first, and at least half a round apart: a few labels gain little, which is no reason to stop."""
    apart = max(1, read_options(session).round_size // 2)
    query = select(DetectorRow, BatchRow.labels).join(BatchRow).order_by(DetectorRow.number.desc())
    steps: list[Step] = []
    for detector, labels in session.execute(query):
        if not steps or labels <= steps[-1].labels - apart:
            steps.append(Step(detector, labels))
    return steps[:MOST_DETECTORS][::-1]


def measure_curve(work: Work) -> str:
    study = work.study
    with study.read() as session:
        rows, test_labels = (
            [step.detector for step in curve_steps(session)][::-1],
            count_labels(session)["test"],
        )
        evidence = fair_evidence(study, session, rows) if rows else []
    # Newest first, so that its targets and frames count.
    judged = judge([open_detector(study, row) for row in rows], evidence) if rows else {}
    points = []
    for target, frames in judged.items():
        columns = [column for column, row in enumerate(rows) if target in row.card.target_names]
        # The oldest is compared with itself, which gives its score.
        for column, before in zip(columns, [*columns[1:], columns[-1]], strict=True):
            figures = compare_judged(frames, before, column)
            point = CurvePoint(detector_id=rows[column].id, target=target, test_labels=test_labels)
            point.calls, point.average_precision = figures.calls, figures.candidate
            if before != column:
                point.gain_low, point.gain_high = figures.low, figures.high
            points.append(point)
    with study.write() as session:
        session.execute(delete(CurvePoint))
        session.add_all(points)
    return f"Measured {len(rows)} detector(s) on the test audio."


def read_curve(session: Session, on_test: int) -> Curve:
    steps = curve_steps(session)
    stored = session.scalars(select(CurvePoint).order_by(CurvePoint.target)).all()
    points = defaultdict(list)
    for step in steps:
        for point in stored:
            if point.detector_id == step.detector.id:
                points[point.target].append((step, point))
    is_behind = bool(steps) and steps[-1].detector.id not in {point.detector_id for point in stored}
    is_stale = bool(stored) and stored[0].test_labels != on_test
    return Curve(dict(points), is_behind, is_stale)
