"""What an exploration knows: its sounds, and the answers on those that were shown."""

from functools import lru_cache

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.search.picking import Atlas
from listenpost_models.search.sounds import SOUND, Answers, Sounds

from ..review.labels import STANDS
from ..review.tables import LabelRow, Task
from ..study import Study
from .tables import Exploration, ShownSound


def sounds_of(session: Session, exploration_id: int) -> Sounds:
    return np.frombuffer(
        session.scalars(select(Exploration.sounds).filter_by(id=exploration_id)).one(), SOUND
    )


def atlas_of(study: Study, row: Exploration) -> Atlas | None:
    return _atlas(study, row.id, row.version, row.view.frame_s)


@lru_cache(maxsize=2)
def _atlas(study: Study, exploration_id: int, version: str, frame_s: float) -> Atlas | None:
    with study.read() as session:
        sounds = sounds_of(session, exploration_id)
    return Atlas(sounds, frame_s) if len(sounds) else None


def answers_of(session: Session, row: Exploration) -> Answers:
    """Read from the labels, so that a change of mind or a ruling counts wherever it was made."""
    shown = select(ShownSound.sound).filter_by(exploration_id=row.id)
    labelled = (
        shown.add_columns(LabelRow.verdict)
        .join(Task, Task.clip_id == ShownSound.clip_id)
        .join(LabelRow, LabelRow.task_id == Task.id)
        .where(Task.campaign_id == row.campaign_id, STANDS)
        .order_by(LabelRow.id)
    )
    verdicts: dict[bytes, str] = dict(session.execute(labelled).all())
    verdicts |= dict.fromkeys(session.scalars(shown.filter_by(clip_id=None)), "uncertain")

    def having(verdict: str) -> Sounds:
        return np.frombuffer(b"".join(sound for sound, said in verdicts.items() if said == verdict), SOUND)

    return Answers(having("yes"), having("no"), having("uncertain"))
