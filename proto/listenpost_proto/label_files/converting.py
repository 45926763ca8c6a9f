"""From one label format to another, saying what was understood and what the new format cannot hold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from ..errors import ListenpostError
from ..files import STANDARD_OUTPUT
from . import raven
from .entries import WHOLE, Entry, Facts, Hints, LabelFile
from .learning import UNEXPANDED, some
from .matching import AudioIndex, place
from .reading import TITLES, read_label_files
from .writing import Format, find_format, write_entries

_KINDS = {
    "label": "label(s)",
    "weak": "weak label(s)",
    "superseded": "superseded label(s)",
    "detection": "detection(s)",
    "reviewed": "reviewed span(s)",
}
_FIELDS = {"channel": "channels", "annotator": "annotators", "high_hz": "bands"}


@dataclass(frozen=True)
class Converted:
    """`problems` name what was left out because it could not be read or placed."""

    written: list[Path]
    notes: list[str]
    problems: list[str]


def convert(path: Path, output: Path, to: str | None, hints: Hints, index: AudioIndex | None) -> Converted:
    """With an `index`, each row is placed on its recording, and so gets its time of day."""
    name = to or ("raven" if output.name.lower().endswith(".selections.txt") else "csv")
    form = find_format(name)
    if output != STANDARD_OUTPUT and output.exists() and path.exists() and output.samefile(path):
        raise ListenpostError(f"{output} is what is being read. Give -o another name.")
    files = read_label_files(path, hints)
    notes = [_understood(files)] + [
        f"Passed over {file.name}: no label file." for file in files if not file.format
    ]
    problems = [problem for file in files if file.format for problem in file.problems]
    entries = [entry for file in files for entry in file.entries]
    recordings: dict[str, Facts] = {}
    if problems and not entries:
        raise ListenpostError("\n".join([*problems[:5], "No row could be read."]))
    if index:
        entries, recordings = _on_recordings(files, index, problems)
    elif len(files) > 1:
        # Among others, a table with no rows would otherwise vanish, and it says that there is no call.
        entries += [
            Entry(file.recording, kind="reviewed", origin=file.format) for file in files if file.says_no_calls
        ]
    if form.title == "APLOSE" and (
        untimed := {x.file for x in entries if form.holds(x) and not x.start_time}
    ):
        raise ListenpostError(
            f"APLOSE places labels by their time in UTC, which is not known for {some(sorted(untimed), 3)}. "
            "Give the recordings with --audio, and --timezone if their files do not say."
        )
    written = write_entries(entries, output, name, recordings)
    return Converted(written, [*notes, *_losses(entries, form, bool(index))], problems)


def _understood(files: Sequence[LabelFile]) -> str:
    formats = ", ".join(dict.fromkeys(TITLES[file.format] for file in files if file.format in TITLES))
    kinds = Counter(entry.kind for file in files for entry in file.entries)
    counts = ", ".join(f"{count} {_KINDS[kind]}" for kind, count in kinds.items()) or "no rows"
    text = f"{formats}: {counts}."
    if columns := dict.fromkeys(f'"{file.label_column}"' for file in files if file.label_column):
        text += f" The label column is {some(columns)}."
    if unnamed := sum(not x.target and x.kind == "label" for file in files for x in file.entries):
        text += f" {unnamed} row(s) have no label: see --label and --label-column."
    return text


def _on_recordings(
    files: list[LabelFile], index: AudioIndex, problems: list[str]
) -> tuple[list[Entry], dict[str, Facts]]:
    placement = place(files, index, raw=True)
    problems += [
        f"No recording was found for {name} ({count} row(s))." for name, count in placement.missing.items()
    ]
    for name, paths in placement.ambiguous.items():
        problems.append(f"{name} could be any of {some([str(path) for path in paths])}.")
    entries, recordings = [], {}
    for path, found in placement.found.items():
        facts, file = index.facts(path), path.as_posix()
        if facts is None or path in placement.unexpanded:
            problems.append(f"{path}: {UNEXPANDED}" if facts else f"{path} cannot be read.")
            continue
        recordings[file] = facts
        for entry in found:
            entry = entry._replace(file=file, by_time=False)
            if facts.start and entry.end != WHOLE:
                start, end = (facts.start + timedelta(seconds=time) for time in (entry.start, entry.end))
                entry = entry._replace(start_time=start, end_time=end)
            entries.append(entry)
    if problems and not entries:
        raise ListenpostError("\n".join([*problems[:5], "No row could be placed on the audio."]))
    return entries, recordings


def _losses(entries: list[Entry], form: Format, has_audio: bool) -> Iterator[str]:
    left = Counter(
        '"no" label(s)' if entry.kind == "label" else _KINDS.get(entry.kind, "")
        for entry in entries
        if not form.holds(entry)
    )
    if left:
        yield f"{form.title} has no place for {', '.join(f'{n} {what}' for what, n in left.items())}."
    if lost := [_FIELDS[field] for field in form.loses if any(getattr(entry, field) for entry in entries)]:
        yield f"{form.title} has no place for {' or '.join(lost)}."
    if (
        form.write is raven.write
        and not has_audio
        and any(x.high_hz is None for x in filter(form.holds, entries))
    ):
        yield "Rows with no band run from 0 to 0 Hz. With --audio they get the recording's whole range."
