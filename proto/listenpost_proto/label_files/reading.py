"""Reading a label file, or a folder or ZIP file of them, whichever program wrote each."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from ..errors import ListenpostError
from ..folders import walk
from ..tables import MAX_TABLE_BYTES, Source, decode, read_source
from . import aplose, audacity, birdnet, kaleidoscope, ours, raven
from .entries import Entry, Hints, LabelFile

SUFFIXES = (".csv", ".tsv", ".txt")
TITLES = {
    "csv": "Listenpost CSV",
    "raven": "Raven selection table",
    "audacity": "Audacity labels",
    "aplose": "APLOSE results",
    "aplose-status": "APLOSE task status",
    "birdnet-csv": "BirdNET CSV",
    "birdnet-table": "BirdNET selection table",
    "birdnet-audacity": "BirdNET labels for Audacity",
    "birdnet-r": "BirdNET CSV for R",
    "birdnet-kaleidoscope": "BirdNET CSV for Kaleidoscope",
    "kaleidoscope": "Kaleidoscope",
}
NO_HINTS = Hints()
# Audacity has no header, and so comes last.
_READERS = (
    raven.read,
    kaleidoscope.read,
    ours.read,
    aplose.read,
    birdnet.read,
    ours.read_by_hint,
    audacity.read,
)
_PROBLEMS_SHOWN = 5


class UnknownFormatError(ListenpostError):
    """The file is in none of the label formats."""


def read_entries(path: Path, hints: Hints = NO_HINTS) -> list[Entry]:
    """Every row, for callers that must not go on without one. Any problem is an error."""
    return entries_of(read_label_files(path, hints))


def entries_of(files: list[LabelFile]) -> list[Entry]:
    problems = [problem for file in files if file.format for problem in file.problems]
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        raise ListenpostError("\n".join([*problems[:_PROBLEMS_SHOWN], *[f"and {more} more"] * (more > 0)]))
    return [entry for file in files for entry in file.entries]


def read_label_files(path: Path, hints: Hints = NO_HINTS) -> list[LabelFile]:
    """Raises if the path holds no label file. Otherwise what could not be read is among the `problems`."""
    if path.is_dir():
        files = _read_folder(path, hints)
    elif path.suffix.lower() == ".zip" and path.is_file():
        files = _read_zip(path, hints)
    else:
        return [replace(read_label_source(read_source(path), hints), folder=str(path.absolute().parent))]
    if not any(file.format for file in files):
        why = f" {files[0].problems[0]}" if files else ""
        raise UnknownFormatError(f"There is no label file in {path}.{why}")
    return files


def read_label_source(source: Source, hints: Hints = NO_HINTS) -> LabelFile:
    for read in _READERS:
        if file := read(source, hints):
            if file.format.startswith("birdnet"):
                file.entries[:] = [entry for entry in file.entries if not birdnet.is_placeholder(entry)]
            return file
    if not source.text.strip():
        raise UnknownFormatError(f"{source.name} is empty.")
    raise UnknownFormatError(
        f"{source.name} is not a label file of Raven, Audacity, APLOSE, BirdNET or Kaleidoscope, "
        "and has no header line with the columns file, start, end, label."
    )


def _read_each(loaders: Iterable[tuple[str, Callable[[], Source]]], hints: Hints) -> Iterator[LabelFile]:
    for name, load in loaders:
        try:
            yield read_label_source(load(), hints)
        except UnknownFormatError as error:
            yield LabelFile(name, "", problems=[str(error)])
        except ListenpostError as error:
            yield LabelFile(name, "unreadable", problems=[str(error)])


def _read_folder(path: Path, hints: Hints) -> list[LabelFile]:
    errors: list[OSError] = []
    found = sorted(folder / name for folder, _, names in walk(path, set(), errors.append) for name in names)
    tables = filter(_is_table, (file.relative_to(path).as_posix() for file in found if file.is_file()))
    loaders = ((name, partial(read_source, path / name, name)) for name in tables)
    return [replace(file, folder=str(path.absolute())) for file in _read_each(loaders, hints)] + [
        LabelFile(error.filename, "unreadable", problems=[f"Cannot read {error.filename}: {error.strerror}"])
        for error in errors
    ]


def _read_zip(path: Path, hints: Hints) -> list[LabelFile]:
    """Nothing is unpacked, so the names in it are never used as paths."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _is_table(member.filename)]
            if sum(member.file_size for member in members) > MAX_TABLE_BYTES:
                raise ListenpostError(f"{path.name} holds more than the limit of {MAX_TABLE_BYTES >> 20} MB")
            loaders = ((x.filename, partial(decode, x.filename, archive.read(x))) for x in members)
            return list(_read_each(loaders, hints))
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise ListenpostError(f"Cannot read {path.name} as a ZIP file: {error}") from None


def _is_table(name: str) -> bool:
    """Hidden files are what systems and editors leave behind."""
    return name.lower().endswith(SUFFIXES) and not any(x.startswith(".") for x in PurePosixPath(name).parts)
