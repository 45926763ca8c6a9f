from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from listenpost_proto.card import Card

from ..database.base import Base, Created, Json, Key, Number


class BatchRow(Base):
    """The batch itself is a file in storage, and its id is the start of that file's hash."""

    __tablename__ = "batches"

    id: Mapped[Key]
    sha256: Mapped[str]
    clips: Mapped[int]
    created: Mapped[Created]


class DetectorRow(Base):
    __tablename__ = "detectors"

    number: Mapped[Number]
    id: Mapped[str] = mapped_column(unique=True)
    sha256: Mapped[str]
    size: Mapped[int]
    card_json: Mapped[str]
    # None for a detector that was uploaded.
    batch_id: Mapped[str | None] = mapped_column(ForeignKey(BatchRow.id))
    created: Mapped[Created]

    @property
    def card(self) -> Card:
        return Card.model_validate_json(self.card_json)


class VerifierRow(Base):
    """A detector's card names its verifier, which may be uploaded later or never."""

    __tablename__ = "verifiers"

    id: Mapped[Key]
    sha256: Mapped[str]
    card_json: Mapped[str]
    created: Mapped[Created]

    @property
    def card(self) -> Card:
        return Card.model_validate_json(self.card_json)


class ComparisonRow(Base):
    __tablename__ = "comparisons"

    id: Mapped[Number]
    candidate_id: Mapped[str] = mapped_column(ForeignKey(DetectorRow.id))
    current_id: Mapped[str] = mapped_column(ForeignKey(DetectorRow.id))
    by_target: Mapped[Json]
    created: Mapped[Created]

    current: Mapped[DetectorRow] = relationship(foreign_keys=current_id)
