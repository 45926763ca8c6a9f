"""Keeping detectors and their verifiers."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.search.sampling import is_sampler
from listenpost_proto.errors import ListenpostError

from ..database.base import insert_new
from ..study import Study
from .tables import BatchRow, DetectorRow, VerifierRow


def add_detector(study: Study, model: bytes, name: str) -> DetectorRow:
    """The detector is tried first, so one that is stored can run. Its card says which batch it is from."""
    detector = Detector(model, name)
    if detector.card.is_verifier:
        raise ListenpostError(
            f"{name} is a verifier. Its detector is the file without .verifier in its name."
        )
    digest = study.storage.put(model)
    with study.write() as session:
        if known := session.scalar(select(DetectorRow).filter_by(id=detector.id)):
            return known
        card = detector.card.model_dump_json()
        batch = session.scalar(select(BatchRow.id).filter_by(id=detector.card.training.batch))
        row = DetectorRow(id=detector.id, sha256=digest, size=len(model), card_json=card, batch_id=batch)
        session.add(row)
    return row


def add_verifier(study: Study, model: bytes, name: str) -> None:
    verifier = Detector(model, name)
    if not verifier.card.is_verifier:
        raise ListenpostError(f"{name} is a detector. A verifier's name ends in .verifier.onnx.")
    fields = {"sha256": study.storage.put(model), "card_json": verifier.card.model_dump_json()}
    with study.write() as session:
        insert_new(session, VerifierRow, id=verifier.id, **fields)


def get_detector(session: Session, detector: str) -> DetectorRow:
    return session.scalars(select(DetectorRow).filter_by(id=detector)).one()


def all_detectors(session: Session) -> list[DetectorRow]:
    """Newest first. A sampler finds nothing, so it is none."""
    rows = session.scalars(select(DetectorRow).order_by(DetectorRow.number.desc()))
    return [row for row in rows if not is_sampler(row.card)]


def open_detector(study: Study, row: DetectorRow) -> Detector:
    return Detector(study.storage.read(row.sha256), f"Detector {row.number}")
