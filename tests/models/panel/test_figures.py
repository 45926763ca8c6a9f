from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, cohen_kappa_score, roc_auc_score

from listenpost_models.panel.alpha import alpha, mmae
from listenpost_models.panel.blocks import time_blocks
from listenpost_models.panel.bootstrap import difference, estimate, estimate_between_groups
from listenpost_models.panel.boxes import Box, count_matches, group_boxes
from listenpost_models.panel.marking import marking, merge_boxes, unit_ratings
from listenpost_models.panel.merging import merge
from listenpost_models.panel.pairs import Tally, fleiss_kappa, pairs
from listenpost_models.panel.profiles import Profile, profiles
from listenpost_models.panel.ratings import MISSING, NO, UNCERTAIN, YES, from_matrix
from listenpost_models.panel.size import enough_people
from listenpost_models.panel.stopping import is_decided
from listenpost_models.panel.summary import summarise
from listenpost_models.ranking import curve

LEVELS = ("nominal", "ordinal", "interval")
MATRICES = st.integers(1, 8).flatmap(
    lambda units: st.lists(
        st.lists(st.integers(-1, 3), min_size=units, max_size=units), min_size=1, max_size=4
    )
)
BOXES = st.lists(
    st.builds(
        lambda at, start, length, who: Box(at, start, start + length, who),
        *map(st.integers, [0] * 4, (1, 9, 6, 2), strict=True),
    ),
    max_size=8,
)


def crowd(slips, units=2000, seed=0, per_block=1):
    """Simulated people, each wrong with their own chance. All units of a block are copies of one."""
    random = np.random.default_rng(seed)
    truth = random.random(units // per_block) < 0.3
    said = truth ^ (random.random((len(slips), len(truth))) < np.array(slips)[:, None])
    return np.repeat(said * YES, per_block, axis=1)


def alpha_by_definition(matrix, level):
    units = [unit for column in zip(*matrix, strict=True) if len(unit := [x for x in column if x >= 0]) > 1]
    totals = Counter(value for unit in units for value in unit)

    def distance(c, k):
        between = sum(totals[x] for x in range(min(c, k), max(c, k) + 1)) - (totals[c] + totals[k]) / 2
        return {"nominal": c != k, "interval": (c - k) ** 2, "ordinal": between**2}[level]

    observed = sum(distance(*pair) / (len(unit) - 1) for unit in units for pair in permutations(unit, 2))
    expected = sum(totals[c] * totals[k] * distance(c, k) for c in totals for k in totals)
    return 1 - (totals.total() - 1) * observed / expected if expected else None


@given(MATRICES)
def test_alpha_and_kappa_follow_their_definitions(matrix):
    ratings = from_matrix(matrix, 4)
    for level in LEVELS:
        assert alpha(ratings, level).value == pytest.approx(alpha_by_definition(matrix, level))
    for pair in pairs(ratings)[:1]:
        both = [x for x in zip(matrix[pair.reference], matrix[pair.other], strict=True) if min(x) >= 0]
        is_defined = len({value for x in both for value in x}) > 1
        assert pair.kappa == pytest.approx(
            cohen_kappa_score(*zip(*both, strict=True)) if is_defined else None
        )


@pytest.mark.parametrize(("matrix", "why"), [([[1, 1], [1, 1]], "is the same"), ([[1, -1], [-1, 0]], "two")])
def test_an_undefined_figure_is_none_with_a_reason(matrix, why):
    ratings = from_matrix(matrix, 3)
    for figure in (fleiss_kappa(ratings), *(estimate(alpha(ratings, level)) for level in LEVELS)):
        assert (figure.value, figure.low) == (None, None)
        assert why in figure.note


def test_an_interval_repeats_warns_of_few_blocks_and_counts_undefined_replicates():
    statistic = alpha(from_matrix([[0, 0, 0, 2, 2], [0, 0, 0, 2, 0]], 3))
    figure = estimate(statistic)
    assert figure == estimate(statistic) != estimate(statistic, seed=1)
    assert "only 5 blocks" in figure.note
    assert figure.undefined_replicates == pytest.approx(10_000 * 0.6**5, rel=0.15)
    assert estimate(statistic, [7] * 5).low is None


@pytest.mark.parametrize("level", LEVELS)
def test_heaping_many_blocks_gives_the_interval_of_plain_resampling(level):
    matrix = crowd([0.1, 0.2, 0.1], 2500)
    random = np.random.default_rng(1)
    matrix = np.where(random.random(matrix.shape) < 0.2, random.integers(-1, 2, matrix.shape), matrix)
    statistic = alpha(from_matrix(matrix, 3), level)
    plain = statistic.of_sums(random.multinomial(2500, [1 / 2500] * 2500, 2000) @ statistic.terms.toarray())
    figure = estimate(statistic, replicates=4000)
    assert [figure.low, figure.high] == pytest.approx(np.percentile(plain, [2.5, 97.5]), abs=0.003)


def test_blocks_keep_the_interval_honest_when_neighbours_are_alike():
    true = alpha(from_matrix(crowd([0.1, 0.1], 400_000), 3)).value
    covered = Counter()
    for seed in range(60):
        statistic = alpha(from_matrix(crowd([0.1, 0.1], 600, seed, per_block=6), 3))
        for name, blocks in (("blocks", np.arange(600) // 6), ("units", None)):
            figure = estimate(statistic, blocks, replicates=300)
            covered[name] += figure.low <= true <= figure.high
    assert covered["blocks"] >= 53
    assert covered["units"] <= 45


def test_a_difference_on_shared_units_is_surer_than_one_between_groups():
    matrix = crowd([0.1, 0.1], 900)
    worse = np.stack([matrix[0], np.where(np.arange(900) % 25, matrix[1], YES - matrix[1])])
    sides = [alpha(from_matrix(one, 3)) for one in (matrix, worse)]
    shared, apart = (
        estimate(difference(*sides), replicates=1000),
        estimate_between_groups(*sides, replicates=1000),
    )
    assert shared.value == pytest.approx(apart.value) == sides[0].value - sides[1].value
    assert apart.low < 0 < shared.low < shared.high < apart.high


def test_mmae_weighs_each_value_of_the_reference_alike():
    figure = estimate(mmae(np.array([0] * 98 + [2, 2, 1]), np.array([0] * 98 + [0, 2, MISSING])))
    assert (figure.value, figure.low, figure.high) == (0.5, 0, 1)


def test_blocks_shorten_until_there_are_enough():
    starts, every = np.arange(0, 7200.0, 60), np.ones(120, bool)
    assert time_blocks(np.arange(120) % 10, starts, every)[1] == "recordings"
    blocks, name = time_blocks(np.zeros(120, int), starts, every)
    assert (len(set(blocks)), name) == (12, "ten-minute blocks")


def test_profiles_meet_the_majority_of_the_others_and_outliers_need_twenty_calls():
    truth = crowd([0], 200)[0]
    shy, eager = np.where(np.arange(200) % 5, NO, truth), np.where(np.arange(200) % 5, truth, YES)
    found = profiles(from_matrix([truth, truth, truth, shy, eager], 3))
    assert [x.leaning for x in found] == ["balanced"] * 3 + ["conservative", "permissive"]
    assert [x.is_outlier for x in found] == [False] * 3 + [True, False]
    assert [Profile(0, 99, Tally(1, 0, missed)).is_outlier for missed in (18, 19)] == [False, True]


@pytest.mark.parametrize(
    ("slips", "enough", "words"),
    [
        ([0.03], None, "Too early"),
        ([0.03] * 3, None, "It takes 5 people"),
        ([0.03] * 8, True, "There are enough"),
        ([0.01] * 3 + [0.09] * 3, False, "moved kappa by"),
        ([0.25] * 8, False, "clearer instructions"),
    ],
)
def test_whether_more_people_would_help(slips, enough, words):
    advice = enough_people(pairs(from_matrix(crowd(slips, 10_000), 3)))
    assert advice.enough is enough
    assert words in advice.text


def test_a_curve_that_has_levelled_off_outweighs_poor_pairs():
    matrix = crowd([0] + [0.14] * 13)
    few, many = (summarise(from_matrix(matrix[:n], 3), "nominal", expert=0) for n in (4, 14))
    assert (few.plateau, few.advice.enough) == (3, False)
    assert many.advice.share_high < 0.75
    assert many.advice.enough
    assert f"a panel of {many.plateau} scores 9" in many.advice.text


def test_a_small_panel_stops_once_its_majority_is_sure():
    assert [is_decided(votes, 3) for votes in ("", "y", "yn", "yy", "yun")] == [False] * 3 + [True] * 2


def test_dawid_skene_learns_whom_to_trust():
    truth, *matrix = crowd([0, 0.02, 0.05, 0.45, 0.45, 0.45])
    right = {x: (merge(from_matrix(matrix, 3), x, NO) == truth).mean() for x in ("majority", "dawid-skene")}
    assert right["majority"] < 0.9 < 0.95 < right["dawid-skene"]


def is_same_sound(one, other):
    shared, union = (
        min(one.end, other.end) - max(one.start, other.start),
        max(one.end, other.end) - min(one.start, other.start),
    )
    return one.stretch == other.stretch and 5 * shared >= union and (shared > 0 or union == 0)


def largest_matching(ours, theirs):
    if not ours:
        return 0
    rests = (theirs[:i] + theirs[i + 1 :] for i, box in enumerate(theirs) if is_same_sound(ours[0], box))
    return max(
        [largest_matching(ours[1:], theirs), *(1 + largest_matching(ours[1:], rest) for rest in rests)]
    )


@given(BOXES, st.randoms())
def test_groups_and_matchings_keep_their_rules_in_any_order(boxes, random):
    groups = group_boxes(boxes)
    assert groups == group_boxes(random.sample(boxes, len(boxes)))
    assert sorted(box for group in groups for box in group) == sorted(boxes)
    for one, other in (pair for group in groups for pair in combinations(group, 2)):
        assert one.annotator != other.annotator
        assert is_same_sound(one, other)
    for pair in combinations(range(3), 2):
        sides = [[box for box in boxes if box.annotator == who] for who in pair]
        assert count_matches(boxes)[pair] == largest_matching(*sides)


@pytest.mark.parametrize("method", ["majority", "dawid-skene"])
def test_only_those_who_finished_a_stretch_vote_on_its_boxes(method):
    boxes = [
        Box(0, 1, 2, 0, YES, 100, 300),
        Box(0, 1.2, 2.4, 1, YES, 200, 500),
        Box(0, 1, 2, 3),
        Box(0, 7, 8, 2),
    ]
    boxes += [Box(0, 4, 5, 0, UNCERTAIN), Box(0, 4, 5, 1, UNCERTAIN), Box(1, 1, 2, 3)]
    marked = marking([(0, 60), (0, 60)], [(0, 0), (0, 1), (0, 2), (1, 3)], boxes, 4)
    merged = merge_boxes(marked, method)
    assert merged[0] == (Box(0, 1.1, 2.2, 0, YES, 150, 400), 2 / 3)
    assert [box.value for box, _ in merged[:2] + merged[3:]] == [YES, UNCERTAIN, YES]
    assert method != "majority" or merged[2].box.value == NO
    assert set(unit_ratings(marked, 1)[0].by(3)[:60]) == {MISSING}


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(1, 5)), max_size=12))
def test_ranking_with_ties_and_weights_matches_scikit_learn(rows):
    truth, scores, weights = np.array(rows, int).reshape(-1, 3).T
    ranked = curve(truth, scores, weights)
    ap = average_precision_score(truth, scores, sample_weight=weights) if truth.any() else None
    auc = roc_auc_score(truth, scores, sample_weight=weights) if len(set(truth)) == 2 else None
    assert (ranked.average_precision, ranked.auc) == pytest.approx((ap, auc))
