"""The job that trains a candidate on a batch and compares it with the current detector."""

from sqlalchemy import select

from listenpost_models.training import train_detector

from ..jobs.queue import Work
from .batches import load_batch
from .detectors import add_detector, add_verifier
from .gate import compare_with_current
from .tables import DetectorRow


def retrain(work: Work, batch: str) -> str:
    study = work.study
    with study.read() as session:
        candidate = session.scalar(select(DetectorRow).filter_by(batch_id=batch).limit(1))
    if candidate:
        outcome = f"No label has changed since detector {candidate.number} was trained."
    else:
        frozen = load_batch(study, batch)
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
            progress=lambda share: work.progress(0.9 * share),
        )
        if trained.verifier:
            add_verifier(study, trained.verifier, "The candidate's verifier")
        candidate = add_detector(study, trained.detector, "The candidate", batch)
        outcome = f"Trained detector {candidate.number} on {len(frozen.clips)} labelled clips."
        if causes:
            outcome += f" Left out {len(causes)}, the first because {causes[0]}."
    return f"{outcome} {compare_with_current(study, candidate)}"
