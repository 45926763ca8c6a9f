"""Second opinions: a detector whose highest frames are scored again by its verifier."""

from pathlib import Path

import numpy as np

from listenpost_proto.card import Card
from listenpost_proto.errors import ListenpostError

from .detector import Detector, Scores, to_scores
from .frontend import Floats

# Of the threshold for no. A frame under this has almost no chance of being turned into a yes.
_VERIFY_FROM = 0.25


class VerifiedDetector(Detector):
    def __init__(self, model: bytes, verifier: bytes) -> None:
        super().__init__(model)
        self.verifier = Detector(verifier, "The verifier")
        self._verify_from = _VERIFY_FROM * np.array([target.no_below for target in self.card.targets])

    def score(self, frames: Floats) -> Scores:
        scores = super().score(frames)
        highest = (scores >= self._verify_from).any(axis=1)
        scores[highest] = self.verifier.score(frames[highest])
        return scores


def verifier_path(detector: Path) -> Path:
    return detector.with_suffix(".verifier.onnx")


def load_verifier(detector: Path, card: Card) -> Detector:
    """The one beside that detector's file."""
    if card.verifier is None:
        raise ListenpostError(f"{detector} has no verifier. Only the recipe best trains one.")
    if not (path := verifier_path(detector)).exists():
        raise ListenpostError(
            f"There is no {path}. Training writes it beside the detector; keep them together."
        )
    if (verifier := Detector.load(path)).id != card.verifier:
        raise ListenpostError(f"{path} was not trained with {detector}")
    return verifier


def with_context(logits: Scores, weight: float) -> Scores:
    """Each of a run of frames, raised by `weight` of the way towards a neighbour that scores higher."""
    before, after = np.concatenate([logits[:1], logits[:-1]]), np.concatenate([logits[1:], logits[-1:]])
    return np.asarray((1 - weight) * logits + weight * np.fmax(logits, np.fmax(before, after)))


def second_opinions(scores: Scores, verifier: Detector) -> Scores:
    """The last step of verifying a run of frames, once all are scored."""
    if not verifier.card.context_weight:
        return scores
    limits = np.finfo(float)
    inside = scores.clip(limits.tiny, 1 - limits.epsneg)
    return to_scores(with_context(np.log(inside) - np.log1p(-inside), verifier.card.context_weight))
