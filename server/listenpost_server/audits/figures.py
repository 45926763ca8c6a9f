"""What an audit's answers come to: in all, by site and by recorder type."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from listenpost_models.audit.designs import Ints
from listenpost_models.audit.estimating import Estimates, Sample, estimate, estimate_quickly
from listenpost_models.audit.telling import caveats, uncertain_answers
from listenpost_models.audit.thresholds import Advice, threshold_for
from listenpost_models.panel.ratings import VERDICTS

from ..database.base import Json
from .tables import Audit
from .units import Unit, sample_of

WANTED_PRECISION = 0.9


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
    sample, score = (
        sample_of(units, audit.threshold, audit.range_from),
        np.array([one.score for one in units]),
    )
    sites = _places([one.site or "No site" for one in units])
    types = _places([one.recorder_type or "Unknown" for one in units])

    def way(sample: Sample) -> Way:
        by_site, by_type = (
            {name: estimate_quickly(sample, places) for name, places in groups.items()}
            for groups in (sites, types)
        )
        return Way(estimate(sample, seed=audit.seed), by_site, by_type, threshold_for(sample, score, wanted))

    uncertain, as_no = uncertain_answers(sample), way(sample)
    notes = caveats(sample, as_no.whole) + audit.notes
    if audit.scope == "all":
        notes.insert(0, "The sample may hold audio that the detector trained on, which flatters it.")
    if any(one.is_simulated for one in units):
        notes.insert(0, "Some answers are from simulated annotators.")
    return Figures(uncertain, as_no, way(sample.counting_uncertain()) if uncertain else as_no, notes)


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


def _places(names: list[str]) -> dict[str, Ints]:
    """Where each name stands, in the order of the names."""
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[name].append(place)
    return {name: np.array(places[name]) for name in sorted(places)}
