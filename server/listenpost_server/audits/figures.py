"""What an audit's answers come to: in all, by site and by recorder type."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from listenpost_models.audit.estimating import Estimates, Sample, estimate
from listenpost_models.audit.telling import caveats, uncertain_answers
from listenpost_models.audit.thresholds import Advice, threshold_for
from listenpost_models.panel.ratings import VERDICTS

from ..database.base import Json
from .tables import Audit
from .units import Unit, sample_of

WANTED_PRECISION = 0.9
_SUBGROUP_REPLICATES = 1000


@dataclass(frozen=True)
class Way:
    """With uncertain answers counted one way."""

    whole: Estimates
    by_site: dict[str, Estimates]
    by_recorder_type: dict[str, Estimates]
    advice: Advice


@dataclass(frozen=True)
class Figures:
    uncertain: int
    uncertain_as_no: Way
    uncertain_as_yes: Way
    caveats: list[str]


def audit_figures(audit: Audit, units: Sequence[Unit], wanted: float = WANTED_PRECISION) -> Figures:
    """Give it `drawn_units`, so that it knows what is unanswered."""
    figures = _figures(tuple(units), audit.threshold, audit.range_from, audit.seed, wanted)
    notes = figures.caveats + audit.notes
    if audit.scope == "all":
        notes.insert(0, "The sample may hold audio that the detector trained on, which flatters it.")
    if any(one.is_simulated for one in units):
        notes.insert(0, "Some answers are from simulated annotators.")
    return replace(figures, caveats=notes)


@lru_cache(maxsize=4)
def _figures(
    units: tuple[Unit, ...], threshold: float, range_from: float, seed: int, wanted: float
) -> Figures:
    """Kept until an answer changes, as intervals for dozens of sites take seconds."""
    sample, score = sample_of(units, threshold, range_from), np.array([one.score for one in units])
    sites = np.array([one.site or "No site" for one in units])
    types = np.array([one.recorder_type or "Unknown" for one in units])

    def way(sample: Sample) -> Way:
        by_site, by_type = (
            {
                name: estimate(sample, names == name, replicates=_SUBGROUP_REPLICATES, seed=seed)
                for name in np.unique(names).tolist()
            }
            for names in (sites, types)
        )
        return Way(estimate(sample, seed=seed), by_site, by_type, threshold_for(sample, score, wanted))

    uncertain, as_no = uncertain_answers(sample), way(sample)
    as_yes = way(sample.counting_uncertain()) if uncertain else as_no
    return Figures(uncertain, as_no, as_yes, caveats(sample, as_no.whole))


def strata_of(audit: Audit, units: Sequence[Unit]) -> list[Json]:
    """Highest first, each with the frames that were `drawn`, and how many got each verdict."""
    said = Counter((one.stratum, one.verdict) for one in units)
    return [
        stratum
        | {verdict: said[number, verdict] for verdict in VERDICTS}
        | {"drawn": sum(said[number, verdict] for verdict in (*VERDICTS, None))}
        for number, stratum in enumerate(audit.strata)
        if stratum["size"]
    ][::-1]
