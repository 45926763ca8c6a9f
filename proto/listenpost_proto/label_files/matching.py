"""Finding the recording that each row is about. Names come from any machine, and are never opened."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

from .aplose import with_segments
from .entries import Entry, Facts, LabelFile
from .meaning import interpret

# What people add to a recording's name to name its labels.
_TAG = re.compile(r"[._ -]+(labels?|annotations?|selections)$")
_TRIGGERED = re.compile(r"(?i)\d{6}T\.wav$")
# Recorders' clocks, and so their files, overlap a little.
_JOIN_S = 1.0
# What reaches less far than this into the next recording does so only by rounding.
_ROUNDING_S = 0.002


@dataclass(frozen=True)
class Placement:
    """`found` has each recording's rows, interpreted and in its own time; `missing` counts rows by name."""

    found: dict[Path, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    missing: Counter[str] = field(default_factory=Counter)
    ambiguous: dict[str, list[Path]] = field(default_factory=dict)
    # Triggered recordings that were labelled in programs which play them without their silences.
    unexpanded: set[Path] = field(default_factory=set)


class AudioIndex:
    """`facts` is asked only for rows that are placed by time. Paths of one `identity` are copies."""

    def __init__(
        self,
        paths: Iterable[Path],
        facts: Callable[[Path], Facts | None] = lambda path: None,
        identity: Callable[[Path], object] = lambda path: path,
    ) -> None:
        self.paths = list(paths)
        self.facts = cache(facts)
        self._identity = cache(identity)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            self._by_name[_fold(path.name)].append(path)
            self._by_stem[_fold(path.stem)].append(path)

    def find(self, file: str, beside: str = "") -> list[Path]:
        """The best matches: by base name, then by the folders above it, then by the folder `beside`."""
        name = _parts(file)[-1]
        # Audio is often converted after labelling, and some programs drop the extension.
        stems = (name, name.rpartition(".")[0], _TAG.sub("", name))
        found = self._by_name.get(name) or next(filter(None, map(self._by_stem.get, stems)), [])
        for place in (file, f"{beside}/{file}"):
            if len(found) > 1:
                shared = {path: _shared_folders(place, path) for path in found}
                most = max(shared.values())
                found = [path for path in found if shared[path] == most]
        return found

    def differ(self, paths: list[Path]) -> bool:
        return len(paths) > 1 and len(set(map(self._identity, paths))) > 1

    def during(self, start: datetime, end: datetime) -> list[tuple[float, float, Path]]:
        """The recordings that overlap a time, with their start and end as timestamps."""
        timeline, longest = self._timeline
        first, last = start.timestamp(), end.timestamp()
        low = bisect_left(timeline, first - longest, key=lambda item: item[0])
        high = bisect_right(timeline, last, key=lambda item: item[0])
        return [x for x in timeline[low:high] if x[1] > first and (x[0] < last or first == last)]

    @cached_property
    def _timeline(self) -> tuple[list[tuple[float, float, Path]], float]:
        timeline = sorted(
            (facts.start.timestamp(), facts.start.timestamp() + facts.duration_s, path)
            for path in self.paths
            if (facts := self.facts(path)) and facts.start
        )
        return timeline, max((end - start for start, end, _ in timeline), default=0.0)


def place(files: Iterable[LabelFile], index: AudioIndex, raw: bool = False) -> Placement:
    """With `raw`, weak and superseded rows are placed as they stand."""
    placement, entries = Placement(), []
    # The same name may be another recording in another folder, so each name gets its own file's match.
    matches: dict[str, list[Path]] = {}
    for file, found in _match_names(list(files), index):
        keys = {
            name: name if matches.get(name, paths) == paths else f"{file.folder}/{file.name}/{name}"
            for name, paths in found.items()
        }
        matches |= {keys[name]: paths for name, paths in found.items()}
        if file.format != "csv":
            placement.unexpanded.update(
                path for paths in found.values() for path in paths if _TRIGGERED.search(path.name)
            )
        entries += [x if keys[x.file] == x.file else x._replace(file=keys[x.file]) for x in file.entries]
        if file.says_no_calls:
            entries.append(Entry(keys[file.recording], kind="reviewed", origin=file.format))

    for entry in with_segments(entries) if raw else interpret(entries):
        paths = matches[entry.file]
        placed = [(path, entry) for path in paths]
        is_ambiguous = index.differ(paths)
        if entry.by_time and entry.start_time and entry.end_time:
            overlapping = index.during(entry.start_time, entry.end_time)
            overlapping = [item for item in overlapping if item[2] in paths] if paths else overlapping
            if overlapping:
                placed = list(_by_time(entry, entry.start_time, entry.end_time, overlapping))
                is_ambiguous = _are_simultaneous(overlapping, index)
        name = entry.file or f"{entry.start_time:%Y-%m-%d %H:%M %z}"
        if is_ambiguous:
            placement.ambiguous[name] = [path for path, _ in placed]
        elif not placed:
            placement.missing[name] += 1
        else:
            for path, part in placed:
                placement.found[path].append(part)
    return placement


def _match_names(files: list[LabelFile], index: AudioIndex) -> list[tuple[LabelFile, dict[str, list[Path]]]]:
    matched = []
    for file in files:
        names = dict.fromkeys([*filter(None, [file.recording]), *(entry.file for entry in file.entries)])
        beside = file.folder if file.recording else f"{file.folder}/{file.name}".rpartition("/")[0]
        matched.append((file, {name: index.find(name, beside) for name in names}))
    # Where north/a.wav and south/a.wav are labelled and only one is here, the other's labels are not its own.
    claims = [
        ((path, file.name if len(found) > 1 else ""), _shared_folders(name, path), name, found)
        for file, found in matched
        for name, paths in found.items()
        for path in paths
    ]
    best: Counter[tuple[Path, str]] = Counter()
    for key, shared, _, _ in claims:
        best[key] = max(best[key], shared)
    for key, shared, name, found in claims:
        if shared < best[key] and shared < len(_parts(name)) - 1:
            found[name] = [path for path in found[name] if path != key[0]]
    return matched


def _by_time(
    entry: Entry, start: datetime, end: datetime, overlapping: list[tuple[float, float, Path]]
) -> Iterator[tuple[Path, Entry]]:
    for first, last, path in overlapping:
        begins = round(max(start.timestamp(), first) - first, 6)
        ends = round(min(end.timestamp(), last) - first, 6)
        if len(overlapping) == 1 or ends - begins > min(_ROUNDING_S, (end - start).total_seconds() / 4):
            yield path, entry._replace(start=begins, end=ends)


def _are_simultaneous(recordings: list[tuple[float, float, Path]], index: AudioIndex) -> bool:
    return any(
        later[0] < earlier[1] - _JOIN_S and index.differ([earlier[2], later[2]])
        for earlier, later in pairwise(recordings)
    )


def _shared_folders(file: str, path: Path) -> int:
    pairs = zip(reversed(_parts(file)[:-1]), reversed(_parts(str(path.absolute().parent))), strict=False)
    return [*(ours == theirs for ours, theirs in pairs), False].index(False)


def _parts(file: str) -> list[str]:
    return [part for part in re.split(r"[\\/]+", _fold(file)) if part != "."] or [""]


def _fold(name: str) -> str:
    # macOS stores accents apart from their letters, and Windows ignores case.
    return unicodedata.normalize("NFC", name).casefold()
