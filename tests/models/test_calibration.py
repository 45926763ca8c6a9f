from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from listenpost_edge.pipeline.detector import Detector
from listenpost_models.calibration import choose_context_weight, fit_scale, with_reject_band, with_thresholds
from listenpost_models.doubts import doubtful_labels
from listenpost_models.held_out import HeldOut, Scored
from listenpost_models.sources import Source
from listenpost_models.truth import UNCERTAIN
from listenpost_proto.card import Target
from tests.models.material import known, rng
from tests.support import tone_detector

BEEP = Target(name="beep")


def held_out(logits, verdicts, calls=(), is_typical=True):
    source = Source(known(Path("a.wav"), calls), 0, len(logits))
    columns = (np.array(x, float)[:, None] for x in (logits, verdicts))
    return HeldOut([Scored(source, np.arange(len(logits)) / 2, *columns, is_typical)])


def chances(spread, count=20_000):
    """Calibrated logits, and truth drawn from them."""
    random = rng()
    logits = random.normal(-spread, spread, count)
    return logits, random.random(count) < expit(logits)


def test_overconfident_logits_are_brought_back_to_chances():
    logits, truth = chances(2)
    assert fit_scale(3 * logits + 6, truth) == pytest.approx((1 / 3, -2), rel=0.05)


def test_classes_that_do_not_overlap_give_no_certainty():
    truth = np.arange(110) < 10
    slope, offset = fit_scale(np.where(truth, 9.0, -9.0), truth)
    assert expit(slope * 9 + offset) == pytest.approx(11 / 12, abs=0.01)


def test_thresholds_are_where_their_measures_are_highest():
    logits, truth = chances(5)
    target = with_thresholds(BEEP, held_out(logits, truth), 0)

    def measure(threshold, beta):
        found = expit(logits) >= threshold
        return (found & truth).sum() / (found.sum() + beta**2 * truth.sum())

    for threshold, beta in ((target.yes_from, 0.5), (target.no_below, 2)):
        assert measure(threshold, beta) > 0.99 * max(measure(x, beta) for x in np.linspace(0, 1, 50))


def test_the_reject_band_is_as_often_uncertain_as_the_annotator():
    logits, truth = chances(2, 1000)
    target = with_thresholds(BEEP, held_out(logits, np.where(np.arange(1000) < 70, UNCERTAIN, truth)), 0)
    assert [target.verdict(score) for score in expit(logits)].count("uncertain") == 70
    assert target.no_below + target.yes_from == pytest.approx(1)
    never_unsure = with_reject_band(BEEP, held_out(logits, truth), 0)
    assert (never_unsure.no_below, never_unsure.yes_from) == (0.5, 0.5)


def test_frames_that_a_detector_picked_set_no_threshold():
    assert len(held_out([1, 2], [1, UNCERTAIN], is_typical=False).typical(0)[0]) == 0


@pytest.mark.parametrize(("run", "is_used"), [(8, True), (1, False)])
def test_neighbours_count_only_where_calls_come_in_runs(run, is_used):
    random = rng()
    truth = np.repeat(random.random(4000 // run) < 0.1, run)
    weight = choose_context_weight(held_out(3 * truth + random.normal(0, 1, len(truth)), truth), [0])
    assert (weight > 0) == is_used


def test_labels_that_scores_contradict_are_listed_once_each():
    logits, verdicts = np.full(40, -5.0), np.zeros(40)
    logits[[3, 4, 5, 20, 21]] = 4, 4, 4, 2, 3
    verdicts[[3, 4, 11, 12]] = 1
    found = doubtful_labels(
        held_out(logits, verdicts, [(2.1, 2.4), (6.1, 6.4)]), Detector(tone_detector()).card
    )
    assert [(x.labelled, x.start, x.end) for x in found] == [("no", 10.5, 11.5), ("yes", 6.1, 6.4)]
