"""Labelled audio, as recipes take it from folders and from batches alike."""

from dataclasses import dataclass
from pathlib import Path

from listenpost_proto.labels import Label, ReviewedSpan


@dataclass(frozen=True)
class LabelledAudio:
    """An audio file, whole recording or clip, with what is known of it. Times count from the file's start.

    Inside a reviewed span, audio under no `yes` or `uncertain` label of that target is negative.
    A label may be a tight box, or span a whole frame with the call anywhere in it.
    """

    path: Path
    recording: str
    group: str
    labels: tuple[Label, ...] = ()
    reviewed: tuple[ReviewedSpan, ...] = ()
    # A detector or a search singled it out, so no figure may rest on it and nothing is presumed of it.
    is_picked: bool = False
