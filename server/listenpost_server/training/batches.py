"""Batches: frozen, hashed lists of clips and labels, from which a detector can be trained again."""

from sqlalchemy import select

from listenpost_models.catalogue import RECIPES, Setting
from listenpost_proto.base import ID_LENGTH, Id, Name, Record
from listenpost_proto.card import Card, FrontEnd
from listenpost_proto.errors import ListenpostError

from ..database.base import insert_new
from ..exchange.material import imported_clips
from ..fleet.releases import current_release
from ..results.tables import Group
from ..study import Study
from .material import LabelledClip, answered_clips, other_clips, uploaded_clips
from .tables import BatchRow


class Batch(Record):
    version: int = 1
    targets: tuple[Name, ...]
    front_end: FrontEnd
    recipe: Name
    settings: dict[Name, Setting]
    clips: tuple[LabelledClip, ...]
    unlabelled: tuple[LabelledClip, ...]
    # The other side of the split. None of its audio is among the clips.
    test_groups: tuple[Id, ...]


def recipes_for(card: Card) -> list[str]:
    """Those that keep the card's front end, its own recipe first."""
    if card.front_end.version != "mel-1":
        return [name for name in RECIPES if card.front_end.version.startswith(name)]
    return ["best", "quick"] if card.training.recipe == "best" else ["quick", "best"]


def freeze_batch(study: Study, recipe: str | None = None) -> str:
    """Everything labelled on the training side, for the current detector's targets. Same input, same id."""
    with study.read() as session:
        release = current_release(session)
        if release is None:
            raise ListenpostError("Release a detector first: retraining keeps its targets, frame and band.")
        card = release.detector.card
        recipe = recipe or recipes_for(card)[0]
        if recipe not in recipes_for(card):
            raise ListenpostError(f"This detector can be retrained with: {', '.join(recipes_for(card))}.")
        clips = uploaded_clips(session, "train") + answered_clips(session, "train", card.target_names)
        clips += imported_clips(session, "train")
        unlabelled = other_clips(session, "train", clips) if recipe == "best" else []
        test_groups = tuple(session.scalars(select(Group.id).filter_by(side="test").order_by(Group.id)))
    found = {label.target for clip in clips for label in clip.labels if label.verdict == "yes"}
    if missing := [target for target in card.target_names if target not in found]:
        raise ListenpostError(
            f"No label says yes to {', '.join(missing)} yet, so there is nothing to learn it from. "
            "Answer more tasks, or upload labelled audio."
        )
    batch = Batch(
        targets=tuple(card.target_names),
        front_end=card.front_end,
        recipe=recipe,
        settings=card.training.settings if recipe == card.training.recipe else {},
        unlabelled=tuple(unlabelled),
        clips=tuple(sorted(clips, key=lambda clip: clip.clip)),
        test_groups=test_groups,
    )
    digest = study.storage.put(batch.model_dump_json().encode())
    with study.write() as session:
        insert_new(session, BatchRow, id=digest[:ID_LENGTH], sha256=digest, clips=len(clips))
    return digest[:ID_LENGTH]


def load_batch(study: Study, batch: str) -> Batch:
    with study.read() as session:
        return Batch.model_validate_json(study.storage.read(session.get_one(BatchRow, batch).sha256))
