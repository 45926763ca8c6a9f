"""All that an annotator's browser is told of a task: no score, file name, time, place or reason."""

from typing import Any

from listenpost_proto.base import derive_id
from listenpost_proto.card import FrontEnd

from ..database.base import Json
from . import media
from .tables import EVERY_TARGET, Task


def front_end_of(campaign_view: Json | None, clip_view: Json | None, seconds: float) -> FrontEnd:
    """The campaign's spectrogram, else the clip's own, else one of audible sound."""
    fields = campaign_view or clip_view
    return (
        FrontEnd.model_validate(fields)
        if fields
        else media.view_of(seconds, (100, 12000), None, is_long=False)
    )


def describe(task: Task) -> dict[str, Any]:
    """The same fields for every kind of task, so that a check item cannot be told from the others."""
    clip, campaign = task.clip, task.campaign
    front_end = front_end_of(campaign.front_end, clip.front_end, task.end - task.start)
    speed, speeds = media.speeds_for(front_end, clip.end - clip.start)
    # Browsers keep pictures, and must not keep one from before the settings changed.
    version = derive_id(str(campaign.front_end), campaign.palette)[:6]
    return {
        "id": task.id,
        "target": task.target,
        "picture": f"/api/tasks/{task.id}/spectrogram.png?v={version}",
        "audio": f"/api/tasks/{task.id}/audio.wav?v={version}",
        "seconds": round(clip.end - clip.start, 4),
        "frame": [round(time - clip.start, 4) for time in (task.start, task.end)],
        "frequencies": media.frequency_ticks(front_end),
        "scale": media.frequency_scale(front_end) if task.target == EVERY_TARGET else None,
        "speed": speed,
        "speeds": speeds,
    }
