"""Label files of six programs, recognised by content: one module a format.

entries = interpret(read_entries(path))   # labels, reviewed spans and other tools' detections
reviewed_audio(entries)                   # who finished which audio, stated or implied
write_entries(entries, output, "raven")
"""

from .entries import WHOLE, Entry, Facts, Hints, LabelFile, Layout
from .matching import AudioIndex, Placement, place
from .meaning import interpret, reviewed_audio
from .ours import read_reviewed
from .reading import UnknownFormatError, entries_of, read_entries, read_label_files
from .writing import FORMATS, write_entries

__all__ = [
    "FORMATS",
    "WHOLE",
    "AudioIndex",
    "Entry",
    "Facts",
    "Hints",
    "LabelFile",
    "Layout",
    "Placement",
    "UnknownFormatError",
    "entries_of",
    "interpret",
    "place",
    "read_entries",
    "read_label_files",
    "read_reviewed",
    "reviewed_audio",
    "write_entries",
]
