from dataclasses import replace

import numpy as np
import pytest

from listenpost_edge.pipeline.frontend import band_centres
from listenpost_models.bank import load_bank
from listenpost_models.crops import Cropper
from tests.models.material import FRONT_END, RATE, boxed, judged, known, rng, sources
from tests.support import beeps, write_audio


@pytest.fixture(autouse=True)
def calls_stay_loud(monkeypatch):
    """So that `has_tone` can tell which crops hold one."""
    monkeypatch.setattr("listenpost_models.crops._FAINTEST_DB", 1000)


def draw(material, positives=200, negatives=400, **options):
    bank = load_bank(sources(material), ["beep"], FRONT_END, rng(), **options)
    crops = Cropper(bank, rng()).draw(positives, negatives)
    return crops.inputs, crops.truth[:, 0]


def has_tone(inputs, hz=2000):
    """Loud tones stand over 12 dB above their band's mean, which noise never does."""
    band = np.abs(band_centres(FRONT_END) - hz).argmin()
    return inputs[:, :, band - 9 : band + 10].max(axis=(1, 2)) > 2


def test_positives_hold_a_call_and_negatives_only_reviewed_audio_without_one(tmp_path):
    path = boxed(tmp_path / "a.wav", 30, at=[0, 5, 12, 20.1, 23, 27], level=0.9).path
    calls = [(0, 0.3), (5, 5.3), (27, 27.3)]
    inputs, truth = draw([known(path, calls, reviewed=[(0, 20)], doubts=[(12, 12.3)])])
    assert (truth[:200] == 1).mean() > 0.95
    assert (truth[200:] == 0).mean() > 0.8
    assert has_tone(inputs[truth == 1]).all()
    assert not has_tone(inputs[truth == 0]).any()


@pytest.mark.parametrize("at", [0.25, 0.9, 1.45])
def test_a_judged_frame_keeps_its_call_wherever_that_lies_and_its_context_is_left_out(tmp_path, at):
    call = judged(tmp_path / "yes.wav", beeps(2, [at], RATE, level=0.9), True)
    none = judged(tmp_path / "no.wav", beeps(2, [0.15, 1.55], RATE, level=0.9), False)
    inputs, truth = draw([call, none])
    np.testing.assert_array_equal(truth, [1] * 200 + [0] * 400)
    np.testing.assert_array_equal(has_tone(inputs), truth == 1)


def test_picked_negatives_do_not_drown_in_background(tmp_path):
    look_alike = beeps(2, [0.8], RATE, hz=3000, level=0.9)
    clips = [judged(tmp_path / f"{i}.wav", look_alike, False) for i in range(20)]
    inputs, truth = draw([boxed(tmp_path / "long.wav", 1200, at=[5]), *clips])
    assert has_tone(inputs[truth == 0], 3000).mean() > 0.12


def test_padding_does_not_give_short_files_of_calls_away(tmp_path):
    inputs, truth = draw([boxed(tmp_path / "call.wav", 0.5, at=[0.1]), boxed(tmp_path / "noise.wav", 9)])
    assert inputs[truth == 1].std(axis=2).min() > 0.1


def test_a_bank_stays_in_its_budget_and_keeps_every_rare_call_and_picked_frame(tmp_path):
    path = write_audio(tmp_path / "long.wav", beeps(600, rate=RATE), RATE)
    hundred_hours = [known(path, [(100, 100.3)] * (i < 9), [(0, 600)], recording=str(i)) for i in range(600)]
    clips = [judged(tmp_path / f"{i}.wav", beeps(2, rate=RATE), False) for i in range(30)]
    bank = load_bank(sources(hundred_hours + clips), ["beep"], FRONT_END, rng(), max_bytes=20 * 2**20)
    assert 10 * 2**20 < bank.power.nbytes + bank.evidence.nbytes < 30 * 2**20
    assert (len(bank.calls), bank.picked.sum()) == (9, 30)


def test_timing_marks_the_columns_of_a_tight_box_and_says_nothing_inside_a_judged_frame(tmp_path):
    def crops(*material):
        return Cropper(load_bank(sources(material), ["beep"], FRONT_END, rng()), rng()).draw(100, 0)

    tight = crops(boxed(tmp_path / "a.wav", 30, at=[5, 12], level=0.9))
    loud = tight.inputs.max(axis=2) > 2.5
    assert (tight.timing[:, :, 0][loud] == 1).mean() > 0.9
    assert not loud[tight.timing[:, :, 0] == 0].any()
    loose = crops(judged(tmp_path / "yes.wav", beeps(2, [0.9], RATE), True), boxed(tmp_path / "no.wav", 9))
    assert np.isnan(loose.timing).all()


def test_stripes_blank_whole_columns_and_bands_and_leave_most_of_a_crop(tmp_path):
    bank = load_bank(sources([boxed(tmp_path / "a.wav", 9, at=[5])]), ["beep"], FRONT_END, rng())
    inputs = np.ones((200, 96, 64), np.float32)
    Cropper(bank, rng()).blank_stripes(inputs)
    columns, bands = inputs.any(axis=2), inputs.any(axis=1)
    assert (inputs == columns[:, :, None] & bands[:, None, :]).all()
    for kept in (columns, bands):
        assert kept.mean(axis=1).min() >= 13 / 16
        assert 0.89 < kept.mean() < 0.93


def test_a_soft_label_is_trained_towards_its_share(tmp_path):
    audio = boxed(tmp_path / "a.wav", 30, at=[5, 12], level=0.9)
    soft = audio.labels[1].model_copy(update={"verdict": "no", "share": 0.25})
    inputs, truth = draw([replace(audio, labels=(audio.labels[0], soft))])
    assert set(truth[~np.isnan(truth)]) == {0, 0.25, 1}
    assert 60 < (truth == 0.25).sum() < 140
    assert has_tone(inputs[truth == 0.25]).all()


def test_a_loud_reference_is_also_heard_faintly_and_away_from_what_sounded_beside_it(tmp_path, monkeypatch):
    monkeypatch.undo()
    samples = beeps(3, [1], RATE, level=0.45) + beeps(3, [1], RATE, hz=3200, level=0.45, seed=1)
    reference = known(write_audio(tmp_path / "a.wav", samples, RATE), [(1, 1.3)])
    box = reference.labels[0].model_copy(update={"low_hz": 1800, "high_hz": 2200})
    inputs, truth = draw([replace(reference, labels=(box,)), boxed(tmp_path / "noise.wav", 30, seed=2)])
    peaks = inputs[truth == 1].max(axis=(1, 2))
    assert peaks.min() < 2.2 < 4 < peaks.max()
    assert 0.15 < has_tone(inputs[truth == 1], 3200).mean() < 0.45
