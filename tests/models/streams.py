"""Simulated scores with known truth, audited through the product's own drawing and estimating code."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from listenpost_edge.agent.choice import rank_frames
from listenpost_models.audit import pooling
from listenpost_models.audit.designs import draw_sample
from listenpost_models.audit.estimating import Sample, estimate
from listenpost_proto.card import Target

TARGET = Target(name="call")
# Frames of 1.8 s, as for the finch.
DAY = 96_000
CALLS = 0.0003
REPLICATES = 2000
FIGURES = ("precision", "in_range_recall", "calls_in_range")


@dataclass(frozen=True)
class Day:
    scores: np.ndarray
    truth: np.ndarray


def stream(days, random, frames=DAY, calls=CALLS):
    """Days differ in their calls and in their look-alikes, so that busy days are not like quiet ones."""
    busy, noisy = random.lognormal(0, 0.8, days), random.lognormal(0, 0.8, days)
    found = []
    for own_calls, own_noise in zip(busy / busy.mean(), noisy / noisy.mean(), strict=True):
        logits, truth = random.normal(-9, 1.2, frames), np.zeros(frames, bool)
        count, others = random.poisson(frames * calls * np.array([own_calls, 10 * own_noise]))
        places = random.choice(frames, count + others, replace=False)
        logits[places] = np.r_[random.normal(2.8, 2.6, count), random.normal(-2.5, 2.0, others)]
        truth[places[:count]] = True
        found.append(Day(expit(logits), truth))
    return found


class Known:
    """The true figures of a stream."""

    def __init__(self, days):
        self._calls = np.concatenate([day.scores[day.truth] for day in days])
        self._flagged = sum(int((day.scores >= TARGET.yes_from).sum()) for day in days)

    def figures(self, range_from):
        hits, in_range = (self._calls >= TARGET.yes_from).sum(), (self._calls >= range_from).sum()
        return dict(zip(FIGURES, (hits / self._flagged, hits / in_range, in_range), strict=True))


def sample_archive(days, design, labels, seed):
    """The answered sample, and the draw, whose parts are the days."""
    draw = draw_sample(lambda: (day.scores for day in days), TARGET.yes_from, design, labels, seed)
    truth = [days[part].truth[frame] for part, frame in zip(draw.part, draw.frame, strict=True)]
    return _sample(draw.stratum, draw.weight, draw.score, truth, draw.range_from), draw


def audit_archive(days, design, labels, seed):
    sample, draw = sample_archive(days, design, labels, seed)
    return estimate(sample, replicates=REPLICATES, seed=seed), draw.range_from


class Devices:
    def __init__(self, days):
        histograms = [np.histogram(day.scores, 100, (0, 1))[0] for day in days]
        self._sizes = np.array([pooling.stratum_sizes(one) for one in histograms])
        # To save time, a day's first 500 frames stand in for its lowest stratum. They are in no order.
        kept = [(day.scores >= pooling.LOWS[1]) | (np.arange(len(day.scores)) < 500) for day in days]
        self._days = [Day(day.scores[keep], day.truth[keep]) for day, keep in zip(days, kept, strict=True)]

    def audit(self, quota, labels, seed, drop):
        """`drop` takes a count of clips and the share to keep, and gives the places of those that arrive."""
        random, clips = np.random.default_rng(seed), []
        for pool, day in enumerate(self._days):
            own = [
                (pool, ranking.slot.stratum, day.scores[frame], day.truth[frame])
                for ranking in rank_frames(day.scores, TARGET, random, most_noes=0)
                if ranking.slot.reason == "audit"
                for frame in ranking.frames[:quota]
            ]
            # Every second day loses from a fifth to nine tenths of its clips.
            clips += [own[place] for place in drop(len(own), random.uniform(0.1, 0.8))] if pool % 2 else own
        pool, stratum, score, truth = map(np.array, zip(*clips, strict=True))
        weight = pooling.pooled_weights(pool, stratum, self._sizes)
        kept, weight = pooling.thin(weight, stratum, TARGET.yes_from, labels, seed)
        range_from = pooling.range_from(TARGET.yes_from)
        sample = _sample(stratum[kept], weight, score[kept], truth[kept], range_from)
        return estimate(sample, replicates=REPLICATES, seed=seed), range_from


def _sample(stratum, weight, score, truth, range_from):
    return Sample(stratum, weight, score >= TARGET.yes_from, score >= range_from, np.array(truth, float))


def summary(runs):
    """From each run's estimates and true figures."""
    found = {"labels": np.mean([one.labels for one, _ in runs])}
    for name in FIGURES:
        true = np.array([known[name] for _, known in runs])
        figures = [getattr(one, name) for one, _ in runs]
        value, low, high = np.array([(one.value, one.low, one.high) for one in figures]).T
        found[name] = {
            "true": true.mean(),
            "weighted": value.mean(),
            "unweighted": np.mean([getattr(one, f"unweighted_{name}", np.nan) for one, _ in runs]),
            "covered": np.mean((low <= true) & (true <= high)),
            "half width": np.mean(high - low) / 2,
            "95% of errors": np.percentile(np.abs(value - true), 95),
        }
    return found


def steady_days(count, random, spread=0.5, usual=(3000, 300, 60, 40)):
    """Frames in the devices' strata. Each day's weather, and each stratum's own luck, scale the counts."""
    weather = spread * random.standard_t(8, (count, 1)) + random.normal(0, spread / 2, (count, 4))
    high = 2 * random.poisson(np.array(usual) * np.exp(weather) / 2)
    return np.column_stack([np.maximum(0, DAY - high.sum(axis=1)), high])
