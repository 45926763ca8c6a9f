"""Imported labels on their clips, as batches and comparisons take them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.majority import by_majority
from listenpost_proto import spans
from listenpost_proto.label_files import Entry
from listenpost_proto.labels import Label, ReviewedSpan

from ..database.portions import portions
from ..results.recordings import Side
from ..results.tables import ClipRow, Group, RecordingRow
from ..training.material import LabelledClip
from .entries import stored_entries

_RECORDINGS_A_QUERY = 200


def imported_clips(session: Session, side: Side) -> list[LabelledClip]:
    """Several annotators count by majority. A test takes only clips that were reviewed from end to end."""
    query = select(ClipRow, Group.id).join(RecordingRow, RecordingRow.id == ClipRow.recording_id).join(Group)
    query = query.where(ClipRow.reason == "import", ClipRow.sha256.is_not(None), Group.side == side)
    clips, groups = defaultdict(list), {}
    for clip, group in session.execute(query.order_by(ClipRow.start, ClipRow.id)):
        clips[clip.recording_id].append(clip)
        groups[clip.recording_id] = group
    found = []
    for ids in portions(sorted(clips), _RECORDINGS_A_QUERY):
        for key, entries in stored_entries(session, ids, None).items():
            # An upload's labels come with its own clip.
            agreed = by_majority([entry for entry in entries if entry.origin != "upload"])
            found += [
                _labelled(clip, groups[key], its, side) for clip, its in _by_clip(clips[key], agreed).items()
            ]
    return [clip for clip in found if clip.reviewed or clip.labels]


def _by_clip(clips: list[ClipRow], entries: list[Entry]) -> dict[ClipRow, list[Entry]]:
    """In each clip's own time. The clips are in order, and those of a channel do not overlap."""
    starts, ends = [clip.start for clip in clips], [clip.end for clip in clips]
    found = defaultdict(list)
    for entry in entries:
        last = (bisect_left if entry.end > entry.start else bisect_right)(starts, entry.end)
        for clip in clips[bisect_right(ends, entry.start) : last]:
            if clip.channel == entry.channel:
                found[clip].append(_within(clip, entry))
    return found


def _labelled(clip: ClipRow, group: str, inside: list[Entry], side: Side) -> LabelledClip:
    assert clip.sha256
    done = defaultdict(list)
    for entry in inside:
        if entry.kind == "reviewed" or entry.verdict == "no":
            done[entry.target].append((entry.start, entry.end))
    if side == "test":
        whole = {x for x, parts in done.items() if spans.duration(parts) > clip.end - clip.start - 0.001}
        inside, done = (
            [x for x in inside if x.target in whole],
            defaultdict(list, {x: done[x] for x in whole}),
        )
    labels: list[Label] = [x.label() for x in inside if x.kind == "label" and (x.verdict != "no" or x.share)]
    return LabelledClip(
        clip=clip.id,
        sha256=clip.sha256,
        recording=clip.recording_id,
        group=group,
        labels=tuple(labels),
        reviewed=tuple(
            ReviewedSpan(target=target, start=start, end=end)
            for target in sorted(done)
            for start, end in spans.union(done[target])
        ),
    )


def _within(clip: ClipRow, entry: Entry) -> Entry:
    """Of a call that the clip's edge cuts, the smaller part is neither yes nor no."""
    length = clip.end - clip.start
    start, end = (round(min(max(time - clip.start, 0), length), 6) for time in (entry.start, entry.end))
    if entry.verdict == "yes" and 2 * (end - start) < min(entry.end - entry.start, length):
        entry = entry._replace(verdict="uncertain", share=None)
    return entry._replace(start=start, end=end, channel=0)
