"""Starting an exploration, from an example or from none, and removing one."""

from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy.orm import Session

from listenpost_edge.recorders.audio import open_audio
from listenpost_edge.search.sampling import SAMPLER_TARGET
from listenpost_models.defaults import make_front_end, whole_band
from listenpost_models.search.examples import (
    LONGEST_FRAME_S,
    SHORTEST_FRAME_S,
    Example,
    describe_example,
    frame_around,
    suit_example,
    usual_frame_s,
)
from listenpost_models.search.sounds import SOUND
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError, UnreadableError

from ..archives.tables import Archive
from ..jobs.queue import stop_job
from ..people.tables import Person
from ..results.tables import ClipRow
from ..review.answers import Answer
from ..review.campaigns import create_campaign
from ..study import Study
from .audio import Usual, usual_of
from .boxing import open_recording
from .grids import REASON, cut_frames, note_shown, store_answers, stretch_of
from .indexing import begin_indexing
from .tables import Exploration


@dataclass(frozen=True)
class Wish:
    """As a lead gave it. What is None is chosen to suit the example, or else the audio."""

    target: str
    archive_id: int | None
    frame_s: float | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    # The example's times count from the start of this clip.
    clip_id: str | None = None
    example: Example | None = None


def start_exploration(study: Study, person: Person, wish: Wish) -> Exploration:
    target = " ".join(wish.target.split())
    if target in ("", SAMPLER_TARGET):
        raise ListenpostError('Name the sound that you are looking for, such as "upcall".')
    with study.read() as session:
        if wish.archive_id is not None:
            session.get_one(Archive, wish.archive_id)
        usual, boxed = usual_of(session, wish.archive_id), session.get(ClipRow, wish.clip_id or "")
        if wish.example:
            if boxed is None or boxed.reason != REASON:
                raise ListenpostError("The example must be boxed in a stretch that was shown for that.")
            top_hz = min(
                usual.band[1], whole_band(open_recording(session, boxed.recording_id).sample_rate)[1]
            )
            usual = replace(usual, band=(usual.band[0], top_hz))
    front_end = _front_end(wish, usual)
    example = boxed and wish.example and _cut_example(study, boxed, wish.example, front_end)
    with study.write() as session:
        view = front_end.model_dump(mode="json")
        campaign = create_campaign(
            session, f"Exploring: {target}"[:200], [target], way="grid", front_end=view
        )
        row = Exploration(target=target, front_end=view, archive_id=wish.archive_id, campaign_id=campaign.id)
        session.add(row)
        session.flush()
        if example:
            note_shown(session, row, [example])
            store_answers(session, row, person, {int(example[0]["lot"]): Answer(verdict="yes")})
    begin_indexing(study, row.id, person)
    return row


def remove_exploration(session: Session, row: Exploration) -> None:
    """Its campaign, clips and labels stay in the study."""
    if row.job_id:
        stop_job(session, row.job_id, "Its exploration was removed.")
    session.delete(row)


def _front_end(wish: Wish, usual: Usual) -> FrontEnd:
    frame_s, suited = 0.0, usual.band
    if example := wish.example:
        if example.band and example.band[0] >= usual.band[1]:
            raise ListenpostError(f"The box lies above {usual.band[1]:g} Hz, where the searched audio ends.")
        frame_s, suited = suit_example(example, usual.band, usual.length_s)
    band = suited[0] if wish.low_hz is None else wish.low_hz, wish.high_hz or suited[1]
    if band[1] > usual.top_hz:
        raise ListenpostError(f"Most of this audio holds sound up to {usual.top_hz:g} Hz only.")
    if wish.frame_s is not None and not SHORTEST_FRAME_S <= wish.frame_s <= LONGEST_FRAME_S:
        raise ListenpostError(f"The frame must be from {SHORTEST_FRAME_S} to {LONGEST_FRAME_S} seconds long.")
    return make_front_end(wish.frame_s or frame_s or usual_frame_s(band, usual.length_s), band)


def _cut_example(study: Study, boxed: ClipRow, example: Example, front_end: FrontEnd) -> tuple[np.void, str]:
    """The frame around it, as a sound and its clip."""
    if not 0 <= example.span[0] < example.span[1] <= boxed.end - boxed.start + 0.01:
        raise ListenpostError("The box must lie within the picture.")
    sound, span = np.zeros(1, SOUND)[0], (boxed.start + example.span[0], boxed.start + example.span[1])
    assert boxed.channel is not None  # Only an upload has none.
    # No other sound has a negative name.
    sound["recording"], sound["channel"], sound["lot"] = boxed.recording_id, boxed.channel, -1
    sound["start"] = frame_around(span, front_end.frame_s, (boxed.start, boxed.end))
    stretch = stretch_of(sound, front_end)
    cuts = cut_frames(study, [stretch], front_end)
    try:
        if stretch in cuts.failed:
            raise UnreadableError(cuts.failed[stretch])
        with study.read() as session:
            clip = session.get_one(ClipRow, cuts.clips[stretch])
        with open_audio(study.storage.path(clip.sha256 or "")) as audio:
            frame = Example((stretch.start - clip.start, stretch.end - clip.start))
            sound["descriptor"] = describe_example(audio, frame, front_end)
    except UnreadableError as error:
        raise ListenpostError(f"The example cannot be used: {error}.") from None
    return sound, clip.id
