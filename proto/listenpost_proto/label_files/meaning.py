"""From the rows of label files to what may be counted and learned from."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator

from . import aplose, kaleidoscope
from .entries import Entry

# Up to this length, a weak label is as good as a label on a clip.
MAX_WEAK_S = 30.0


def interpret(entries: Iterable[Entry]) -> list[Entry]:
    """Only labels, detections and reviewed spans, with each call once for each annotator.

    Give all the files together: APLOSE's task status gets its times from its results.
    """
    found = aplose.with_segments(list(filter(None, map(kaleidoscope.without_non_species, entries))))
    return [entry for entry in _without_weak(found) if entry.kind != "superseded"]


def reviewed_audio(entries: Iterable[Entry]) -> list[Entry]:
    """The reviewed spans that the rows state, and the whole recordings that they imply."""
    stated, implied = [], {}
    for entry in entries:
        if entry.kind == "reviewed" and not entry.exhaustive:
            stated.append(entry)
        elif entry.exhaustive and entry.kind != "detection":
            implied[entry.file, entry.channel, entry.annotator] = entry.origin
    return stated + [
        Entry(file, kind="reviewed", channel=channel, annotator=annotator, origin=origin)
        for (file, channel, annotator), origin in implied.items()
    ]


def _without_weak(entries: list[Entry]) -> Iterator[Entry]:
    """Boxes say all that their weak label does. Alone, it seldom says which frames hold the call."""
    if not any(entry.kind == "weak" for entry in entries):
        yield from entries
        return
    starts = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.start):
        if entry.kind in ("label", "superseded"):
            starts[entry.file, entry.target, entry.annotator].append(entry.start)
    boxed_targets = {target for _, target, _ in starts}
    for entry in entries:
        if entry.kind != "weak":
            yield entry
            continue
        boxes = starts.get((entry.file, entry.target, entry.annotator), [])
        if bisect_left(boxes, entry.start) == bisect_left(boxes, entry.end):
            is_vague = entry.target in boxed_targets or entry.end - entry.start > MAX_WEAK_S
            verdict = "uncertain" if is_vague else entry.verdict
            yield entry._replace(kind="label", verdict=verdict, low_hz=None, high_hz=None)
