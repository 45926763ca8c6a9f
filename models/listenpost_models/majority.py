"""One set of labels for a recording that several annotators labelled."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict

from listenpost_proto.label_files import Entry, reviewed_audio
from listenpost_proto.spans import Span, union


def by_majority(entries: list[Entry]) -> list[Entry]:
    """Labels and reviewed spans. Those who reviewed a label's audio vote on it, and a tie is uncertain."""
    if len({entry.annotator for entry in entries} - {""}) < 2:
        return entries
    from .panel.files.labels import read_sheets
    from .panel.files.merged import merge_sheet

    file = entries[0].file
    plain = [x._replace(file=file, start_time=None, end_time=None, by_time=False) for x in entries]
    labels = [entry for entry in plain if entry.kind == "label"]
    # An answer on a span that others were given too is a review of that span.
    asked = Counter(_question(label) for label in labels if label.high_hz is None)
    reviewed = reviewed_audio(plain)
    finished = reviewed + [
        x._replace(kind="reviewed", exhaustive=False) for x in labels if asked[_question(x)] > 1
    ]
    spans = defaultdict(list)
    for span in finished:
        spans[span.annotator, span.channel, span.target].append((span.start, span.end))
    merged = {key: union(some) for key, some in spans.items()}
    votes: list[Entry] = []
    alone: list[Entry] = []
    for label in labels:
        its = (merged.get((label.annotator, label.channel, target), []) for target in ("", label.target))
        is_vote = label.annotator and label.target and any(_holds(some, label) for some in its)
        (votes if is_vote else alone).append(label)
    rows = [vote._replace(exhaustive=False) for vote in votes] + finished
    sheets = read_sheets(rows, all_reviewed=False)[1] if votes else []
    origin = "simulated" if any(vote.origin == "simulated" for vote in votes) else "consensus"
    agreed = [
        label._replace(share=None, origin=origin, verdict="uncertain" if is_tie else label.verdict)
        for sheet in sheets
        for label in merge_sheet(sheet, "soft")
        for is_tie in [label.share == 0.5]
        if (_question(label) in asked if sheet.clips else is_tie or label.verdict != "no")
    ]
    return [*agreed, *alone, *(span._replace(exhaustive=False) for span in reviewed)]


def _question(label: Entry) -> tuple[int, str, float, float]:
    return label.channel, label.target, label.start, label.end


def _holds(spans: list[Span], label: Entry) -> bool:
    middle = (label.start + label.end) / 2
    place = bisect_right(spans, (middle, math.inf))
    return place > 0 and middle < spans[place - 1][1]
