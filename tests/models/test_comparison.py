import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from listenpost_edge.pipeline.detector import Detector
from listenpost_models.comparison import Evidence, compare_detectors, compare_scores
from listenpost_models.material import LabelledAudio
from listenpost_proto.labels import Label, ReviewedSpan
from tests.support import FRONT_END, beeps, tone_detector, write_audio


def simulate(seed, first_skill, second_skill, frames=1200):
    random = np.random.default_rng(seed)
    truth = (random.random(frames) < 0.05).astype(float)
    scores = [(truth * skill + random.normal(size=frames)).round(1) for skill in (first_skill, second_skill)]
    return truth, random.choice([1.0, 3.0], frames), np.arange(frames) // 20, *scores


def test_average_precision_is_the_weighted_one_also_with_ties():
    truth, weights, blocks, first, second = simulate(0, 1, 3)
    figures = compare_scores(truth, weights, blocks, first, second, calls=50)
    assert figures.current == pytest.approx(average_precision_score(truth, first, sample_weight=weights))
    assert figures.candidate == pytest.approx(average_precision_score(truth, second, sample_weight=weights))
    assert figures.verdict == "better"
    assert compare_scores(truth, weights, blocks, second, first, calls=50).verdict == "worse"


def test_equal_detectors_are_seldom_told_apart():
    verdicts = [compare_scores(*simulate(seed, 2, 2), calls=50).verdict for seed in range(40)]
    assert verdicts.count("no clear difference") >= 35


@pytest.mark.parametrize("frame_s", [0.5, 1.0])
def test_a_candidate_may_have_other_frames_but_not_fewer_targets(tmp_path, frame_s):
    starts = [2.1 + 8 * index for index in range(14)]
    labels = tuple(Label(target="beep", start=start, end=start + 0.3) for start in starts)
    path = write_audio(tmp_path / "a.wav", beeps(120, at=starts))
    audio = LabelledAudio(path, "a", "a", labels, (ReviewedSpan(target="beep", start=0, end=120),))
    current = Detector(tone_detector({"beep": 3300, "hoot": 1200}))
    candidate = Detector(tone_detector(front_end=FRONT_END.model_copy(update={"frame_s": frame_s})))
    figures = compare_detectors(current, candidate, [Evidence(audio)])
    assert (figures["beep"].verdict, figures["hoot"].verdict) == ("better", "worse")
    assert figures["beep"].candidate > 0.9
