"""Drawing, weighting and estimating, on simulated scores with known truth."""

from dataclasses import replace

import numpy as np
import pytest

from listenpost_models.audit import pooling
from listenpost_models.audit.designs import draw_sample
from listenpost_models.audit.estimating import Sample, estimate, estimate_quickly
from listenpost_models.audit.shifts import FEWEST_DAYS, find_shift
from listenpost_models.audit.telling import score_text
from listenpost_models.audit.thresholds import threshold_for
from listenpost_proto.errors import ListenpostError
from tests.models.streams import FIGURES, Devices, Known, audit_archive, steady_days, stream, summary


@pytest.fixture(scope="module")
def days():
    """As many calls as in 100 real days, among fewer other frames."""
    return stream(20, np.random.default_rng(0), frames=10_000, calls=0.015)


def draw(scores, design="ours", labels=2000, seed=0, parts=7):
    return draw_sample(lambda: np.array_split(scores, parts), 0.8, design, labels, seed)


def sample_from(days, seed=0, design="ours"):
    scores, truth = (np.concatenate([getattr(day, name) for day in days]) for name in ("scores", "truth"))
    one = draw(scores, design, seed=seed, parts=1)
    in_range, answer = one.score >= one.range_from, truth[one.frame].astype(float)
    return Sample(one.stratum, one.weight, one.score >= 0.8, in_range, answer), one, scores, truth


@pytest.mark.parametrize("design", ["ours", "van-osta", "devices"])
def test_intervals_cover_the_truth(days, design):
    """`benchmarks/audits.py` does this 1,000 times, at full size."""
    known, devices, runs = Known(days), Devices(days[:8]), []
    for seed in range(40):
        if design == "devices":
            random = np.random.default_rng([seed, 1])
            found, range_from = devices.audit(
                100, 2000, seed, lambda n, share, r=random: r.permutation(n)[: int(n * share)]
            )
        else:
            found, range_from = audit_archive(days, design, 2000, seed)
        runs.append((found, (Known(days[:8]) if design == "devices" else known).figures(range_from)))
    figures = summary(runs)
    assert all(figures[name]["covered"] >= 0.85 for name in FIGURES), figures
    assert figures["precision"]["half width"] < 0.045
    recall = figures["in_range_recall"]
    assert (
        abs(recall["weighted"] - recall["true"]) < 0.015 < 0.04 < abs(recall["unweighted"] - recall["true"])
    )


def test_our_design_has_the_published_strata_and_a_small_one_is_taken_whole():
    scores = np.r_[np.linspace(0, 0.79, 99_000), np.linspace(0.8, 1, 1000), [np.nan] * 500]
    np.random.default_rng(0).shuffle(scores)
    one = draw(scores)
    assert one.sizes.tolist() == [92_000, 4000, 2000, 1000] + [200] * 5
    assert np.bincount(one.stratum).tolist() == [200, 400, 400, 400] + [120] * 5
    assert (scores >= one.range_from).sum() == 8000
    parts = np.array_split(scores, 7)
    assert [parts[part][frame] for part, frame in zip(one.part, one.frame, strict=True)] == one.score.tolist()
    assert (np.searchsorted(one.lows, one.score, "right") - 1 == one.stratum).all()
    assert sorted(draw(scores, parts=1).score) == sorted(one.score) != sorted(draw(scores, seed=1).score)
    assert np.bincount(draw(scores, labels=5000).stratum).tolist() == [600, 1200, 1200, 1000] + [200] * 5


def test_van_ostas_design_takes_500_from_each_bin_or_all():
    one = draw(
        np.r_[np.full(9000, 0.001), np.full(600, 0.555), np.linspace(0.99, 1, 100)], "van-osta", 50_000
    )
    assert (one.sizes.tolist(), np.bincount(one.stratum).tolist()) == ([9000, 600, 100], [500, 500, 100])
    assert one.weight.sum() == pytest.approx(9700)


@pytest.mark.parametrize("design", ["ours", "van-osta"])
def test_any_scores_give_a_sample_that_stands_for_every_heard_frame(design):
    random = np.random.default_rng(0)
    for _ in range(60):
        count = random.integers(1, 3000)
        scores = np.r_[
            (random.random(count) ** random.choice([0.05, 1, 30])).round(random.choice([0, 1, 9])), 1, np.nan
        ]
        one = draw(random.permutation(scores), design, 200)
        assert one.weight.sum() == pytest.approx(count + 1)
        assert len(set(zip(one.part, one.frame, strict=True))) == len(one.frame) <= 200
        assert one.range_from <= 0.8
    with pytest.raises(ListenpostError, match=r"flags no frame|silence"):
        draw(np.full(10, np.nan), design)


def test_the_interval_is_the_methods_beta_binomial():
    sample = Sample(np.zeros(40, int), np.full(40, 25.0), *np.ones((2, 40), bool), (np.arange(40) < 30) * 1.0)
    random = np.random.default_rng(5)
    expected = np.percentile(30 + random.binomial(960, random.beta(30.5, 10.5, 200_000)), [2.5, 97.5]) / 1000
    found = estimate(sample).precision
    assert (found.value, [found.low, found.high]) == (0.75, pytest.approx(expected, abs=0.005))
    whole = estimate(replace(sample, weight=np.ones(40))).precision
    assert whole.low == whole.high == 0.75


@pytest.mark.parametrize("design", ["ours", "van-osta"])
@pytest.mark.parametrize("threshold", [0.8, 0.935])
def test_limits_from_moments_are_those_of_the_replicates(days, design, threshold):
    """Also where the threshold cuts through a stratum, and where nothing is left to chance."""
    sample, one, *_ = sample_from(days, design=design)
    sample = replace(sample, flagged=one.score >= threshold)
    drawn, quick = estimate(sample, replicates=5000), estimate_quickly(sample)
    census = estimate_quickly(replace(sample, weight=np.ones(2000)), np.arange(0, 2000, 2))
    for name in FIGURES:
        slow, fast, exact = (getattr(found, name) for found in (drawn, quick, census))
        assert fast.value == slow.value
        assert (fast.low, fast.high) == pytest.approx((slow.low, slow.high), abs=0.1 * (slow.high - slow.low))
        assert exact.low == exact.value == exact.high


def test_unanswered_frames_are_not_noes_and_an_unanswered_stratum_gives_no_figure(days):
    sample = sample_from(days)[0]
    whole = estimate(sample)
    half = estimate(replace(sample, answer=np.where(np.arange(2000) % 2, np.nan, sample.answer)))
    assert half.precision.low < whole.precision.low < whole.precision.high < half.precision.high + 0.02
    assert half.precision.value == pytest.approx(whole.precision.value, abs=0.04)
    lacking = estimate(replace(sample, answer=np.where(sample.stratum == 1, np.nan, sample.answer)))
    assert lacking.precision.value == whole.precision.value
    assert (lacking.in_range_recall.value, lacking.in_range_recall.reason) == (
        None,
        "a stratum has no answer yet",
    )


def test_a_subgroups_intervals_and_a_thresholds_precision_hold(days):
    covered, errors, is_sure = [], [], []
    for seed in range(20):
        sample, one, scores, truth = sample_from(days, seed)
        is_here = np.arange(len(scores)) < 50_000
        found = estimate_quickly(sample, np.flatnonzero(is_here[one.frame]))
        true_calls = (truth & is_here & (scores >= one.range_from)).sum()
        covered += [found.precision.low <= truth[is_here & (scores >= 0.8)].mean() <= found.precision.high]
        covered += [found.calls_in_range.low <= true_calls <= found.calls_in_range.high]
        if seed < 6:
            advice = threshold_for(sample, one.score, 0.9)
            errors.append(truth[scores >= advice.likely.score].mean() - 0.9)
            is_sure.append(truth[scores >= advice.sure.score].mean() >= 0.9)
    assert np.mean(covered) >= 0.85
    assert (np.abs(errors).max() < 0.04, all(is_sure)) == (True, True)
    assert [score_text(one) for one in (0.8, 0.57, 0.999987654, 1.23456e-5, 0, 1)] == [
        "0.8", "0.57", "0.9999876", "0.0000123", "0", "1",
    ]  # fmt: skip


def test_a_clip_stands_for_its_own_day_and_for_days_whose_clips_were_lost():
    sizes = np.array([[1000, 0, 0, 0, 90], [3000, 0, 0, 0, 10], [4000, 0, 0, 0, 0]])
    weights = pooling.pooled_weights(np.array([0, 0, 0, 1, 1]), np.array([0, 4, 4, 0, 4]), sizes)
    assert weights.tolist() == [2000, 45, 45, 6000, 10]


def test_steady_days_seldom_seem_to_shift_and_a_flood_or_a_deaf_microphone_does():
    random = np.random.default_rng(0)
    seasons = [steady_days(45, random) for _ in range(25)]
    shifts = [find_shift(one[: day + 1]) for one in seasons for day in range(FEWEST_DAYS, 45)]
    assert sum(map(bool, shifts)) <= 0.01 * len(shifts)
    usual = seasons[0][:14]
    flood, deaf = (
        find_shift(np.r_[usual, [day]]) for day in ([76_000, 3000, 300, 60, 16_000], [96_000, 0, 0, 0, 0])
    )
    assert (flood.share > 100 * flood.usual, deaf.share) == (True, 0)
    assert find_shift(np.r_[usual, [[5000, 3000, 300, 60, 1600]]]) is None, "only part of a day"
    assert find_shift(np.r_[usual[:4], [[96_000, 0, 0, 0, 0]]]) is None, "too few days"
