"""Groups of models, all trained with the same settings and tested on the same frames."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from ..evaluation.ranked import Points, points_of, ranking_statistics
from ..panel.bootstrap import Estimate, replicates_of, with_limits
from ..panel.ratings import Floats
from ..ranking import curve
from .frames import Frames
from .learning import learn_and_score
from .plans import Plan
from .results import Score

REPLICATES = 1000
AP = "Average precision"
_MEASURES = (AP, "AUC")


@dataclass(frozen=True, eq=False)
class Models:
    """`values` is shaped (models, measures), and `replicates` (models, measures, replicates)."""

    values: Floats
    replicates: Floats
    curves: Points | None


class Bench:
    """Trains groups of models, and compares them."""

    def __init__(self, frames: Frames, plan: Plan, total: int, progress: Callable[[float], None]) -> None:
        self.frames, self.plan, self.rng = frames, plan, np.random.default_rng(plan.seed)
        self._done, self._total, self._progress = 0, total, progress
        self._blocks = len(np.unique(frames.blocks))

    def train(self, labels: Iterable[Floats], seed: int | None = None) -> Models:
        """Two groups with the same `seed` start from the same weights, model by model."""
        frames, values, replicates, curves = self.frames, [], [], []
        seed = int(self.rng.integers(2**31)) if seed is None else seed
        for place, targets in enumerate(labels):
            # Labels that lack calls, or all else, teach nothing: every frame gets the same score.
            logits = np.zeros(len(frames.truth))
            if np.nansum(targets) and np.nansum(1 - targets):
                logits = learn_and_score(frames, targets, self.plan.steps, seed + place)
            ranked = curve(frames.truth, logits, frames.weights)
            curves.append(points_of(ranked))
            values.append([ranked.average_precision, ranked.auc])
            statistics = ranking_statistics(frames.truth, logits, frames.weights)
            replicates.append(
                [replicates_of(x, frames.blocks, REPLICATES, self.plan.seed) for x in statistics]
            )
            self._done += 1
            self._progress(min(self._done / self._total, 1))
        return Models(np.array(values), np.array(replicates), curves[0])

    def scores(self, own: Models, other: Models | None = None, is_paired: bool = False) -> dict[str, Score]:
        scores = {}
        for column, name in enumerate(_MEASURES):
            each, drawn = own.values[:, column].tolist(), own.replicates[:, column]
            gap = None
            if other and is_paired:
                gaps = self._means(drawn - other.replicates[:, column])
                gap = self._estimate(fmean(each) - other.values[:, column].mean(), gaps)
            elif other:
                gaps = self._means(drawn) - self._means(other.replicates[:, column])
                gap = self._estimate(fmean(each) - other.values[:, column].mean(), gaps)
            mean = self._estimate(fmean(each), self._means(drawn))
            scores[name] = Score(mean, gap, each, stdev(each) if len(each) > 1 else None)
        return scores

    def _means(self, replicates: Floats) -> Floats:
        """Each replicate draws the models afresh too, since panels and trainings vary as test audio does."""
        drawn = self.rng.integers(len(replicates), size=replicates.shape)
        return np.asarray(np.take_along_axis(replicates, drawn, axis=0).mean(axis=0))

    def _estimate(self, value: float, replicates: Floats) -> Estimate:
        return with_limits(float(value), replicates, self._blocks)
