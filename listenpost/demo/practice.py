"""A small synthesised season, on which to follow the tutorial."""

import csv
import zlib
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import soundfile

from listenpost_proto.errors import ListenpostError

from .soundscape import RATE, TARGET, synthesise

_SECONDS = 60
_LOOK_ALIKES = 2
_LOUDNESS = (1.5, 4)
_ZONE = "UTC+10"
_DAYS = ("20240501", "20240508", "20240515", "20240522")
_POSITIONS = {
    "Creek": (-27.389, 152.872),
    "Marsh": (-27.381, 152.884),
    "Paddock": (-27.397, 152.891),
    "Ridge": (-27.401, 152.879),
}
# The calls on each day. None is a morning on which the recorder failed.
_CALLS = {"Creek": (6, 5, 6, 5), "Marsh": (0, 5, 6, None), "Paddock": (0, 0, 0, 0), "Ridge": (5, 0, 0, 6)}
_LABELLED_SITE = "Creek"
_LABEL_COLUMNS = ("file", "start", "end", "label")


def write_practice(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise ListenpostError(f"{folder} is not empty. Name a new folder.")
        calls = {site: _record(folder / "cards" / site) for site in _CALLS}
        _write_table(folder / "labels.csv", _LABEL_COLUMNS, calls[_LABELLED_SITE])
        _write_table(folder / "truth.csv", _LABEL_COLUMNS, chain.from_iterable(calls.values()))
        sites = [(site, site, *position, _ZONE) for site, position in _POSITIONS.items()]
        _write_table(folder / "deployments.csv", ("folder", "site", "latitude", "longitude", "zone"), sites)
        example = synthesise(0, 6, calls=1, look_alikes=0, loudness=(6, 6))
        soundfile.write(folder / "example.wav", example.samples, RATE)
    except OSError as error:
        raise ListenpostError(f"Cannot write in {folder}: {error.strerror or error}") from None


def _record(card: Path) -> list[tuple[str, float, float, str]]:
    """Fills one site's card, and returns its calls. As on real cards, every site has the same file names."""
    card.mkdir(parents=True)
    rows = []
    for day, calls in zip(_DAYS, _CALLS[card.name], strict=True):
        path = card / f"{day}_060000.WAV"
        name = f"{card.name}/{path.name}"
        if calls is None:
            continue
        made = synthesise(zlib.crc32(name.encode()), _SECONDS, calls, _LOOK_ALIKES, _LOUDNESS)
        soundfile.write(path, made.samples, RATE)
        rows += [(name, start, end, TARGET) for start, end in made.calls]
    return rows


def _write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *rows])
