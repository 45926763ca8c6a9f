"""Each export as a stream of bytes."""

import csv
import io
import tempfile
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from listenpost_proto.base import Name
from listenpost_proto.errors import ListenpostError

from ...study import Study
from ..finding import clips_of
from ..presence.occasions import DEFAULT_DAYS, Best, Days
from ..selection import Selection
from ..sites.placing import name_key
from ..sites.tables import SiteName
from ..tallies.upkeep import catch_up
from ..totals import targets
from . import rows

Kind = Literal["detections", "effort", "histories", "clips", "occurrences"]
_ROWS_A_PIECE = 2000


class Export(Selection):
    """`days` and `best` are for histories, and `grid`, in degrees, and `scientific_name` for occurrences."""

    days: Days = DEFAULT_DAYS
    best: Best | None = None
    grid: Annotated[float, Field(ge=0, le=10)] = 0.1
    scientific_name: Name | None = None


def file_name(kind: Kind) -> str:
    return f"{kind}.{'zip' if kind == 'clips' else 'csv'}"


def export(study: Study, kind: Kind, asked: Export) -> Iterator[bytes]:
    """Raises ListenpostError at once, and not halfway through a file."""
    catch_up(study)
    _check_names(study, asked)
    if kind in ("histories", "occurrences") and "verdict" not in asked.model_fields_set:
        asked = asked.model_copy(update={"verdict": "confirmed"})
    match kind:
        case "detections":
            pieces = _csv(rows.detections(study, asked))
        case "effort":
            pieces = _csv(rows.effort(study, asked))
        case "histories":
            pieces = _csv(rows.detection_histories(study, asked, asked.days, asked.best))
        case "occurrences":
            pieces = _csv(rows.darwin_core(study, asked, asked.grid, asked.scientific_name))
        case "clips":
            pieces = _clips(study, asked)
    return chain([next(pieces)], pieces)


def _check_names(study: Study, asked: Selection) -> None:
    """A misspelt name would give an empty file, which reads as absence."""
    with study.read() as session:
        if asked.site and not session.scalar(select(SiteName).filter_by(name=name_key(asked.site))):
            raise ListenpostError(f'No site is named "{asked.site}".')
        if asked.target and asked.target not in (known := targets(session)):
            raise ListenpostError(
                f'"{asked.target}" was not listened for. The targets are: {", ".join(known)}.'
            )


def _csv(table: rows.Rows) -> Iterator[bytes]:
    while piece := list(islice(table, _ROWS_A_PIECE)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(piece)
        yield text.getvalue().encode()


class _Spout(io.RawIOBase):
    """Holds what is written until it is drained."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._held += data
        return len(data)

    def drain(self) -> bytes:
        held, self._held = bytes(self._held), bytearray()
        return held


def _clips(study: Study, selection: Selection) -> Iterator[bytes]:
    """The stored clips of the selected detections, and a table of them. None holds speech."""
    spout = _Spout()
    with zipfile.ZipFile(spout, "w") as archive, tempfile.TemporaryFile() as table:
        table.writelines(_csv(iter([("clip", "clip_start", "clip_end", "gain", *rows.DETECTION_COLUMNS)])))
        for found in rows.detections_by_group(study, selection):
            for first in range(0, len(found), _ROWS_A_PIECE):
                piece = found[first : first + _ROWS_A_PIECE]
                with study.read() as session:
                    clips = clips_of(session, [row[-1] for row in piece])
                for row in piece:
                    if (clip := clips.get(row[-1])) and clip.sha256:
                        name = f"clips/{row[-1]}.flac"
                        archive.writestr(name, study.storage.read(clip.sha256))
                        table.writelines(
                            _csv(iter([(name, clip.start, clip.end, clip.gain, *rows.safe_detection(row))]))
                        )
                        yield spout.drain()
        table.seek(0)
        with archive.open("clips.csv", "w", force_zip64=True) as entry:
            while block := table.read(2**20):
                entry.write(block)
                yield spout.drain()
    yield spout.drain()
