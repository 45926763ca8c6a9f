"""Each detection's audio as a FLAC file, to listen to."""

import re
from dataclasses import dataclass
from pathlib import Path

from listenpost_proto.card import FrontEnd
from listenpost_proto.files import replacing
from listenpost_proto.records import Detection

from ..pipeline.clips import cut_clip
from ..recorders.audio import open_audio

FOLDER = "detection-clips"
# A chorus can be one detection of hours, which nobody will listen to and no worker should hold.
_LONGEST_S = 60


@dataclass(frozen=True)
class ClipTask:
    """The detections of one recording, by channel, each with the file to write."""

    path: Path
    size: int
    wanted: list[tuple[int, Detection, Path]]


def clip_path(stem: str, channel: int, detection: Detection) -> str:
    """Relative to the output folder."""
    label = re.sub(r"[^\w-]+", "_", detection.target)[:40]
    return f"{FOLDER}/{stem}/{detection.start:010.3f}-{detection.end:010.3f}_ch{channel + 1}_{label}.flac"


def cut_clips(front_end: FrontEnd, task: ClipTask) -> None:
    with open_audio(task.path) as audio:
        for channel, detection, path in task.wanted:
            span = detection.start, min(detection.end, detection.start + max(_LONGEST_S, front_end.frame_s))
            # A clip that exists is whole, so a resumed scan can skip it.
            with replacing(path) as file:
                file.write(cut_clip(audio, channel, span, front_end).flac)
