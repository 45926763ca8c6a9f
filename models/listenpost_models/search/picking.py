"""Which sounds to show next."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

import numpy as np

from listenpost_edge.pipeline.detector import Scores
from listenpost_edge.pipeline.frontend import Floats

from .clusters import Clusters, Indexes, find_clusters, nearest, turns
from .likeness import directions, fit_likeness
from .sounds import Answers, Sounds, space_of

GRID = 12
_SMALL_GRID, _FEW_CALLS = 4, 5
# With this many calls a first detector can be trained, and it must also be shown what to ignore.
ENOUGH_CALLS = 10
_CLUSTERS = 48
_LEAST_A_CLUSTER = 8
_MEDIAN_OF = 4000
# A cluster that nobody has visited counts as having given one call in this many reviews.
_PRIOR_REVIEWS = 20


class Atlas:
    """Sounds, at least one, laid out for picking."""

    def __init__(self, sounds: Sounds, frame_s: float) -> None:
        self.sounds, self.frame_s = sounds, frame_s
        self.space = space_of(sounds)
        self.places = self.space.place(sounds["descriptor"])
        # The median frame is mostly plain noise.
        some = self.places[:: 1 + len(sounds) // _MEDIAN_OF]
        self._noise = np.median(some, axis=0)
        self._spread = np.median(np.linalg.norm(some - self._noise, axis=1)) + np.float32(1e-9)

    @cached_property
    def clusters(self) -> Clusters:
        count = min(_CLUSTERS, 1 + len(self.sounds) // _LEAST_A_CLUSTER)
        return find_clusters(self._points(self.places), count)

    @cached_property
    def clarity(self) -> Floats:
        """How far each sound lies out in its cluster's direction. The clearest shows best what that is."""
        ways = directions(self.clusters.centres)[self.clusters.of]
        return np.asarray(((self.places - self._noise) * ways).sum(axis=1))

    def clusters_of(self, sounds: Sounds) -> Indexes:
        return nearest(self._points(self.space.place(sounds["descriptor"])), self.clusters.centres).of

    def count_by_cluster(self, sounds: Sounds) -> Indexes:
        return np.bincount(self.clusters_of(sounds), minlength=len(self.clusters.centres))

    def merit(self, answers: Answers) -> Scores | Floats:
        """Likeness to the calls, or clarity while none is known."""
        if not len(answers.yeses):
            return self.clarity
        likeness = fit_likeness(self.space, answers.yeses["descriptor"], answers.noes["descriptor"])
        return likeness.score(self.places)

    def _points(self, places: Floats) -> Floats:
        """Loud sounds are drawn in, so that they take no more clusters than faint ones; noise stays close."""
        offsets = places - self._noise
        return np.asarray(offsets / (np.linalg.norm(offsets, axis=1, keepdims=True) + self._spread))


def grid_size(answers: Answers) -> int:
    """While few calls are known each answer changes the ranking much, so it is made afresh more often."""
    return _SMALL_GRID if 0 < len(answers.yeses) < _FEW_CALLS else GRID


def search_order(atlas: Atlas, answers: Answers) -> Iterator[int]:
    """Visits to the clusters until there is a call, then the likest, and in the end some of both."""
    if not len(answers.yeses):
        return visiting_order(atlas, answers)
    likest = _unseen(atlas, answers, np.argsort(-atlas.merit(answers)))
    if len(answers.yeses) <= ENOUGH_CALLS:
        return likest
    # The least visited clusters, as it is noes that are wanted of them.
    visits = atlas.count_by_cluster(_all_of(answers))[atlas.clusters.of]
    others = np.argsort(visits + turns(atlas.clusters.of, np.argsort(atlas.sounds["lot"])), kind="stable")
    mixed = chain(islice(likest, GRID * 2 // 3), others)
    return _unseen(atlas, answers, mixed)


def visiting_order(atlas: Atlas, answers: Answers) -> Iterator[int]:
    """Every cluster in turn, returning soonest to those that gave a call."""
    of, merit = atlas.clusters.of, atlas.merit(answers)
    fresh = np.flatnonzero(~np.isin(atlas.sounds["lot"], _all_of(answers)["lot"]))
    calls, reviews = atlas.count_by_cluster(answers.yeses), atlas.count_by_cluster(_all_of(answers))
    # As if each of the cluster's sounds before this one had been a no.
    ahead = turns(of[fresh], np.argsort(-merit[fresh]))
    chance = (calls[of[fresh]] + 1 / _PRIOR_REVIEWS) / (reviews[of[fresh]] + ahead + 1)
    return _unseen(atlas, answers, fresh[np.lexsort((-merit[fresh], -chance))])


def cluster_order(atlas: Atlas, answers: Answers, cluster: int) -> Iterator[int]:
    members = np.flatnonzero(atlas.clusters.of == cluster)
    return _unseen(atlas, answers, members[np.argsort(-atlas.merit(answers)[members])])


def _all_of(answers: Answers) -> Sounds:
    return np.concatenate([answers.yeses, answers.noes, answers.others])


def _unseen(atlas: Atlas, answers: Answers, order: Iterable[int]) -> Iterator[int]:
    """One call is shown once, on any channel: no sound whose clip would share audio with an earlier one's.

    Beside a no there may yet be a call, so there only the frames that overlap it are left out.
    """
    taken = defaultdict(list)
    for sounds, frames in ((answers.yeses, 2), (answers.others, 2), (answers.noes, 1)):
        for recording, start in zip(sounds["recording"].tolist(), sounds["start"].tolist(), strict=True):
            taken[recording].append((start, frames))
    for index in order:
        near, start = taken[bytes(atlas.sounds["recording"][index])], float(atlas.sounds["start"][index])
        if all(abs(start - other) > (frames - 0.01) * atlas.frame_s for other, frames in near):
            near.append((start, 2))
            yield int(index)
