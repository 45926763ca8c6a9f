"""A detector trained on real warbler songs, judged on recording points that it never heard."""

import numpy as np
import pytest
import soundfile
import soxr
from sklearn.metrics import average_precision_score

from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_models.defaults import make_front_end
from listenpost_models.folders import label_recordings
from listenpost_models.training import train_detector
from listenpost_models.truth import frame_truth

FRONT_END = make_front_end(3.0, (2500, 10000))


@pytest.fixture(scope="module")
def warbler(shared_data):
    folder = label_recordings(
        [shared_data / "warbler" / "audio"], [shared_data / "warbler" / "annotations.csv"]
    )
    unheard = [audio for audio in folder.material if audio.path.name.startswith("W54431S25613")]
    heard = [audio for audio in folder.material if audio not in unheard]
    trained = train_detector(heard, folder.targets, FRONT_END, recipe="quick", settings={"steps": 400})
    return Detector(trained.detector), unheard


def scores(detector, material, rate=32000, gain=1.0):
    """As a 16-bit recorder at that rate and gain would have heard it."""
    found = []
    for audio in material:
        samples, original = soundfile.read(audio.path)
        recorded = np.round(soxr.resample(samples, original, rate) * gain * 32767).clip(-32768, 32767)
        found.append(score_blocks(detector, rate, [recorded.astype(np.int16)])[0][:, 0])
    return np.array(found)


def test_songs_are_found_at_the_fitted_threshold(warbler):
    detector, unheard = warbler
    found = scores(detector, unheard)
    starts = np.arange(found.shape[1]) * FRONT_END.hop_s
    truth = np.array([frame_truth(audio, detector.card.target_names[0], starts, 3.0) for audio in unheard])
    assert average_precision_score(truth.ravel(), found.ravel()) > 0.8
    is_yes = found >= detector.card.targets[0].yes_from
    print(f"precision {truth[is_yes].mean():.2f}, recall {is_yes[truth == 1].mean():.2f}")
    assert truth[is_yes].mean() > 0.75
    assert is_yes[truth == 1].mean() > 0.5


@pytest.mark.parametrize(("rate", "gain"), [(44100, 1), (48000, 1), (32000, 0.1)])
def test_the_same_sound_scores_alike_at_any_rate_and_gain(warbler, rate, gain):
    difference = np.abs(scores(*warbler, rate, gain) - scores(*warbler))
    print(f"{rate} Hz, gain {gain}: mean {difference.mean():.4f}, largest {difference.max():.4f}")
    assert difference.mean() < 0.005
    assert difference.max() < 0.06
