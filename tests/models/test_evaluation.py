"""The figures of a detector's report, against their definitions."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from listenpost_models.evaluation.accuracy import compare_rounds, measure_accuracy
from listenpost_models.evaluation.answer import answer
from listenpost_models.evaluation.people import lean_to_trainers, list_agreement, sure_frames, swap_in
from listenpost_models.evaluation.ranked import rank, ranking_statistics
from listenpost_models.evaluation.scoring import on_frames
from listenpost_models.evaluation.units import Judged, Piece, lay_out
from listenpost_models.panel.alpha import alpha, alpha_with_colleagues, alpha_with_outsider
from listenpost_models.panel.ratings import MISSING, NO, UNCERTAIN, VERDICTS, YES, from_matrix
from tests.models.material import known
from tests.models.simulated import simulated_trial


def verdict(units, said, trainers=()):
    swaps = [swap_in(units, said, trainers, weights, 0) for weights in (units.weight, units.is_known * 1.0)]
    return answer(units.count_calls(), (units.ratings.votes > 1).any(), swaps[: 1 + units.is_weighted], [])


@pytest.mark.parametrize(("frames", "tolerance"), [(300, 1e-12), (20_000, 0.003)])
def test_resampled_ranking_is_scikit_learns_with_ties_and_weights(frames, tolerance):
    rng = np.random.default_rng(0)
    truth, weights = rng.random(frames) < 0.3, rng.integers(0, 9, frames) * 1.0
    scores = (truth + rng.normal(size=frames)).round(1 if frames < 1000 else 6)
    expected = [
        measure(truth, scores, sample_weight=weights) for measure in (average_precision_score, roc_auc_score)
    ]
    assert [x.value for x in ranking_statistics(truth, scores, weights)] == pytest.approx(
        expected, abs=tolerance
    )
    figure = rank(truth, scores, weights, np.arange(frames) // 10, 0).average_precision
    assert figure.low < figure.value == pytest.approx(expected[0], abs=1e-12)


@given(st.lists(st.tuples(*[st.integers(MISSING, YES)] * 4), min_size=1, max_size=30))
def test_alpha_over_chosen_pairs_is_plain_alpha_when_all_are_chosen(columns):
    matrix = np.array(columns).T
    everyone, one = from_matrix(matrix, 3), from_matrix(matrix[:1], 3)
    assert alpha_with_colleagues(everyone, everyone).value == pytest.approx(alpha(everyone, "ordinal").value)
    # Taken twice, one judge has as many pairs with the outsider as plain alpha counts.
    twice = from_matrix(matrix[[0, 0]], 3)
    expected = alpha(from_matrix(matrix[:2], 3), "ordinal").value
    assert alpha_with_outsider(twice, matrix[1]).value == pytest.approx(expected)
    assert alpha_with_colleagues(one, one).value is None


def test_a_false_alarm_is_a_detection_that_holds_neither_a_call_nor_a_doubt():
    audio = known(Path("a"), calls=[(10.1, 10.4), (50.1, 50.4)], doubts=[(30.1, 30.4)], reviewed=[(0, 1800)])
    units = lay_out([Piece(audio)], "beep", 1.0)
    said = np.full(len(units.start), NO)
    # Over the first call and on beyond it, over the doubt, and twice over nothing.
    said[[20, 21, 22, 60, 200, 201, 202, 400]] = YES
    said[100] = UNCERTAIN
    figures = measure_accuracy(units, said / 2, said, 0)
    assert (figures.false_alarms_per_hour.value, figures.false_frames_per_hour.value) == pytest.approx(
        (4, 12)
    )
    assert (figures.calls_found.value, figures.precision.value, figures.recall.value) == (0.5, 1 / 8, 1 / 4)
    assert figures.confusion == [[3587, 0, 6], [1, 0, 1], [2, 1, 1]]
    assert len(figures.otherwise) == 2

    [silent] = compare_rounds(units, [("Silent", said * 0.0, said * 0)], 0)
    assert (silent.mmae.value, silent.false_alarms_per_hour.high) == pytest.approx((1, 6))


def test_a_weighted_sample_counts_as_the_frames_that_it_stands_for():
    rng = np.random.default_rng(0)
    reference, weights = rng.integers(3, size=60), rng.integers(1, 6, 60)
    scores = (reference + rng.normal(size=60)) / 2

    def measured(frames, weights):
        judged = [
            Judged("beep", 0, 9 * at, 9 * at + 1, VERDICTS[reference[x]], {}, weight)
            for at, (x, weight) in enumerate(zip(frames, weights, strict=True))
        ]
        units = lay_out([Piece(known(Path("a")), judged=judged)], "beep", 1)
        said = np.digitize(scores[frames], [0.2, 0.8])
        accuracy = measure_accuracy(units, scores[frames], said, 0)
        [error] = compare_rounds(units, [("", scores[frames], said)], 0)
        figures = accuracy.average_precision, accuracy.auc, accuracy.false_alarms_per_hour, error.mmae
        [row] = list_agreement(units, said, [], sure_frames(units, None), 0)
        return accuracy, [x.value for x in figures], row.alpha.value

    drawn, whole = (
        measured(np.arange(60), weights),
        measured(np.arange(60).repeat(weights), [1] * weights.sum()),
    )
    assert drawn[0].confusion == whole[0].confusion
    assert drawn[1] == pytest.approx(whole[1])
    assert drawn[2] == pytest.approx(whole[2], abs=0.005)
    assert (drawn[0].recall.low, whole[0].recall.low > 0) == (None, True)


def test_scores_move_onto_longer_and_shorter_frames():
    scores, starts = np.array([0, 0, 0, 0, 0.9, 0, 0, 0.5]), np.arange(8) * 0.5
    assert on_frames(scores, 0.5, starts, starts + 1).tolist() == scores.tolist()
    assert on_frames(scores, 0.5, np.arange(3.0), np.arange(3.0) + 2).tolist() == [0, 0, 0.9]
    assert on_frames(scores, 0.5, np.array([2.3, 2.8]), np.array([2.5, 3.0])).tolist() == [0.9, 0]


def test_a_detector_like_the_people_is_never_failed_and_a_worse_one_never_passed():
    alike, worse = (
        Counter(verdict(*simulated_trial(300, noise, seed)).verdict for seed in range(4))
        for noise in (0.45, 0.7)
    )
    assert (alike["no"], worse["no"]) == (0, 4)
    assert alike["yes"] >= 2


@pytest.mark.parametrize(
    ("calls", "people", "trainers", "why"),
    [
        (9, 2, (), "holds 9 call"),
        (100, 1, (), "No frame was judged by two people"),
        (100, 2, (0, 1), "also labelled its training audio"),
        (25, 2, (), "a yes takes 30"),
    ],
)
def test_cannot_tell_says_why(calls, people, trainers, why):
    units, _ = simulated_trial(calls, 0, 1, people)
    said = verdict(units, units.reference, trainers)
    assert said.verdict == "cannot tell"
    assert why in said.why


def test_a_copy_of_a_careless_trainer_is_judged_by_the_others():
    units, careless = simulated_trial(200, 0.9, 0, people=3)
    ratings = from_matrix([careless, units.ratings.by(1), units.ratings.by(2)], 3)
    units = replace(units, ratings=ratings)
    assert verdict(units, careless).verdict == "yes"
    assert verdict(units, careless, [0]).verdict == "no"
    assert lean_to_trainers(units, careless, [0], 0).low > 0.3


def test_an_answer_that_hangs_on_the_weights_is_not_given():
    units, careless = simulated_trial(200, 0.9, 0)
    units = replace(units, weight=np.where(careless == units.reference, 100.0, 1))
    assert "hangs on a few frames" in verdict(units, careless).why
