"""What a training is to make: the like of the study's detector or, for the first, what suits the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.catalogue import Setting, get_recipe
from listenpost_models.defaults import Band, choose_frame_and_band
from listenpost_models.learning.batch import LabelledClip, recipes_with
from listenpost_models.material import LabelledAudio
from listenpost_proto.card import Card, FrontEnd
from listenpost_proto.errors import ListenpostError

from ..fleet.releases import current_release
from ..results.recordings import as_record
from ..results.tables import ClipRow
from ..study import Study
from .detectors import all_detectors

# The length of the random audio that a batch gets from the archives.
BACKGROUND_FRAMES = 1000
# Frame and band are judged by this many of the clips with calls.
_CLIPS_LOOKED_AT = 500


@dataclass(frozen=True)
class Wishes:
    """What the lead has set. The rest follows the detector, or the labels."""

    targets: Sequence[str] = ()
    frame_s: float | None = None
    band: Band | None = None
    settings: dict[str, Setting] | None = None
    background_frames: int = BACKGROUND_FRAMES


@dataclass(frozen=True)
class Outline:
    targets: tuple[str, ...]
    front_end: FrontEnd
    recipe: str
    settings: dict[str, Setting]


def model_card(session: Session) -> Card | None:
    """Of the released detector, else of the newest."""
    release = current_release(session)
    row = release.detector if release else next(iter(all_detectors(session)), None)
    return row.card if row else None


def recipes_for(card: Card | None) -> list[str]:
    """Those that keep the card's front end, its own recipe first."""
    if card is None:
        return ["quick", "best"]
    return sorted(recipes_with(card.front_end), key=lambda name: name != card.training.recipe)


def outline_of(
    study: Study, session: Session, clips: Sequence[LabelledClip], recipe: str | None, wishes: Wishes
) -> Outline:
    card = model_card(session)
    recipe = recipe or recipes_for(card)[0]
    if recipe not in recipes_for(card):
        raise ListenpostError(f"This detector can be retrained with: {', '.join(recipes_for(card))}.")
    found = {label.target for clip in clips for label in clip.labels if label.verdict == "yes"}
    targets = tuple(wishes.targets or (card.target_names if card else sorted(found)))
    if (missing := [target for target in targets if target not in found]) or not targets:
        raise ListenpostError(
            f"No label says yes to {', '.join(missing) or 'anything'} yet, outside the test audio, so there "
            "is nothing to learn from. Find calls, answer more tasks, or upload labelled audio."
        )
    if card and not (wishes.frame_s or wishes.band):
        front_end = card.front_end
    else:
        frame_s, band = _span([card.front_end]) if card else _from_labels(study, session, clips, targets)
        front_end = get_recipe(recipe).make_front_end(wishes.frame_s or frame_s, wishes.band or band)
    kept = card.training.settings if card and recipe == card.training.recipe else {}
    return Outline(targets, front_end, recipe, kept if wishes.settings is None else wishes.settings)


def _from_labels(
    study: Study, session: Session, clips: Sequence[LabelledClip], targets: Sequence[str]
) -> tuple[float, Band]:
    """Frames that a search showed keep its frame and band. Else the labels' lengths and boxes decide."""
    calls = {
        clip.clip: (clip, labels)
        for clip in clips
        if (labels := tuple(x for x in clip.labels if x.verdict == "yes" and x.target in targets))
    }
    query = select(ClipRow).where(ClipRow.id.in_(sorted(calls)[:_CLIPS_LOOKED_AT]))
    rows = session.scalars(query).all()
    if shown := [FrontEnd.model_validate(row.front_end) for row in rows if row.front_end]:
        return _span(shown)
    material: list[LabelledAudio] = []
    recordings = {}
    for row in rows:
        clip, labels = calls[row.id]
        material.append(replace(clip.in_storage(study.storage), labels=labels))
        # A frame longer than what people reviewed at a time would find no negatives.
        seconds = max((span.end - span.start for span in clip.reviewed), default=row.end - row.start)
        recordings[material[-1].path] = as_record(row.recording).model_copy(update={"duration_s": seconds})
    return choose_frame_and_band(material, recordings)


def _span(front_ends: Sequence[FrontEnd]) -> tuple[float, Band]:
    """The shortest frame, as only a judged frame that holds a whole one can serve, and all the bands."""
    band = min(one.low_hz for one in front_ends), max(one.high_hz for one in front_ends)
    return min(one.frame_s for one in front_ends), band
