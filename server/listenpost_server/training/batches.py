"""Batches: frozen, hashed lists of clips and labels, from which a detector can be trained again."""

import math
from collections.abc import Callable

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from listenpost_models.catalogue import get_recipe
from listenpost_models.learning.batch import Batch, LabelledClip
from listenpost_proto.base import ID_LENGTH
from listenpost_proto.card import FrontEnd

from ..archives.stretches import Stretch, cut_stretches, random_stretches, recordings_of
from ..archives.tables import Archive
from ..database.base import insert_new
from ..exchange.material import imported_clips
from ..results.tables import Group, RecordingRow
from ..study import Study
from .material import answered_clips, background_clips, count_labels, other_clips, uploaded_clips
from .outline import Outline, Wishes, model_card, outline_of
from .tables import BatchRow

_STRETCH_FRAMES = 4
_NO_WISHES = Wishes()


def check_batch(study: Study, recipe: str | None = None, wishes: Wishes = _NO_WISHES) -> Outline:
    """Raises what freezing would."""
    with study.read() as session:
        return outline_of(study, session, _labelled_clips(session, wishes), recipe, wishes)


def freeze_batch(study: Study, recipe: str | None = None, wishes: Wishes = _NO_WISHES) -> str:
    """Everything labelled on the training side, with or without a detector so far. Same input, same id."""
    with study.read() as session:
        labels, clips = count_labels(session)["train"], _labelled_clips(session, wishes)
        outline = outline_of(study, session, clips, recipe, wishes)
        takes_unlabelled = get_recipe(outline.recipe).takes_unlabelled
        unlabelled = background_clips(session, outline.front_end) if takes_unlabelled else []
        if outline.recipe == "best":
            unlabelled += other_clips(session, "train", clips + unlabelled)
        test_groups = tuple(session.scalars(select(Group.id).filter_by(side="test").order_by(Group.id)))
    batch = Batch(
        **vars(outline),
        unlabelled=tuple(unlabelled),
        clips=tuple(sorted(clips, key=lambda clip: clip.clip)),
        test_groups=test_groups,
    )
    digest = study.storage.put(batch.model_dump_json().encode())
    with study.write() as session:
        insert_new(session, BatchRow, id=digest[:ID_LENGTH], sha256=digest, clips=len(clips))
        session.execute(update(BatchRow).filter_by(sha256=digest).values(labels=labels))
    return digest[:ID_LENGTH]


def prepare_batch(study: Study, recipe: str | None, wishes: Wishes, progress: Callable[[float], None]) -> str:
    """Freeze one with ordinary audio in it, which picked frames never show. For jobs, as it reads files."""
    outline = check_batch(study, recipe, wishes)
    if get_recipe(outline.recipe).takes_unlabelled:
        with study.read() as session:
            stretches = _background(session, outline.front_end, wishes.background_frames)
        cut_stretches(study, stretches, "background", 0, front_end=outline.front_end, on_progress=progress)
    return freeze_batch(study, recipe, wishes)


def load_batch(study: Study, batch: str) -> Batch:
    return Batch.model_validate_json(read_batch(study, batch))


def read_batch(study: Study, batch: str) -> bytes:
    with study.read() as session:
        return study.storage.read(session.get_one(BatchRow, batch).sha256)


def _labelled_clips(session: Session, wishes: Wishes) -> list[LabelledClip]:
    card = model_card(session)
    targets = wishes.targets or (card.target_names if card else ())
    answered = answered_clips(session, "train", targets)
    return uploaded_clips(session, "train") + answered + imported_clips(session, "train")


def _background(session: Session, front_end: FrontEnd, frames: int) -> list[Stretch]:
    """The same while the archives are, so that each stretch is cut once."""
    sizes = func.sum(RecordingRow.duration_s), func.avg(RecordingRow.duration_s)
    archives = {
        archive: session.execute(recordings_of(archive).with_only_columns(*sizes).order_by(None)).one()
        for archive in session.scalars(select(Archive.id)).all()
    }
    total_s = sum(seconds or 0 for seconds, _ in archives.values())
    stretch_s, stretches = min(_STRETCH_FRAMES * front_end.frame_s, 600), []
    for archive, (seconds, file_s) in archives.items():
        if seconds:
            wanted_s = frames * front_end.frame_s * seconds / total_s
            count = math.ceil(wanted_s / max(front_end.frame_s, min(stretch_s, file_s)))
            stretches += random_stretches(session, archive, count, stretch_s, seed=archive)
    drawn = RecordingRow.id.in_({one.recording_id for one in stretches})
    allowed = set(session.scalars(select(RecordingRow.id).join(Group).where(drawn, Group.side == "train")))
    return [one for one in stretches if one.recording_id in allowed]
