"""A scan from start to end: list the files, score them, weed out copies, cut clips, write the tables."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count, takewhile
from pathlib import Path

from listenpost_proto.card import Card
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import STANDARD_OUTPUT

from ..pipeline.detector import Detector
from ..pipeline.verification import load_verifier
from ..recorders.deployments import FieldNotes
from ..recorders.find import AUDIO_SUFFIXES, SKIP_MARKER, absolute, find_recordings, no_recordings_error
from . import clips
from .copies import is_copy
from .formats import FORMATS
from .journal import Journal, open_journal
from .pools import Failure, Pool, open_pool, spread
from .rows import DetectionRow, EffortRow, FileRow, detection_rows, effort_rows, file_row
from .summary import Summary
from .tables import Tables
from .worker import Settings, examine, failed


@dataclass(frozen=True)
class Scan:
    """What the user asked for. `channel` counts from 1, and None is all of them."""

    paths: Sequence[Path]
    model: Path
    output: Path | None = None
    scores: Path | None = None
    formats: Sequence[str] = ()
    verify: bool = False
    clips: bool = False
    channel: int | None = None
    notes: FieldNotes = field(default_factory=FieldNotes)
    jobs: int | None = None
    scheduler: str | None = None

    @property
    def folder(self) -> Path | None:
        return None if self.output == STANDARD_OUTPUT else self.output

    @property
    def label_formats(self) -> list[str]:
        """The CSV files are always written."""
        return sorted({name.lower() for name in self.formats} - {"csv"})


def run_scan(
    scan: Scan,
    on_progress: Callable[[float], None] = lambda share: None,
    on_rows: Callable[[FileRow, list[DetectionRow], list[EffortRow]], None] = lambda *rows: None,
) -> Summary:
    """Raises ListenpostError for misuse. A file that cannot be read is only noted in the summary."""
    _check(scan)
    detector = Detector.load(scan.model)
    card, summary = detector.card, Summary(brief=bool(scan.folder))
    verifier = load_verifier(scan.model, card).model if scan.verify else None
    channel = scan.channel and scan.channel - 1
    settings = Settings(detector.model, channel, bool(scan.scores), scan.notes, verifier)
    try:
        with ExitStack() as stack:
            if scan.folder:
                scan.folder.mkdir(parents=True, exist_ok=True)
            journal = stack.enter_context(open_journal(scan.folder))
            _list_files(scan, journal)
            tables = Tables(stack, card, scan.output, scan.scores, scan.label_formats)
            with open_pool(scan.jobs, scan.scheduler, journal.totals()[0]) as pool:
                _score(settings, journal, pool, on_progress)
                _find_copies(journal, pool)
                if scan.clips and scan.folder:
                    summary.problems += _cut_clips(card, scan.folder, journal, pool)
            for scanned in journal.scanned():
                file, effort = file_row(scanned), effort_rows(scanned)
                detections = detection_rows(scanned, card, scan.clips)
                tables.add(scanned, file, detections, effort)
                summary.add(scanned, file, card)
                on_rows(file, *(([], []) if scanned.copy_of else (detections, effort)))
    except BrokenPipeError:
        raise
    except OSError as error:
        place = error.filename2 or error.filename or "the results"
        raise ListenpostError(f"Cannot write {place}: {error.strerror or error}") from None
    return summary


def _check(scan: Scan) -> None:
    if unknown := set(scan.label_formats) - set(FORMATS):
        raise ListenpostError(f'No format is named "{min(unknown)}". Choose from csv, {", ".join(FORMATS)}.')
    if not scan.folder and (scan.label_formats or scan.clips):
        raise ListenpostError("Clips and Raven or Audacity files need a folder for the output")
    if scan.output == scan.scores == STANDARD_OUTPUT:
        raise ListenpostError("Detections and scores cannot both go to standard output")
    taken = [scan.folder / f"{name}.csv" for name in ("detections", "effort", "files") if scan.folder]
    if scan.scores and (
        scan.scores.suffix.lower() in AUDIO_SUFFIXES
        or absolute(scan.scores) in map(absolute, [scan.model, *scan.paths, *taken])
    ):
        raise ListenpostError(f"The scores would overwrite {scan.scores}. Give them a file of their own.")
    if any(number is not None and number < 1 for number in (scan.channel, scan.jobs)):
        raise ListenpostError("The channel and the number of jobs count from 1")
    if scan.jobs and scan.scheduler:
        raise ListenpostError("With a scheduler, the cluster decides the number of jobs. Give only one.")
    if not any(map(os.path.lexists, scan.paths)):
        raise ListenpostError(f"No such file or folder: {', '.join(map(str, scan.paths))}")


def _list_files(scan: Scan, journal: Journal) -> None:
    named = [absolute(path) for path in scan.paths]
    roots = [path.parts if os.path.isdir(path) else path.parts[:-1] for path in named]  # noqa: PTH112
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*roots, strict=False))))
    for path in find_recordings(scan.paths):
        journal.add(path, _stems(absolute(path).parts[shared:] or (path.name,), anchored=not shared))
    if not journal.totals()[0]:
        raise no_recordings_error(scan.paths)


def _stems(parts: Sequence[str], anchored: bool) -> Iterator[str]:
    """Outputs mirror the folders scanned, since recorders on one schedule write the same names."""
    if anchored:
        # Several Windows drives: each becomes a folder.
        parts = ["".join(filter(str.isalnum, parts[0])), *parts[1:]]
    # Room for the endings, within the 255 bytes that a name may have.
    name = "/".join([*parts[:-1], parts[-1].encode(errors="replace")[:200].decode(errors="ignore")])
    yield os.path.splitext(name)[0]  # noqa: PTH122
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def _score(settings: Settings, journal: Journal, pool: Pool, on_progress: Callable[[float], None]) -> None:
    done, total = 0, journal.totals()[1]
    for batch in spread(pool, partial(examine, settings), journal.tasks(settings.keep_scores), total):
        journal.record((task, failed(new.cause) if isinstance(new, Failure) else new) for task, new in batch)
        done += sum(task.size for task, _ in batch)
        on_progress(done / total if total else 1)


def _find_copies(journal: Journal, pool: Pool) -> None:
    for batch in spread(pool, is_copy, journal.likely_copies(), journal.totals()[1]):
        for pair, same in batch:
            if same is True:
                journal.mark_copy(pair)


def _cut_clips(card: Card, folder: Path, journal: Journal, pool: Pool) -> Iterator[str]:
    """Yields what went wrong."""
    (folder / clips.FOLDER).mkdir(exist_ok=True)
    # The output may lie among the recordings, where the next scan would count each call again.
    (folder / clips.FOLDER / SKIP_MARKER).touch()
    tasks = _clip_tasks(absolute(folder), journal)
    for batch in spread(pool, partial(clips.cut_clips, card.front_end), tasks, journal.totals()[1]):
        for task, failure in batch:
            if failure:
                yield f"no clips: {task.path}: {failure.cause}"


def _clip_tasks(folder: Path, journal: Journal) -> Iterator[clips.ClipTask]:
    for scanned in journal.scanned():
        wanted = [
            (run.channel, found, folder / clips.clip_path(scanned.stem, run.channel, found))
            for run in scanned.result.runs
            for found in run.detections
        ]
        wanted = [clip for clip in wanted if not (scanned.resumed and clip[2].exists())]
        if wanted and not scanned.copy_of:
            yield clips.ClipTask(absolute(scanned.path), scanned.size, wanted)
