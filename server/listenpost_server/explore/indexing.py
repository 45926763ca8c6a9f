"""The job that describes an exploration's audio. It saves as it goes, so results come while it runs."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from listenpost_edge.scan.pools import Failure, open_pool, spread
from listenpost_models.search.sounds import (
    MOST_SOUNDS,
    PIECE_FRAMES,
    Piece,
    Sounds,
    count_frames,
    describe_piece,
    keep,
)
from listenpost_proto.base import derive_id, microseconds, sha256
from listenpost_proto.errors import UnreadableError

from ..archives.sources import Sources
from ..database.base import Json, insert_all_new
from ..jobs.queue import Work, enqueue
from ..people.tables import Person
from ..study import Study
from .audio import pages_of, seconds_of
from .knowing import answers_of, sounds_of
from .tables import Exploration, IndexedPiece

# So much is done before the page opens, as other jobs may hold the workers for hours.
FIRST_S = 3.0
_SAVE_EVERY_S = 3, 30
# Starting a worker process costs as much as describing this many frames.
_FRAMES_A_PROCESS = 5000
# Describing a frame takes about as long as reading this much, whatever its sample rate.
_BYTES_A_FRAME = 4000


class Index:
    """One run of indexing. `faults` counts the pieces that could not be read, by cause."""

    def __init__(self, study: Study, exploration_id: int) -> None:
        with study.read() as session:
            self.row = session.get_one(Exploration, exploration_id)
            self.row.known_s = seconds_of(session, self.row.archive_id)
            self._parts = [sounds_of(session, exploration_id)]
        self.front_end, self.faults, self._study = self.row.view, Counter[str](), study
        self._held, self._done = len(self._parts[0]), list[Json]()

    def waiting(self) -> Iterator[Piece | None]:
        """The pieces not yet done, and None for each file that is not there."""
        sources, is_clip = Sources(self._study), self.row.archive_id is None
        indexed = select(IndexedPiece.key).filter_by(exploration_id=self.row.id)
        for page in pages_of(self._study, self.row.archive_id):
            with self._study.read() as session:
                recordings = {file.recording_id for file in page}
                done = set(session.scalars(indexed.where(IndexedPiece.recording_id.in_(recordings))))
            for file in page:
                frames, channel = count_frames(file.seconds, self.front_end), file.channel if is_clip else 0
                place = file.recording_id, file.start, channel
                firsts = [one for one in range(0, frames, PIECE_FRAMES) if _key(*place, one) not in done]
                if not firsts:
                    continue
                path = self._study.storage.path(file.sha256) if is_clip else sources.find(file.recording_id)
                if isinstance(path, str):
                    self.faults[path] += len(firsts)
                    yield None
                    continue
                frame_bytes = _BYTES_A_FRAME + round(2 * self.front_end.hop_s * file.sample_rate)
                for first in firsts:
                    count = min(PIECE_FRAMES, frames - first)
                    yield Piece(path, first, count, count * frame_bytes, *place)

    def add(self, piece: Piece, sounds: Sounds | Failure) -> None:
        if isinstance(sounds, Failure):
            self.faults[sounds.cause] += 1
            return
        self._parts.append(sounds)
        key = _key(piece.recording, piece.origin, piece.channel, piece.first)
        self._done.append({"exploration_id": self.row.id, "recording_id": piece.recording, "key": key})
        self._held, self.row.frames = self._held + len(sounds), self.row.frames + len(sounds)
        self.row.heard_s += (piece.frames + (piece.first == 0)) * self.front_end.hop_s
        if self._held > 2 * MOST_SOUNDS:
            self._thin()

    def save(self) -> None:
        sounds = self._thin().tobytes()
        values = {name: getattr(self.row, name) for name in ("frames", "heard_s", "known_s")}
        values |= {"sounds": sounds, "version": sha256(sounds)}
        with self._study.write() as session:
            session.execute(update(Exploration).filter_by(id=self.row.id).values(values))
            insert_all_new(session, IndexedPiece, self._done)
        self._done = []

    def _thin(self) -> Sounds:
        with self._study.read() as session:
            answers = answers_of(session, self.row)
        self._parts = [np.concatenate(self._parts)]
        self._parts = [keep(self._parts[0], answers)]
        self._held = len(self._parts[0])
        return self._parts[0]


def begin_indexing(study: Study, exploration_id: int, person: Person) -> None:
    """The first seconds here and now, and the rest as a job."""
    index, deadline = Index(study, exploration_id), time.monotonic() + FIRST_S
    is_late = False
    for piece in index.waiting():
        if piece:
            try:
                index.add(piece, describe_piece(index.front_end, piece))
            except UnreadableError as error:
                index.add(piece, Failure(str(error)))
        if is_late := time.monotonic() > deadline:
            break
    index.save()
    if is_late or index.faults:
        with study.write() as session:
            resume_indexing(session, session.get_one(Exploration, exploration_id), person)


def resume_indexing(session: Session, row: Exploration, person: Person, *, afresh: bool = False) -> None:
    """`afresh` goes through all the audio again, to find what the answers since then have taught."""
    if row.job and row.job.is_active:
        return
    if afresh:
        session.execute(delete(IndexedPiece).filter_by(exploration_id=row.id))
        row.frames = row.heard_s = 0
    row.job = enqueue(session, "explore", person, exploration_id=row.id)


def index_sounds(work: Work, exploration_id: int) -> str:
    index, began = Index(work.study, exploration_id), time.monotonic()
    frames = round(max(0, index.row.known_s - index.row.heard_s) / index.front_end.hop_s)
    describe, due = partial(describe_piece, index.front_end), began + _SAVE_EVERY_S[0]
    with open_pool(None, None, 1 + frames // _FRAMES_A_PROCESS) as pool:
        for batch in spread(pool, describe, filter(None, index.waiting()), sys.maxsize):
            for piece, sounds in batch:
                index.add(piece, sounds)
            if (now := time.monotonic()) >= due:
                index.save()
                due = now + np.clip((now - began) / 4, *_SAVE_EVERY_S)
                work.progress(min(1, index.row.heard_s / index.row.known_s))
                work.give_way()
    index.save()
    causes = [cause for cause, _ in index.faults.most_common(3)]
    return f"Some recordings were left out: {'; '.join(causes)}." if causes else ""


def _key(recording: str, origin: float, channel: int, first: int) -> str:
    return derive_id(recording, microseconds(origin), channel, first)
