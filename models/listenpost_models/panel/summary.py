"""All the figures of agreement on one set of ratings, for the page and the command alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .alpha import Level, alpha
from .bootstrap import Estimate, estimate
from .merging import majority
from .pairs import Pair, fleiss_kappa, mean_cohen_kappa, pairs
from .profiles import Profile, profiles
from .ratings import MISSING, YES, Ratings
from .size import Advice, PanelScore, against_expert, enough_people, panel_curve, plateau


@dataclass(frozen=True)
class Summary:
    level: Level
    # Those with at least two ratings.
    units: int
    alpha: Estimate
    fleiss_kappa: Estimate
    mean_cohen_kappa: float | None
    pairs: list[Pair]
    # The rest need a value that counts as a mark.
    # The share of ratings that are marks, on which alpha and kappa depend.
    prevalence: float | None = None
    profiles: tuple[Profile, ...] = ()
    advice: Advice | None = None
    curve: tuple[PanelScore, ...] = ()
    # Only against an expert. Against their own majority, larger panels gain by sharing its members.
    plateau: int | None = None


def summarise(
    ratings: Ratings,
    level: Level,
    blocks: ArrayLike | None = None,
    *,
    expert: int | None = None,
    positive: int | None = YES,
    positions: ArrayLike | None = None,
    seed: int = 0,
) -> Summary:
    """The expert is one of the annotators, and the reference for profiles and panel sizes."""
    each, paired = pairs(ratings, positive), ratings.on(ratings.votes > 1)
    figure = estimate(alpha(ratings, level, positions), blocks, seed=seed)
    common = (
        level,
        int((ratings.votes > 1).sum()),
        figure,
        fleiss_kappa(ratings),
        mean_cohen_kappa(each),
        each,
    )
    if positive is None:
        return Summary(*common)
    if expert is None:
        reference = None
        merged = np.where(paired.votes > 0, majority(paired, ratings.values), MISSING)
        curve = panel_curve(paired, merged, positive)[:-1]
    else:
        reference = ratings.by(expert)
        curve = panel_curve(ratings.where(ratings.annotator != expert), reference, positive)
    return Summary(
        *common,
        float((paired.value == positive).mean()) if len(paired.value) else None,
        tuple(profiles(ratings, reference, positive)),
        enough_people(each) if expert is None else against_expert(enough_people(each), curve),
        tuple(curve),
        None if expert is None else plateau(curve),
    )
