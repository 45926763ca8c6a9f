"""Audio to box an example in: a stretch of a recording, or of a file that someone uploads."""

from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from listenpost_edge.recorders.identify import identify
from listenpost_models.defaults import whole_band
from listenpost_models.search.examples import usual_frame_s
from listenpost_proto.base import derive_id
from listenpost_proto.errors import ListenpostError, UnreadableError

from ..archives.sources import Sources
from ..archives.stretches import Stretch, cut_stretches
from ..database.base import insert_new
from ..results.recordings import store_recording
from ..results.tables import ClipRow, RecordingRow
from ..review import media
from ..review.views import describe_clip
from ..study import Study
from .audio import files_of
from .grids import REASON

MAX_EXAMPLE_BYTES = 200 * 2**20
_FRAMES_IN_VIEW = 8
_HELD_OUT = "That recording is held out for testing, like the rest of its recorder's day. Use another."


def store_example(study: Study, path: Path, name: str) -> str:
    """Its recording's id. The file stays whole in storage, and only checked clips of it are ever played."""
    try:
        recording = identify(path).model_copy(update={"name": name})
    except UnreadableError as error:
        raise ListenpostError(f"{name} cannot be used: {error}.") from None
    clip = {"start": 0.0, "end": recording.duration_s, "sha256": study.storage.put_copy(path)}
    with study.write() as session:
        open_recording(session, store_recording(session, recording, "train").id)
        key = derive_id("example", recording.id)
        insert_new(session, ClipRow, id=key, recording_id=recording.id, reason="example", **clip)
    return recording.id


def open_recording(session: Session, recording_id: str) -> RecordingRow:
    recording = session.get_one(RecordingRow, recording_id)
    if recording.group.side != "train":
        raise ListenpostError(_HELD_OUT)
    return recording


def stretch_to_box(
    study: Study, recording_id: str, channel: int, start: float, seconds: float | None
) -> dict[str, Any]:
    """With where it starts, and where those before and after it do. It has a `clip`, or else a `fault`."""
    with study.read() as session:
        recording, sent = open_recording(session, recording_id), files_of(None)
        clips = session.execute(
            sent.where(ClipRow.recording_id == recording_id).order_by(ClipRow.start)
        ).all()
    band, length_s = whole_band(recording.sample_rate), recording.duration_s
    if clips and isinstance(Sources(study).find(recording_id), str):
        # Of a device's recording there are only its clips.
        clip = next((one for one in clips if one.start + one.seconds / 2 > start), clips[-1])
        band, channel = (clip.front_end["low_hz"], clip.front_end["high_hz"]), clip.channel
        start, seconds, starts = clip.start, clip.seconds, [one.start for one in clips]
    else:
        seconds = min(seconds or round(_FRAMES_IN_VIEW * usual_frame_s(band)), length_s)
        start = round(max(0, min(start, length_s - seconds)), 6)
        # They overlap, so that a call at the edge of one is whole in the next.
        starts = [max(0, min(start + step * seconds, length_s - seconds)) for step in (-0.8, 0.8)]
    view, stretch = (
        media.view_of(seconds, band, None, is_long=True),
        Stretch(recording_id, channel, start, start + seconds),
    )
    cuts = cut_stretches(study, [stretch], REASON, 0, front_end=view)
    reply: dict[str, Any] = {
        "start": start,
        "earlier": max((one for one in starts if one < start - 1e-3), default=None),
        "later": min((one for one in starts if one > start + 1e-3), default=None),
        "channels": recording.channels,
        "is_one_call": length_s <= 2 * usual_frame_s(band),
    }
    if stretch in cuts.failed:
        return reply | {"fault": f"This stretch cannot be shown: {cuts.failed[stretch]}."}
    with study.read() as session:
        row = session.get_one(ClipRow, cuts.clips[stretch])
    return reply | {"clip": describe_clip(row) | {"id": row.id, "scale": media.frequency_scale(view)}}
