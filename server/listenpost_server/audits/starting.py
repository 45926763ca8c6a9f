"""Asking for an audit."""

import secrets
from typing import Annotated

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_edge.search.sampling import is_sampler
from listenpost_models.audit.designs import Design
from listenpost_proto.base import Id, Name
from listenpost_proto.errors import ListenpostError

from ..archives.tables import Archive
from ..campaigns.forms import Form, Number, PanelSize
from ..fleet.releases import current_release
from ..fleet.tables import Release
from ..jobs.queue import IS_ACTIVE, enqueue
from ..people.tables import Person
from ..study import Study
from ..training.detectors import get_detector
from ..training.tables import DetectorRow
from .scope import Scope
from .tables import Audit

FEWEST_LABELS, MOST_LABELS = 50, 50_000
_FEWEST_VAN_OSTA = 200


class Plan(Form):
    # None for the devices' audit clips, whose strata are fixed, so that `design` does not apply.
    archive: Number | None = None
    # The archive's own, else the released one.
    detector: Id | None = None
    # The detector's first.
    target: Name | None = None
    design: Design = "ours"
    labels: Annotated[int, Field(ge=FEWEST_LABELS, le=MOST_LABELS)] = 2000
    scope: Scope = "unseen"
    panel_size: PanelSize = 1
    # The one from which the detector says yes.
    threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    # To repeat an earlier draw.
    seed: Annotated[int, Field(ge=0, lt=2**31)] | None = None


def start_audit(study: Study, person: Person, plan: Plan) -> int:
    """Queues the draw. Asking again while that is under way, as a double click does, gives the same audit."""
    if plan.archive and plan.design == "van-osta" and plan.labels < _FEWEST_VAN_OSTA:
        raise ListenpostError(
            f"Van Osta's design needs at least {_FEWEST_VAN_OSTA} labels, two for each bin."
        )
    with study.write() as session:
        archive = session.get_one(Archive, plan.archive) if plan.archive else None
        detector = _detector(session, plan, archive)
        card = detector.card
        name = plan.target or card.target_names[0]
        if name not in card.target_names:
            raise ListenpostError(
                f'Detector {detector.number} has no target "{name}", only: {", ".join(card.target_names)}.'
            )
        fields = plan.model_dump(include={"labels", "scope", "panel_size"}) | {
            "detector_id": detector.id,
            "target": name,
            "archive_id": plan.archive,
            "design": plan.design if archive else "devices",
            "threshold": plan.threshold or _threshold(session, detector, name, on_devices=not archive),
        }
        if underway := session.scalar(select(Audit.id).filter_by(**fields).join(Audit.job).where(IS_ACTIVE)):
            return underway
        seed = secrets.randbits(31) if plan.seed is None else plan.seed
        audit = Audit(**fields, seed=seed, hop_s=card.front_end.hop_s)
        session.add(audit)
        session.flush()
        audit.job_id = enqueue(session, "audit", person, audit=audit.id).id
        return audit.id


def _detector(session: Session, plan: Plan, archive: Archive | None) -> DetectorRow:
    release = current_release(session)
    usual = (archive.detector if archive else None) or (release.detector if release else None)
    detector = get_detector(session, plan.detector) if plan.detector else usual
    if detector is None or is_sampler(detector.card):
        raise ListenpostError("Choose the detector to audit: none has been released or has scanned this.")
    return detector


def _threshold(session: Session, detector: DetectorRow, target: str, *, on_devices: bool) -> float:
    """A release may give devices another than the card's."""
    latest = select(Release.settings).filter_by(detector_id=detector.id).order_by(Release.sequence.desc())
    settings = (session.scalar(latest.limit(1)) if on_devices else None) or {}
    if own := settings.get("thresholds", {}).get(target):
        return float(own[1])
    return detector.card.targets[detector.card.target_names.index(target)].yes_from
