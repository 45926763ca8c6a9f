"""Comparing a candidate with the current detector, on audio that neither trained on nor chose."""

from collections import Counter

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.comparison import Comparison, compare_targets, judge
from listenpost_proto.errors import ListenpostError

from ..fleet.releases import current_release, publish
from ..fleet.tables import Release
from ..jobs.queue import Work
from ..people.tables import LEADS, Person
from ..study import Study
from .detectors import get_detector, open_detector
from .evidence import fair_evidence
from .screening import screen
from .tables import ComparisonRow, DetectorRow, Overrule


def compare_job(work: Work, detector: str) -> str:
    with work.study.read() as session:
        candidate = get_detector(session, detector)
    return compare_with_current(work.study, candidate) or "It is the current detector."


def compare_with_current(study: Study, candidate: DetectorRow) -> str:
    """Stores the comparison and sums it up; nothing if there is no other released detector."""
    with study.read() as session:
        release = current_release(session)
        if release is None or release.detector_id == candidate.id:
            return ""
        current = release.detector
        evidence = fair_evidence(study, session, [current, candidate])
    pair = open_detector(study, current), open_detector(study, candidate)
    judged, sources = judge(pair, evidence), Counter(one.source for one in evidence)
    by_target = compare_targets(pair[1], judged)
    if "audit" in sources:
        by_target |= screen(study, (current, candidate), judged, by_target)
    with study.write() as session:
        figures = {target: comparison.model_dump() for target, comparison in by_target.items()}
        names = {"candidate_id": candidate.id, "current_id": current.id}
        session.add(ComparisonRow(**names, by_target=figures, evidence=dict(sources)))
    verdicts = "; ".join(f"{target}: {comparison.verdict}" for target, comparison in by_target.items())
    return f"Against detector {current.number}, {verdicts}."


def latest_comparison(
    session: Session, candidate: DetectorRow, current: Release | None
) -> ComparisonRow | None:
    """Against the current detector or, for that one itself, what it was released on."""
    if current is None:
        return None
    if current.detector_id == candidate.id:
        released_on = select(ComparisonRow).filter_by(candidate_id=candidate.id).join(Release)
        return session.scalar(released_on.order_by(Release.sequence.desc()).limit(1))
    query = select(ComparisonRow).filter_by(candidate_id=candidate.id, current_id=current.detector_id)
    return session.scalar(query.order_by(ComparisonRow.id.desc()).limit(1))


def figures_of(row: ComparisonRow | None) -> dict[str, Comparison]:
    return {target: Comparison(**figures) for target, figures in row.by_target.items()} if row else {}


def passes(row: ComparisonRow | None) -> bool:
    """Better for some target, and known to be no worse for every other."""
    found = figures_of(row).values()
    return any(one.verdict == "better" for one in found) and all(one.is_no_worse for one in found)


def clear(
    session: Session,
    candidate: DetectorRow,
    current: Release | None,
    person: Person,
    overrule: bool = False,
    reason: str = "",
) -> ComparisonRow | None:
    """Call before any release of another detector. One that has not passed needs the lead's word."""
    comparison = latest_comparison(session, candidate, current)
    if current is None or current.detector_id == candidate.id or passes(comparison):
        return comparison
    if not overrule:
        raise ListenpostError(
            f"Detector {candidate.number} has not been shown to be better than the current one. "
            "To release it all the same, tick the box beside the button."
        )
    if person.role not in LEADS:
        raise ListenpostError("Only a lead can overrule the gate.")
    names = {"candidate_id": candidate.id, "current_id": current.detector_id, "person_id": person.id}
    session.add(Overrule(**names, comparison=comparison, reason=" ".join(reason.replace("\0", "").split())))
    return comparison


def release_detector(
    study: Study, detector: str, person: Person, *, overrule: bool = False, reason: str = ""
) -> Release:
    with study.write() as session:
        candidate = get_detector(session, detector)
        current = current_release(session)
        if current and current.detector_id == candidate.id:
            return current
        comparison = clear(session, candidate, current, person, overrule, reason)
        return publish(study, session, candidate, person, comparison=comparison)
