"""The job that trains the loop's next detector, and how many labels the last one has not seen."""

from sqlalchemy.orm import Session

from ..jobs.queue import Work
from ..review.tables import LabelRow
from ..training.batches import prepare_batch
from ..training.material import count_labels
from ..training.outline import model_card
from ..training.retrain import train_on_batch
from ..training.tables import BatchRow, DetectorRow
from .curve import measure_curve
from .options import read_options


def learn(work: Work) -> str:
    with work.study.read() as session:
        options = read_options(session)
        wishes = options.wishes(model_card(session))
    batch = prepare_batch(work.study, options.recipe, wishes, work.part(0, 0.1))
    outcome = train_on_batch(work.study, batch, work.part(0.1, 0.9))
    measure_curve(work)
    return outcome


def new_labels(session: Session, detector: DetectorRow, on_train: int) -> int:
    """Of the `on_train` labels that the training side has."""
    if batch := session.get(BatchRow, detector.batch_id or ""):
        return max(0, on_train - batch.labels)
    # The labels that came with an uploaded detector are what it learnt from.
    return count_labels(session, LabelRow.created > detector.created, LabelRow.origin != "upload")["train"]
