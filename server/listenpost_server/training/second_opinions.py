"""The verifier's opinion of each clip that a device or an archive sent."""

import logging
import threading
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

import numpy as np
from sqlalchemy import Select, exists, select
from sqlalchemy.exc import SQLAlchemyError

from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_edge.pipeline.verification import second_opinions
from listenpost_edge.recorders.audio import open_audio
from listenpost_proto.errors import ListenpostError, UnreadableError

from ..database.base import insert_new, now
from ..fleet.releases import current_release
from ..results.tables import ClipRow, SecondOpinion
from ..review.bounding import reorder_tasks
from ..storage import StorageError
from ..study import Study
from .tables import VerifierRow

log = logging.getLogger(__name__)

_AT_A_TIME = 32
_POLL_S = 1
# As when its band is higher than that of an earlier detector's clips.
_MOST_FAILURES = 1000
# A clip is stamped before it is committed, so one may appear a little way behind those already seen.
_LATE = timedelta(minutes=1)


def run_verifier(study: Study, stop: threading.Event) -> None:
    """Beside ingest and not in it, so that a slow verifier never holds up a device."""
    verifying = Verifying(study)
    while not stop.is_set():
        try:
            if verifying.step():
                continue
        except (SQLAlchemyError, StorageError) as error:
            log.error("Cannot reach the database or the storage: %s", error)
        stop.wait(_POLL_S)


class Verifying:
    """Newest clips first, and with the released detector's verifier. Older clips that have none follow."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._verifier_id: str | None = None
        self._done_until: datetime | None = None
        self._failed: set[str] = set()

    def step(self) -> int:
        """Returns how many clips it tried."""
        began = now()
        with self._study.read() as session:
            release = current_release(session)
            row = session.get(VerifierRow, release.detector.card.verifier or "") if release else None
            if row is None:
                return 0
            if row.id != self._verifier_id:
                self._verifier_id, self._done_until, self._failed = row.id, None, set()
            clips = session.scalars(self._waiting(row.card.target_names)).all()
        if len(self._failed) > _MOST_FAILURES:
            log.warning("The verifier cannot score the older clips, and leaves them.")
            clips, self._failed = [], set()
        if not clips:
            self._done_until = began - _LATE
            return 0
        self._verify(clips, self._study.storage.path(row.sha256))
        return len(clips)

    def _waiting(self, targets: list[str]) -> Select[ClipRow]:
        query = select(ClipRow).where(
            ClipRow.sha256.is_not(None),
            ClipRow.score.is_not(None),
            ClipRow.target.in_(targets),
            ClipRow.id.not_in(self._failed),
            ~exists().where(SecondOpinion.clip_id == ClipRow.id),
        )
        if self._done_until:
            query = query.where(ClipRow.created >= self._done_until)
        return query.order_by(ClipRow.created.desc()).limit(_AT_A_TIME)

    def _verify(self, clips: Sequence[ClipRow], path: Path) -> None:
        self._study.storage.fetch(clip.sha256 or "" for clip in clips)
        opinions, scores = [], {}
        for clip in clips:
            try:
                verifier = _open(path)
                score = score_clip(verifier, clip, self._study.storage.path(clip.sha256 or ""))
            except StorageError:
                raise
            except ListenpostError as error:
                log.warning("No second opinion of clip %s: %s", clip.id, error)
                self._failed.add(clip.id)
                continue
            verdict = next(x for x in verifier.card.targets if x.name == clip.target).verdict(score)
            scores[clip.id] = score
            opinions.append(
                {"clip_id": clip.id, "verifier_id": verifier.id, "score": score, "verdict": verdict}
            )
        with self._study.write() as session:
            for opinion in opinions:
                insert_new(session, SecondOpinion, **opinion)
            reorder_tasks(session, clips, scores)


@lru_cache(maxsize=1)
def _open(path: Path) -> Detector:
    return Detector.load(path)


def score_clip(verifier: Detector, clip: ClipRow, path: Path) -> float:
    """For the clip's target, of the frame that lies nearest to the clip's own. A detector will do too."""
    column = verifier.card.target_names.index(clip.target or "")
    with open_audio(path) as audio:
        scores, _ = score_blocks(verifier, audio.sample_rate, (block[:, 0] for block in audio.blocks()))
    middle = ((clip.frame_start or 0) + (clip.frame_end or 0)) / 2 - clip.start
    frame = np.clip(round(middle / verifier.card.front_end.hop_s) - 1, 0, len(scores) - 1)
    if np.isnan(score := second_opinions(scores, verifier)[frame, column]):
        raise UnreadableError("its frame is digital silence")
    return float(score)
