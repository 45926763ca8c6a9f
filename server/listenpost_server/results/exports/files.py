"""Each export as a stream of bytes."""

import csv
import io
import logging
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import select

from listenpost_proto.base import Name
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import Pipe

from ...database.portions import portions
from ...study import Study
from ..finding import clips_of
from ..presence.occasions import Best, View
from ..selection import Selection
from ..sites.placing import name_key
from ..sites.tables import SiteName
from ..tables import ClipRow
from ..tallies.upkeep import catch_up
from ..totals import targets
from . import rows

log = logging.getLogger(__name__)

Kind = Literal["detections", "effort", "histories", "clips", "occurrences"]
_ROWS_A_PIECE = 2000


class Export(View):
    """`days` and `best` are for histories, and `grid`, in degrees, and `scientific_name` for occurrences."""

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
            pieces = _csv(rows.detection_histories(study, asked, asked.best))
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


def _csv(table: Iterable[Sequence[object]]) -> Iterator[bytes]:
    for piece in portions(table, _ROWS_A_PIECE):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(piece)
        yield text.getvalue().encode()


def _clips(study: Study, selection: Selection) -> Iterator[bytes]:
    """The stored clips of the selected detections, and a table of them. None holds speech."""
    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w") as archive, tempfile.TemporaryFile() as table:
        table.writelines(_csv([("clip", "clip_start", "clip_end", "gain", *rows.DETECTION_COLUMNS)]))
        for row, clip, audio in _with_audio(study, selection):
            archive.writestr(name := f"clips/{row[-1]}.flac", audio)
            table.writelines(_csv([(name, clip.start, clip.end, clip.gain, *rows.safe_detection(row))]))
            yield pipe.take()
        table.seek(0)
        with archive.open("clips.csv", "w", force_zip64=True) as entry:
            while block := table.read(2**20):
                entry.write(block)
                yield pipe.take()
    yield pipe.take()


def _with_audio(study: Study, selection: Selection) -> Iterator[tuple[tuple[Any, ...], ClipRow, bytes]]:
    for piece in portions(chain.from_iterable(rows.detections_by_group(study, selection))):
        with study.read() as session:
            clips = clips_of(session, [row[-1] for row in piece])
        study.storage.fetch(clip.sha256 for clip in clips.values() if clip.sha256)
        for row in piece:
            if (clip := clips.get(row[-1])) and clip.sha256:
                try:
                    yield row, clip, study.storage.read(clip.sha256)
                except FileNotFoundError:
                    log.warning("The clip of detection %s is missing from storage, and is left out.", row[-1])
