"""Which of a run's frames deserve a clip, and in what order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from listenpost_proto.card import Target
from listenpost_proto.records import AUDIT_STRATA, HISTOGRAM_BINS, ClipReason
from listenpost_proto.settings import DeviceSettings

from ..pipeline.detections import yes_stretches


@dataclass(frozen=True)
class Slot:
    """One quota of a recorder-day."""

    target: str
    reason: ClipReason
    stratum: int = 0

    def quota(self, settings: DeviceSettings) -> int:
        quotas = {"uncertain": settings.uncertain_clips, "best": settings.best_clips}
        return quotas.get(self.reason, settings.audit_clips)


@dataclass(frozen=True)
class Ranking:
    """Frames that compete for a slot. The lowest rank comes first."""

    slot: Slot
    frames: NDArray[np.intp]
    ranks: NDArray[np.float64]


def rank_frames(
    scores: NDArray[np.float64],
    target: Target,
    random: np.random.Generator,
    before: float = math.nan,
    after: float = math.nan,
    most_noes: int | None = None,
) -> Iterator[Ranking]:
    """`before` and `after` are the scores of the frames on either side, where these are part of a run."""
    # Overlapping frames hold the same sound, so only the highest of them is worth a person's time.
    padded = np.nan_to_num(np.concatenate([[before], scores, [after]]), nan=-1)
    peaks = np.flatnonzero((scores > padded[:-2]) & (scores >= padded[2:]) & (scores < target.yes_from))
    # Past the uncertain frames the order runs on into the highest noes, so a quiet day still teaches.
    middle = (target.no_below + target.yes_from) / 2
    is_no = scores[peaks] < target.no_below
    most = None if most_noes is None else int(np.count_nonzero(~is_no)) + most_noes
    yield _ranking(Slot(target.name, "uncertain"), peaks, np.abs(scores[peaks] - middle) + is_no, most)

    best = np.array(list(detection_peaks(scores, target, before)), np.intp)
    yield _ranking(Slot(target.name, "best"), best, -scores[best])

    # The lowest of independent random ranks are a uniform sample, however many recordings follow.
    heard = np.flatnonzero(~np.isnan(scores))
    strata = np.digitize((scores[heard] * HISTOGRAM_BINS).astype(int), AUDIT_STRATA[1:-1])
    for stratum in np.unique(strata).tolist():
        members = heard[strata == stratum]
        yield _ranking(Slot(target.name, "audit", stratum), members, random.random(len(members)))


def detection_peaks(scores: NDArray[np.float64], target: Target, before: float = math.nan) -> dict[int, int]:
    """The highest frame of each detection, and its first. One that began earlier has had its turn."""
    return {
        first + int(scores[first:stop].argmax()): first
        for first, stop in yes_stretches(scores, target)
        if first or not before >= target.yes_from
    }


def _ranking(
    slot: Slot, frames: NDArray[np.intp], ranks: NDArray[np.float64], most: int | None = None
) -> Ranking:
    order = np.argsort(ranks, kind="stable")[:most]
    return Ranking(slot, frames[order], ranks[order])
