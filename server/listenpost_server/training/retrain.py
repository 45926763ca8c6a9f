"""The jobs that freeze a batch, and that train a candidate on one and put it to the gate."""

from collections.abc import Callable

from sqlalchemy import select

from ..jobs.queue import Work
from ..study import Study
from .batches import load_batch, prepare_batch
from .detectors import add_detector, add_verifier
from .gate import compare_with_current
from .outline import Wishes
from .tables import DetectorRow


def make_batch(work: Work, recipe: str | None) -> str:
    return f"Batch {prepare_batch(work.study, recipe, Wishes(), work.progress)[:8]} is ready to download."


def retrain(work: Work, batch: str | None = None, recipe: str | None = None) -> str:
    """On that batch, or else on a new one."""
    batch = batch or prepare_batch(work.study, recipe, Wishes(), work.part(0, 0.1))
    return train_on_batch(work.study, batch, work.part(0.1, 0.9))


def train_on_batch(study: Study, batch: str, progress: Callable[[float], None]) -> str:
    with study.read() as session:
        candidate = session.scalar(select(DetectorRow).filter_by(batch_id=batch).limit(1))
    if candidate:
        outcome = f"No label has changed since detector {candidate.number} was trained."
    else:
        candidate, outcome = _train(study, batch, progress)
    return f"{outcome} {compare_with_current(study, candidate)}".strip()


def _train(study: Study, batch: str, progress: Callable[[float], None]) -> tuple[DetectorRow, str]:
    # Only now, as torch takes seconds to load.
    from listenpost_models.training import train_detector

    frozen = load_batch(study, batch)
    study.storage.fetch(frozen.digests)
    causes: list[str] = []
    trained = train_detector(
        [clip.in_storage(study.storage) for clip in frozen.clips],
        frozen.targets,
        frozen.front_end,
        unlabelled=[clip.in_storage(study.storage) for clip in frozen.unlabelled],
        recipe=frozen.recipe,
        settings=frozen.settings,
        batch=batch,
        unreadable=lambda path, cause: causes.append(cause),
        progress=progress,
    )
    if trained.verifier:
        add_verifier(study, trained.verifier, "The candidate's verifier")
    candidate = add_detector(study, trained.detector, "The candidate")
    outcome = f"Trained detector {candidate.number} on {len(frozen.clips)} labelled clips."
    if causes:
        outcome += f" Left out {len(causes)}, the first because {causes[0]}."
    return candidate, outcome
