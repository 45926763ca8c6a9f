"""Writing labels in any format: to one file, or to one for each recording in a folder or a ZIP file."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..errors import ListenpostError
from ..files import STANDARD_OUTPUT, Pipe, write_file
from . import aplose, audacity, birdnet, kaleidoscope, ours, raven
from .cells import base_name
from .entries import WHOLE, Entry, Facts, Layout

_AUDIO_SUFFIX = re.compile(r"(?i)\.(wav|flac|ogg|mp3|opus|aiff?|w64|rf64|w4v|wac|m4a)$")
_LINES_A_CHUNK = 1000


@dataclass(frozen=True)
class Format:
    title: str
    write: Callable[[Iterable[Entry], Layout], Iterator[str]]
    # How the name of each recording's file ends, if the format has one for each.
    ending: str = ""
    # The fields that matter to training, and that the format has no place for.
    loses: Sequence[str] = ()

    def holds(self, entry: Entry) -> bool:
        """In other programs, every row reads as a call."""
        return self.write is ours.write or (
            entry.kind in ("label", "weak", "detection") and entry.verdict != "no"
        )


FORMATS = {
    "csv": Format("Listenpost CSV", ours.write),
    "raven": Format("Raven", raven.write, raven.ENDING),
    "audacity": Format("Audacity", audacity.write, audacity.ENDING, ("channel", "annotator")),
    "aplose": Format("APLOSE", aplose.write, loses=("channel",)),
    "birdnet": Format("BirdNET", birdnet.write, loses=("channel", "annotator", "high_hz")),
    "kaleidoscope": Format("Kaleidoscope", kaleidoscope.write, loses=("annotator",)),
}


def find_format(name: str) -> Format:
    key = name.lower().replace("listenpost", "csv")
    if key not in FORMATS:
        raise ListenpostError(f'No format is named "{name}". Choose from {", ".join(FORMATS)}.')
    return FORMATS[key]


def layout_for(entries: Sequence[Entry], recordings: Mapping[str, Facts] | None = None) -> Layout:
    """Only the columns that say something."""
    fields = [
        field
        for place, field in enumerate(Entry._fields)
        for default in [Entry._field_defaults.get(field)]
        if any(entry[place] != default for entry in entries)
    ]
    # A verdict is how a person checks a detection; and an empty `exhaustive` is guessed from the other rows.
    fields += ["verdict"] * any(entry.kind == "detection" for entry in entries)
    fields += ["exhaustive"] * ("campaign" in fields)
    fields += ["folders"] * any(base_name(file) != file for file in {entry.file for entry in entries})
    extras = dict.fromkeys(name for entry in entries for name, _ in entry.extras)
    return Layout(fields, list(extras), recordings or {})


def write_entries(
    entries: Sequence[Entry], output: Path, name: str = "csv", recordings: Mapping[str, Facts] | None = None
) -> list[Path]:
    """Returns the files written. Rows that the format cannot hold are left out."""
    form = find_format(name)
    kept = [entry for entry in entries if form.holds(entry)]
    layout = layout_for(kept, recordings)
    if form.write not in (ours.write, aplose.write) and not all(entry.file for entry in kept):
        raise ListenpostError(f"{form.title} needs each row's recording, and some rows give only a time.")
    if not form.ending:
        return [write_file(output, chunks(form.write(kept, layout)))]
    # An empty file says that all of its recording was reviewed, and holds no call.
    groups: dict[str, list[Entry]] = {x.file: [] for x in entries if x.end == WHOLE and not x.target}
    for entry in kept:
        groups.setdefault(entry.file, []).append(entry)
    is_file = output == STANDARD_OUTPUT or (bool(output.suffix) and not output.is_dir())
    can_join = form.write is raven.write and is_file and all(file in layout.recordings for file in groups)
    names = file_names(groups, form.ending)
    parts = ((names[file], form.write(group, layout)) for file, group in groups.items())
    if output.suffix.lower() == ".zip":
        return [write_file(output, zipped(parts))]
    if can_join or (len(groups) <= 1 and not output.is_dir()):
        together = [entry for group in groups.values() for entry in group]
        return [write_file(output, chunks(form.write(together, layout)))]
    if output == STANDARD_OUTPUT or output.is_file():
        raise ListenpostError(
            f"{form.title} takes one file for each of these {len(groups)} recordings. Give -o a folder."
        )
    return [write_file(output / file, chunks(lines)) for file, lines in parts]


def file_names(files: Collection[str], ending: str) -> dict[str, str]:
    """A safe relative path for each recording's labels, with folders only where names would clash."""
    parts = {
        file: [
            re.sub(r'[<>:"|?*\x00-\x1f]|^\.', "_", part)[:200] for part in re.split(r"[\\/]+", file) if part
        ]
        for file in files
    }
    stems = {file: _AUDIO_SUFFIX.sub("", (parts[file] or ["_"])[-1]) for file in files}
    namesakes = defaultdict(list)
    for file in files:
        namesakes[stems[file].casefold()].append(file)
    names: dict[str, str] = {}
    for group in namesakes.values():
        for depth in range(max(len(parts[file]) for file in group) or 1):
            found = {file: "/".join([*parts[file][-1 - depth : -1], stems[file]]) for file in group}
            if max(Counter(map(str.casefold, found.values())).values()) == 1:
                break
        else:
            found = {file: "/".join([str(number), *parts[file]]) for number, file in enumerate(group, 1)}
        names |= {file: name + ending for file, name in found.items()}
    return names


def chunks(lines: Iterable[str]) -> Iterator[bytes]:
    rest = iter(lines)
    while text := "".join(islice(rest, _LINES_A_CHUNK)):
        yield text.encode(errors="replace")


def zipped(parts: Iterable[tuple[str, Iterable[str]]]) -> Iterator[bytes]:
    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, lines in parts:
            with archive.open(name, "w") as member:
                for chunk in chunks(lines):
                    member.write(chunk)
                    yield pipe.take()
    yield pipe.take()
