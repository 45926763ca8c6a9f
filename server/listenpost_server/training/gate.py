"""Comparing a candidate with the current detector, on audio that neither trained on nor chose."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.comparison import Comparison, Evidence, compare_detectors
from listenpost_proto.errors import ListenpostError

from ..exchange.material import imported_clips
from ..fleet.releases import current_release, publish
from ..fleet.tables import Release
from ..jobs.queue import Work
from ..people.tables import Person
from ..study import Study
from .audits import held_out_audits
from .detectors import get_detector, open_detector
from .material import uploaded_clips
from .tables import ComparisonRow, DetectorRow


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
        evidence = _gather_evidence(study, session, current, candidate)
    by_target = compare_detectors(open_detector(study, current), open_detector(study, candidate), evidence)
    with study.write() as session:
        figures = {target: comparison.model_dump() for target, comparison in by_target.items()}
        session.add(ComparisonRow(candidate_id=candidate.id, current_id=current.id, by_target=figures))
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
    verdicts = {comparison.verdict for comparison in figures_of(row).values()}
    return "better" in verdicts and verdicts <= {"better", "no clear difference"}


def release_detector(study: Study, detector: str, person: Person, *, overrule: bool = False) -> Release:
    """One that has not passed goes out only on the lead's word, which the release records."""
    with study.write() as session:
        candidate = get_detector(session, detector)
        current = current_release(session)
        if current and current.detector_id == candidate.id:
            return current
        comparison = latest_comparison(session, candidate, current)
        if current and not passes(comparison) and not overrule:
            raise ListenpostError(
                f"Detector {candidate.number} has not been shown to be better than the current one. "
                "To release it all the same, tick the box beside the button."
            )
        return publish(study, session, candidate, person, comparison=comparison)


def _gather_evidence(study: Study, session: Session, *detectors: DetectorRow) -> list[Evidence]:
    """Fully reviewed recordings, and the audit samples of other days."""
    trainings = [detector.card.training for detector in detectors]
    trained_on = {name for training in trainings for name in (*training.recordings, *training.groups)}
    reviewed = uploaded_clips(session, "test") + imported_clips(session, "test")
    uploads = [clip for clip in reviewed if not {clip.recording, clip.group} & trained_on]
    evidence = [Evidence(clip.in_storage(study.storage)) for clip in uploads]
    unusable = trained_on | {clip.recording for clip in uploads}
    for target in detectors[0].card.target_names:
        for sample in held_out_audits(session, target):
            if not sample.drawn_from & unusable:
                evidence += [
                    Evidence(clip.in_storage(study.storage), weight) for clip, weight in sample.weighted
                ]
    return evidence
