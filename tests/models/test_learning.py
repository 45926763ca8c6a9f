"""The choice of frames and the stop rule, on made-up scores."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from listenpost_models.learning.picks import Pool, peaks, pick
from listenpost_models.learning.stopping import Series, advise
from listenpost_models.ranking import curve


def pool_of(scores, recordings=None, sites=None):
    scores = np.asarray(scores, float)
    own = np.arange(len(scores))
    return Pool(scores, own if recordings is None else recordings, 0 * own if sites is None else sites)


def picked(pool, budget=50, rule="varied", calls=5):
    return pick(pool, budget, rule, calls, np.random.default_rng(0))


@given(st.lists(st.floats(0, 1), max_size=40), st.integers(0, 50), st.integers(0, 300))
def test_a_round_never_repeats_a_frame_and_spends_what_it_can(scores, budget, calls):
    pool = pool_of(scores, np.arange(len(scores)) % 3, np.arange(len(scores)) % 2)
    for rule in ("varied", "van-osta", "random"):
        chosen = picked(pool, budget, rule, calls)
        there = sum(score > 0.5 for score in scores) if rule == "van-osta" else len(scores)
        assert len(set(chosen)) == len(chosen) == min(budget, there)


def test_the_highest_scores_come_first_while_calls_are_few_and_then_every_bin_has_its_turn():
    scores = np.concatenate([np.linspace(0.99, 1, 1000), np.linspace(0.01, 0.98, 1000)])
    few, many = (scores[picked(pool_of(scores), calls=calls)] for calls in (5, 500))
    assert (few > 0.99).sum() >= 44
    assert np.histogram(many, np.linspace(0.5, 1, 6))[0].min() >= 7
    assert (few <= 0.5).sum() == (many <= 0.5).sum() == 5


def test_neither_one_recording_nor_one_site_fills_a_round():
    scores, own = np.linspace(0.49, 0, 1000), np.arange(1000)
    cicadas = np.where(own < 100, -1, own)
    assert 5 <= (cicadas[picked(pool_of(scores, cicadas))] == -1).sum() <= 15
    sites = np.where(own < 100, 0, 1 + own % 3)
    assert min(Counter(sites[picked(pool_of(scores, sites=sites))]).values()) >= 3


def test_van_ostas_rule_takes_all_above_half_or_draws_evenly():
    scores = np.concatenate([np.full(500, 0.95), np.linspace(0.01, 0.89, 500)])
    assert set(picked(pool_of(scores), 5000, "van-osta")) == set(np.flatnonzero(scores > 0.5))
    capped = scores[picked(pool_of(scores), 50, "van-osta")]
    assert np.histogram(capped, np.linspace(0.5, 1, 6))[0].tolist() == [10] * 5


def test_a_run_of_overlapping_hits_is_one_frame():
    assert peaks(np.array([0.9, 0.1, 0.6, 0.8, 0.7, np.nan, 0.3, 0.3])).tolist() == [0, 3, 6]


@pytest.mark.parametrize(
    ("curves", "limits", "verdict", "reason"),
    [
        ({}, {}, "cannot tell", "No detector"),
        ({"a": Series(9, [None] * 3)}, {}, "cannot tell", "9 call(s), and 10 are needed"),
        ({"a": Series(10, [0.8, 0.8])}, {}, "go on", "there are 2 so far"),
        ({"a": Series(10, [0.5, 0.8, 0.8])}, {}, "go on", "+0.300 and +0.000"),
        ({"a": Series(10, [0.8, 0.8, 0.805])}, {}, "go on", "+0.005"),
        ({"a": Series(10, [0.5, 0.8, 0.804, 0.79])}, {}, "stop", "+0.004 and -0.014"),
        ({"a": Series(10, [0.8] * 3), "b": Series(10, [0.1, 0.2, 0.3])}, {}, "go on", "b: "),
        ({"a": Series(10, [0.8] * 3), "b": Series(2, [None] * 3)}, {}, "cannot tell", "b: "),
        ({}, {"labels_left": 0}, "stop", "budget"),
        ({}, {"has_audio": False}, "stop", "no frame left"),
    ],
)
def test_the_stop_rule_gives_its_reason(curves, limits, verdict, reason):
    advice = advise(curves, **limits)
    assert advice.verdict == verdict
    assert reason in advice.reason


def play(rule, seed):
    """Rounds of 25 on made-up features with 2% calls: calls found, and each model's score on other frames."""
    rng = np.random.default_rng(seed)
    truth = np.arange(12_000) % 50 == 0
    features = rng.normal(size=(len(truth), 30)) + 0.55 * truth[:, None]
    pool, labelled, scores = np.arange(4000), np.arange(0, 500, 25), []
    for _ in range(6):
        model = LogisticRegression(alpha=10).fit(features[labelled], truth[labelled])
        chances = model.predict_proba(features)[:, 1]
        scores.append(curve(truth[4000:], chances[4000:]).average_precision)
        rest = np.setdiff1d(pool, labelled)
        asked = pick(pool_of(chances[rest]), 25, rule, int(truth[labelled].sum()), rng)
        labelled = np.concatenate([labelled, rest[asked]])
    return truth[labelled].sum() - 10, scores


def test_rounds_beat_random_labelling_on_an_equal_budget_and_say_why_they_stop():
    ours, random = ([play(rule, seed) for seed in range(4)] for rule in ("varied", "random"))
    assert min(found for found, _ in ours) > 5 * max(found for found, _ in random)
    assert np.mean([scores[-1] for _, scores in ours]) > np.mean([scores[-1] for _, scores in random]) + 0.03
    assert advise({"call": Series(160, ours[0][1])}, labels_left=0) == (
        "stop",
        "The budget of labels is spent.",
    )
