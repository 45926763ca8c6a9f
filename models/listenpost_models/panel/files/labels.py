"""From the rows of label files to each target's answers on clips, or boxes in finished stretches."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from math import isfinite

import numpy as np

from listenpost_proto.label_files import Entry, reviewed_audio

from ..boxes import Box
from ..marking import Marking, marking
from ..ratings import NO, VERDICTS, Ratings, numbered
from .table import by_name

# A recording, or a segment that is known by its time, and a channel.
Audio = tuple[str | int, int]
# The origin of a recording that someone is taken to have gone through, since no file says what they finished.
ASSUMED = "assumed"


@dataclass(frozen=True, eq=False)
class Sheet:
    """One target. `places` has a reviewed span for each clip or stretch."""

    target: str
    places: list[Entry]
    clips: Ratings | None = None
    boxes: Marking | None = None
    # Labels that only say "somewhere in this stretch".
    weak: Sequence[Box] = ()
    # The boxes in audio that their author did not finish, which do not count.
    unfinished: int = 0


def read_sheets(
    entries: list[Entry], all_reviewed: bool = False, weak: Sequence[Entry] = ()
) -> tuple[list[str], list[Sheet]]:
    """The annotators and the sheets, from entries that have been through `interpret`."""
    labels = [x for x in entries if x.kind == "label" and x.target]
    spans = reviewed_audio(entries)
    names, number = by_name(x.annotator for x in (*labels, *spans))
    if all_reviewed:
        once = {(audio_of(x), x.start, x.end, x.target, x.campaign): x for x in spans}
        spans = [x._replace(annotator=name) for x in once.values() for name in names]
    stating = {number[x.annotator] for x in spans}
    spans += dict.fromkeys(
        Entry(x.file, channel=x.channel, annotator=x.annotator, campaign=x.campaign, origin=ASSUMED)
        for x in labels
        if number[x.annotator] not in stating and not x.by_time
    )
    ends: dict[Audio, float] = defaultdict(float)
    for row in (*labels, *spans):
        ends[audio_of(row)] = max(ends[audio_of(row)], row.end if isfinite(row.end) else 0)
    weak = [x for x in weak if x.annotator in number]
    sheets: list[Sheet] = []
    for target in sorted({x.target for x in (*labels, *spans) if x.target}):
        its = [[x for x in rows if x.target in ("", target)] for rows in (labels, spans, weak)]
        sheets += _sheets_of(target, its[0], its[1], its[2], number, ends)
    return names, sheets


def notes_on(sheets: Sequence[Sheet]) -> list[str]:
    count = sum(sheet.unfinished for sheet in sheets)
    return [f"{count} box(es) lie in audio that their author did not finish, and do not count."] * bool(count)


def audio_of(row: Entry) -> Audio:
    """APLOSE's file names are not always those of their segments, whereas its times are right."""
    if row.by_time and row.start_time:
        return round(row.start_time.timestamp() - row.start), row.channel
    return row.file, row.channel


def moved(place: Entry, start: float, end: float) -> Entry:
    """Another span of the same audio, with its time of day if that is known."""
    if place.start_time is None or not isfinite(end):
        return place._replace(start=start, end=end)
    first, last = (place.start_time + timedelta(seconds=time - place.start) for time in (start, end))
    return place._replace(start=start, end=end, start_time=first, end_time=last)


def _span(row: Entry) -> tuple[Audio, float, float]:
    return audio_of(row), round(row.start, 3), round(row.end, 3)


def _sheets_of(
    target: str,
    labels: list[Entry],
    spans: list[Entry],
    weak: list[Entry],
    number: Mapping[str, int],
    ends: Mapping[Audio, float],
) -> Iterator[Sheet]:
    by_campaign = defaultdict(list)
    for label in labels:
        by_campaign[label.campaign].append(label)
    stated = {_span(x) for x in spans if not x.exhaustive}
    of_clips = {name for name, some in by_campaign.items() if _are_answers_on_clips(some, stated)}
    if of_clips:
        answers, looked = ([x for x in rows if x.campaign in of_clips] for rows in (labels, spans))
        asked = set(map(_span, answers))
        # Where the clips are listed as reviewed, one without a label is a no.
        are_listed = asked <= stated
        looked = [x for x in looked if not x.exhaustive and (are_listed or _span(x) in asked)]
        yield _clips(target, answers, looked, number)
    labels, spans = ([x for x in rows if x.campaign not in of_clips] for rows in (labels, spans))
    if labels or (spans and not of_clips):
        yield _boxes(target, labels, spans, weak, number, ends)


def _are_answers_on_clips(labels: list[Entry], stated: set[tuple[Audio, float, float]]) -> bool:
    """People are given the same spans, whereas boxes that they draw never quite agree."""
    if any(x.high_hz is not None for x in labels):
        return False
    times = Counter(map(_span, labels))
    is_shared = 2 * sum(count for count in times.values() if count > 1) >= len(labels)
    return times.keys() <= stated or (is_shared and any(x.verdict == "no" for x in labels))


def _clips(target: str, labels: list[Entry], looked: list[Entry], number: Mapping[str, int]) -> Sheet:
    said = {(_span(x), number[x.annotator]): NO for x in looked}
    said |= {(_span(x), number[x.annotator]): VERDICTS.index(x.verdict) for x in labels}
    rows = {_span(x): x for x in (*looked, *labels)}
    unit, keys = numbered(key for key, _ in said)
    who, values = np.array([(key[1], value) for key, value in said.items()], np.intp).T
    ratings = Ratings(unit, who, values, len(keys), max(number.values()) + 1, len(VERDICTS))
    return Sheet(
        target, [_place(rows[key])._replace(target=target, exhaustive=False) for key in keys], ratings
    )


def _boxes(
    target: str,
    labels: list[Entry],
    spans: list[Entry],
    weak: list[Entry],
    number: Mapping[str, int],
    ends: Mapping[Audio, float],
) -> Sheet:
    """Audio is cut wherever someone's reviewed span begins or ends, so each stretch has one set of people."""
    by_audio = defaultdict(list)
    for span in spans:
        by_audio[audio_of(span)].append(span)
    places: list[Entry] = []
    stretches, finished = [], set()
    edges_of: dict[Audio, tuple[list[float], list[int | None]]] = {}
    for audio, some in by_audio.items():
        edges = sorted({time for span in some for time in (span.start, span.end)})
        covering: dict[int, list[Entry]] = defaultdict(list)
        for span in some:
            for piece in range(bisect_right(edges, span.start), bisect_right(edges, span.end)):
                covering[piece].append(span)
        edges_of[audio] = edges, [None] * (len(edges) + 1)
        for piece, (start, end) in enumerate(pairwise(edges), 1):
            if covering[piece]:
                edges_of[audio][1][piece] = len(places)
                finished |= {(len(places), number[span.annotator]) for span in covering[piece]}
                places.append(moved(_place(covering[piece][0]), start, end))
                stretches.append((start, end if isfinite(end) else max(start, ends[audio])))

    def placed(rows: list[Entry]) -> Iterator[Box]:
        for row in rows:
            edges, numbers = edges_of.get(audio_of(row), ([], [None]))
            if (stretch := numbers[bisect_right(edges, (row.start + row.end) / 2)]) is not None:
                value = VERDICTS.index(row.verdict)
                yield Box(stretch, row.start, row.end, number[row.annotator], value, row.low_hz, row.high_hz)

    vague = {(_span(x), x.annotator) for x in weak}
    drawn = [x for x in labels if x.high_hz is not None or (_span(x), x.annotator) not in vague]
    drawn = [x for x in drawn if x.verdict != "no"]
    marked = marking(stretches, list(finished), list(placed(drawn)), max(number.values()) + 1)
    present = [box for box in placed(weak) if (box.stretch, box.annotator) in finished]
    return Sheet(target, places, None, marked, present, len(drawn) - len(marked.boxes))


def _place(row: Entry) -> Entry:
    kept = ("file", "start", "end", "target", "channel", "start_time", "end_time", "exhaustive", "by_time")
    origin = ASSUMED if row.origin == ASSUMED else ""
    return Entry(kind="reviewed", origin=origin, **{field: getattr(row, field) for field in kept})
