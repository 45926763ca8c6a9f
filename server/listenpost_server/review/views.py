"""All that an annotator's browser is told of a task: no score, file name, time, place or reason."""

from typing import Any

from listenpost_proto.base import derive_id
from listenpost_proto.card import FrontEnd
from listenpost_proto.spans import Span

from ..database.base import Json
from ..results.tables import ClipRow
from . import media
from .tables import EVERY_TARGET, Task

_AUDIBLE_HZ = 100, 12000
_FEWEST_COLUMNS, _MOST_COLUMNS = 16, 4096


def front_end_of(campaign_view: Json | None, clip_view: Json | None, seconds: float) -> FrontEnd:
    """The campaign's spectrogram, else the clip's own, else one of audible sound.

    Audio of quite another length, such as an example from elsewhere, gets only that one's band.
    """
    band: Span = _AUDIBLE_HZ
    if fields := campaign_view or clip_view:
        view = FrontEnd.model_validate(fields)
        if _FEWEST_COLUMNS <= seconds / view.column_s <= _MOST_COLUMNS:
            return view
        band = view.low_hz, view.high_hz
    return media.view_of(min(max(seconds, 0.01), 600), band, None, is_long=seconds > 10)


def describe(task: Task) -> dict[str, Any]:
    """The same fields for every kind of task, so that a check item cannot be told from the others."""
    campaign = task.campaign
    front_end = front_end_of(campaign.front_end, task.clip.front_end, task.end - task.start)
    # Browsers keep pictures, and must not keep one from before the settings changed.
    version = derive_id(str(campaign.front_end), campaign.palette)[:6]
    return _drawing(f"/api/tasks/{task.id}", version, task.clip, (task.start, task.end), front_end) | {
        "id": task.id,
        "target": task.target,
        "scale": media.frequency_scale(front_end) if task.target == EVERY_TARGET else None,
    }


def describe_clip(clip: ClipRow) -> dict[str, Any]:
    """For leads, of a clip that has a frame and is no task yet."""
    front_end = front_end_of(None, clip.front_end, clip.end - clip.start)
    return _drawing(
        f"/api/clips/{clip.id}", "", clip, (clip.frame_start or 0, clip.frame_end or 0), front_end
    )


def _drawing(address: str, version: str, clip: ClipRow, frame: Span, front_end: FrontEnd) -> dict[str, Any]:
    """What clip-view.js draws."""
    speed, speeds = media.speeds_for(front_end, clip.end - clip.start)
    return {
        "picture": f"{address}/spectrogram.png?v={version}",
        "audio": f"{address}/audio.wav?v={version}",
        "seconds": round(clip.end - clip.start, 4),
        "frame": [round(time - clip.start, 4) for time in frame],
        "frequencies": media.frequency_ticks(front_end),
        "speed": speed,
        "speeds": speeds,
    }
