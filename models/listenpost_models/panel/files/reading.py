"""Reading either kind of input."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from listenpost_proto.errors import ListenpostError
from listenpost_proto.label_files import Entry, UnknownFormatError, interpret, read_label_files
from listenpost_proto.tables import read_source

from .labels import audio_of
from .scale import fold
from .table import Answered, by_name, find_answers, read_answers

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


@dataclass(frozen=True)
class Labelled:
    """`entries` have been through `interpret`, and all name their annotator."""

    entries: list[Entry]
    weak: list[Entry]
    # APLOSE's results alone leave out every segment in which a person found nothing.
    lacks_status: bool
    notes: list[str]
    problems: list[str]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def read_input(paths: list[Path], all_reviewed: bool = False) -> Answered | Labelled:
    plain = [path for path in paths if not path.is_dir() and path.suffix.lower() != ".zip"]
    tables = [table for path in plain if (table := find_answers(read_source(path)))]
    if tables and len(tables) < len(paths):
        raise ListenpostError("Give tables of item, annotator and label, or label files, but not both.")
    if tables:
        return read_answers(tables)
    entries, problems = [], []
    for path, author in zip(paths, _authors(paths), strict=True):
        try:
            files = [file for file in read_label_files(path) if file.format]
        except UnknownFormatError as error:
            raise ListenpostError(
                f"{error} Nor is it a table with the columns item, annotator, label."
            ) from None
        problems += [problem for file in files for problem in file.problems]
        for file in files:
            entries += [x if x.annotator else x._replace(annotator=author) for x in file.entries]
    if not entries:
        raise ListenpostError(" ".join([f"There is no label in {paths[0]}.", *problems[:1]]))
    notes = []
    beside = paths[0].parent / re.sub("results?", "status", paths[0].name)
    if len(paths) == 1 and beside != paths[0] and _lacks_status(entries) and beside.is_file():
        with suppress(UnknownFormatError):
            [status] = read_label_files(beside)
            if status.format == "aplose-status":
                entries, problems = entries + status.entries, problems + status.problems
                notes.append(f"Who finished which segment was read from {beside.name}.")
    # A box may carry the name of another segment than its own, whose weak labels have the right one.
    names = {audio_of(x): x.file for x in entries if x.kind == "weak" and x.by_time}
    entries = [x._replace(file=names.get(audio_of(x), x.file)) if x.by_time else x for x in entries]
    targets, number = by_name(x.target for x in entries)
    entries = [x._replace(target=targets[number[x.target]]) for x in entries]
    meant = [x for x in interpret(entries) if x.kind != "detection"]
    named = [x for x in meant if x.annotator]
    if not any(x.kind == "label" and x.target for x in named):
        raise ListenpostError(
            "No label names its annotator. Add an annotator column, or give a file or folder for each person."
        )
    lacks_status = _lacks_status(entries) and not all_reviewed
    notes += [] if all_reviewed else _assumptions(named, lacks_status)
    if nameless := sum(x.kind == "label" and not (x.annotator and x.target) for x in meant):
        notes.append(f"{nameless} label(s) name no annotator or no target, and were left out.")
    return Labelled(named, [x for x in entries if x.kind == "weak"], lacks_status, notes, problems)


def purpose_of(entry: Entry) -> str:
    """Our export says which rows are a "second pass", an "expert"'s or a lead's "ruling"."""
    return dict(entry.extras).get("purpose", "")


def _lacks_status(entries: list[Entry]) -> bool:
    return any(x.by_time for x in entries) and not any(x.kind == "reviewed" for x in entries)


def _assumptions(named: list[Entry], lacks_status: bool) -> Iterator[str]:
    if lacks_status:
        yield (
            "Without APLOSE's task status, a person counts as having looked only at segments where they "
            "marked something. Give the status file too."
        )
    looked = {(x.file, x.annotator.casefold()) for x in named if x.exhaustive}
    if len(looked) < len({file for file, _ in looked}) * len({name for _, name in looked}):
        yield (
            "Someone with no row in a recording counts as not having looked at it. "
            "If everyone went through every recording, say --all-reviewed."
        )


def _authors(paths: list[Path]) -> list[str]:
    """Where several are given, rows that name no annotator are by the file or folder that holds them."""
    stems = [path.stem for path in paths]
    if len(paths) == 1:
        return [""]
    return stems if len({stem.casefold() for stem in stems}) == len(paths) else [x.as_posix() for x in paths]


def find_name(name: str, names: Sequence[str], what: str) -> int:
    for place, other in enumerate(names):
        if fold(other) == fold(" ".join(name.split())):
            return place
    raise ListenpostError(f'No {what} is named "{name}". There are: {", ".join(names[:20])}.')
