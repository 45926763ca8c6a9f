from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from listenpost_proto.card import Card

from ..database.base import Base, Created, Json, Key, Number
from ..people.tables import Person


class BatchRow(Base):
    """The batch itself is a file in storage, and its id is the start of that file's hash."""

    __tablename__ = "batches"

    id: Mapped[Key]
    sha256: Mapped[str]
    clips: Mapped[int]
    # The labels that people had given on the training side when it was last frozen.
    labels: Mapped[int] = mapped_column(default=0)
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
    # How many clips of each source of evidence it rests on.
    evidence: Mapped[Json] = mapped_column(default=dict)
    created: Mapped[Created]

    current: Mapped[DetectorRow] = relationship(foreign_keys=current_id)
    candidate: Mapped[DetectorRow] = relationship(foreign_keys=candidate_id)


class Overrule(Base):
    """A lead released a candidate that had not passed the gate. Only ever added."""

    __tablename__ = "overrules"

    id: Mapped[Number]
    candidate_id: Mapped[str] = mapped_column(ForeignKey(DetectorRow.id))
    current_id: Mapped[str] = mapped_column(ForeignKey(DetectorRow.id))
    # None if the two had not been compared.
    comparison_id: Mapped[int | None] = mapped_column(ForeignKey(ComparisonRow.id))
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    reason: Mapped[str]
    created: Mapped[Created]

    candidate: Mapped[DetectorRow] = relationship(foreign_keys=candidate_id)
    current: Mapped[DetectorRow] = relationship(foreign_keys=current_id)
    comparison: Mapped[ComparisonRow | None] = relationship()
    person: Mapped[Person] = relationship()
