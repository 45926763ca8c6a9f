"""Holding an answer against the known one."""

from listenpost_models.panel import boxes

from .answers import Answer


def is_right(said: Answer, known: Answer) -> bool:
    """For boxes: each known call has a box with its label, and no box says yes to anything else."""
    if said.boxes is None or known.boxes is None:
        return said.verdict == known.verdict
    for target in {box.target for box in said.boxes + known.boxes}:
        # An uncertain box, on either side, may have a partner or not.
        for one, other in ((said, known), (known, said)):
            sure = _boxes(one, target, 0, "yes")
            if boxes.count_matches(sure + _boxes(other, target, 1))[0, 1] < len(sure):
                return False
    return True


def _boxes(answer: Answer, target: str, author: int, verdict: str | None = None) -> list[boxes.Box]:
    return [
        boxes.Box(stretch=0, start=box.start, end=box.end, annotator=author)
        for box in answer.boxes or ()
        if box.target == target and verdict in (None, box.verdict)
    ]
