"""Stored labels and reviewed spans as the rows of a label file. Their `file` is the recording's id."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, select
from sqlalchemy.orm import Session

from listenpost_proto.label_files import Entry

from ..agreement.consensus import Consensus
from ..agreement.tables import is_excluded
from ..people.tables import Person
from ..review.labels import STANDS
from ..review.tables import Campaign, LabelRow, ReviewedSpanRow
from .tables import Import, ImportedDetection, ImportedLabel

EXTRAS = ("purpose", "other_species", "source")
Table = type[LabelRow] | type[ReviewedSpanRow]

_ON_DETECTION = and_(
    *(
        getattr(ImportedDetection, name) == getattr(LabelRow, name)
        for name in ("recording_id", "channel", "target", "start", "end", "campaign_id")
    )
)
# A box that its author took away says nothing of the audio.
_WITHDRAWN = and_(LabelRow.verdict == "no", LabelRow.supersedes_id.is_not(None), LabelRow.low_hz.is_not(None))


def in_campaign(table: Table, campaign_id: str | None) -> list[ColumnElement[bool]]:
    """No id means those in no campaign, and an empty one means all."""
    return [] if campaign_id == "" else [table.campaign_id == campaign_id]


def stored_entries(
    session: Session, recordings: Collection[str], campaign_id: str | None
) -> dict[str, list[Entry]]:
    """Everyone's that stand, by recording, except those of annotators who are excluded."""

    def query(table: Table, *more: Any) -> Select[*tuple[Any, ...]]:
        columns = table.recording_id, table.start, table.end, table.target, table.channel, table.origin
        who = Person.name, Campaign.name.label("campaign"), Campaign.reference_id, table.campaign_id
        return (
            select(*columns, table.created, table.purpose, table.author_id, *who, *more)
            .select_from(table)
            .join(Person, Person.id == table.author_id)
            .outerjoin(Campaign, Campaign.id == table.campaign_id)
            .where(table.recording_id.in_(recordings), *in_campaign(table, campaign_id))
            .where(~is_excluded(table.campaign_id, table.author_id))
            .order_by(table.start, table.id)
        )

    said = LabelRow.verdict, LabelRow.low_hz, LabelRow.high_hz, LabelRow.note, LabelRow.other_species
    imported = ImportedLabel.share, ImportedLabel.source, Import.name.label("file"), ImportedDetection.score
    labels = (
        query(LabelRow, *said, *imported)
        .outerjoin(ImportedLabel, ImportedLabel.label_id == LabelRow.id)
        .outerjoin(Import, Import.id == ImportedLabel.import_id)
        .outerjoin(ImportedDetection, _ON_DETECTION)
        .where(STANDS, ~_WITHDRAWN)
    )
    found = defaultdict(list)
    for row in session.connection().execute(labels):
        extras = {"other_species": row.other_species, "source": row.source and f"{row.file} ({row.source})"}
        known = {
            name: getattr(row, name) for name in ("verdict", "low_hz", "high_hz", "note", "share", "score")
        }
        found[row.recording_id].append(_entry(row, extras, **known))
    for row in session.connection().execute(query(ReviewedSpanRow)):
        found[row.recording_id].append(_entry(row, {}, kind="reviewed"))
    return found


def _entry(row: Any, extras: dict[str, str | None], **known: Any) -> Entry:
    purpose = "expert" if row.author_id == row.reference_id and row.purpose != "ruling" else row.purpose
    return Entry(
        row.recording_id,
        row.start,
        row.end,
        target=row.target,
        channel=row.channel,
        annotator=row.name,
        campaign=row.campaign or row.campaign_id or "",
        origin=row.origin,
        labelled_at=row.created,
        exhaustive=False,
        extras=tuple(
            (x, cell) for x, cell in ({"purpose": row.campaign_id and purpose} | extras).items() if cell
        ),
        **known,
    )


def consensus_entries(one: Consensus, campaign: str, score: float | None) -> list[Entry]:
    extras = {
        "purpose": {"lead": "ruling"}.get(one.decided_by, one.decided_by),
        "other_species": one.other_species,
    }
    span = Entry(
        one.recording_id,
        one.start,
        one.end,
        target=one.target,
        channel=one.channel,
        campaign=campaign,
        origin="simulated" if one.is_simulated else "consensus",
        exhaustive=False,
        extras=tuple((name, cell) for name, cell in extras.items() if cell),
    )
    return [
        *(span._replace(**dict(label), score=score) for label in one.labels),
        span._replace(kind="reviewed"),
    ]
