"""The job that makes a detector's report."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.documents.pages import as_json, report_page
from listenpost_models.evaluation import report as reporting
from listenpost_models.evaluation.records import Sample
from listenpost_models.evaluation.units import people_of
from listenpost_proto.errors import ListenpostError

from ..database.base import insert_new
from ..jobs.queue import Work
from ..people.tables import Person
from ..review.tables import Campaign
from ..training.detectors import get_detector, open_detector
from ..training.evidence import fair_evidence
from ..training.tables import DetectorRow
from .people import has_simulated
from .sample import as_pieces, find_trainers
from .tables import Document

_REFERENCE = (
    "the consensus of those who labelled each frame: a lead's settlement, else the expert, else the panel"
)


def make_report(work: Work, detector: str, trainers: Sequence[int] = ()) -> str:
    """`trainers` are people who labelled its training audio, besides those that the study knows of."""
    study = work.study
    with study.read() as session:
        row = get_detector(session, detector)
        evidence = fair_evidence(study, session, [row], any_side=True)
        if not evidence:
            raise ListenpostError(
                f"There is no audio to test detector {row.number} on. Draw an audit and have it answered, or "
                "upload fully labelled audio for testing on the Detectors page."
            )
        pieces = as_pieces(session, evidence, row.card.target_names)
        people = people_of(pieces)
        known = find_trainers(session, row) | {session.get_one(Person, one).name for one in trainers}
        experts = session.scalars(select(Person.name).join(Campaign, Campaign.reference_id == Person.id))
        experts_here = set(experts) & set(people)
        sample = Sample(
            pieces,
            _REFERENCE,
            experts_here.pop() if len(experts_here) == 1 else None,
            known if known or row.batch_id else None,
            has_simulated(session, people),
        )
        rounds = _rounds_up_to(session, row)
    causes: list[str] = []
    report, aliases = reporting.make_report(
        {f"Detector {one.number}": open_detector(study, one) for one in rounds},
        sample,
        unreadable=lambda path, cause: causes.append(cause),
        progress=work.progress,
    )
    summary = [
        f"As good as our people at {x.target}? {x.answer.verdict.capitalize()}. {x.answer.why}"
        for x in report.targets
    ]
    keep(work, report.name, summary, aliases, report_page(report), as_json(report))
    left_out = f" Left out {len(causes)} clip(s), the first because {causes[0]}." if causes else ""
    return f"Made the report on detector {row.number}.{left_out}"


def keep(
    work: Work, title: str, summary: list[str], aliases: dict[str, str], html: str, figures: str
) -> None:
    """A job that runs again adds nothing."""
    content = {"title": title, "summary": summary, "aliases": aliases, "html": html, "figures": figures}
    with work.study.write() as session:
        insert_new(session, Document, kind=work.job.kind, job_id=work.job.id, **content)


def _rounds_up_to(session: Session, row: DetectorRow) -> list[DetectorRow]:
    """Those before it that share a target with it. Of too many, the first and the latest."""
    older = session.scalars(select(DetectorRow).where(DetectorRow.number <= row.number).order_by("number"))
    targets = set(row.card.target_names)
    first, *rest = (one for one in older if targets & set(one.card.target_names))
    return [first, *rest[1 - reporting.MOST_DETECTORS :]]
