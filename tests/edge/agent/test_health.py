import shutil

import numpy as np
import pytest
import soundfile

from listenpost_edge.agent.health.levels import Sound
from listenpost_edge.recorders.survey import survey
from listenpost_proto.heartbeat import Health, troubles
from tests.edge.agent.field import NO_NOTES

NOISE = np.random.default_rng(0).normal(0, 1, 48000)


def sound_of(samples):
    sound = Sound()
    for block in np.array_split(samples, 4):
        sound.add(block)
    return sound


@pytest.mark.parametrize(
    ("samples", "is_dead", "is_stuck"),
    [
        (NOISE * 2, False, False),
        (NOISE * 0, True, False),
        (NOISE * 0.3 + 500, True, False),
        (NOISE * 0 + 500, False, True),
        (np.tile(NOISE[:480], 100) * 300, False, True),
    ],
)
def test_dead_and_stuck_microphones(samples, is_dead, is_stuck):
    sound = sound_of(samples.round().astype(np.int16))
    assert (sound.is_dead, sound.is_stuck) == (is_dead, is_stuck)


def test_level_and_clipping_in_either_sample_format():
    assert sound_of((NOISE * 327.68).astype(np.int16)).level_dbfs == pytest.approx(-40, abs=0.1)
    assert sound_of((NOISE * 0.01).astype(np.float32)).level_dbfs == pytest.approx(-40, abs=0.1)
    loud = sound_of((NOISE * 16384).clip(-32768, 32767).astype(np.int16))
    assert loud.clipped_ratio == pytest.approx(0.0455, abs=0.003)
    assert [one.advice for one in troubles(Health(clipped_ratio=loud.clipped_ratio))] == ["Lower the gain."]


def test_real_soundscapes_raise_no_alarm(shared_data):
    paths = [path for name in ("background", "warbler") for path in (shared_data / name).rglob("*.flac")]
    paths += list((shared_data / "background").rglob("*.[wW][aA][vV]"))
    assert paths
    for path in paths:
        sound = sound_of(soundfile.read(path, 2**19, dtype="int16", always_2d=True)[0][:, 0])
        assert (sound.is_dead, sound.is_stuck) == (False, False), path


def test_the_recorders_battery_and_temperature_come_from_its_files(field, shared_data):
    surveyed = (survey(path, NO_NOTES) for path in sorted((shared_data / "recorders").rglob("*.WAV")))
    facts = next(one for one in surveyed if one["temperature_c"] and (one["sample_rate"] or 0) >= 8000)
    field.release()
    field.watch()
    shutil.copy(facts["path"], field.card)
    field.run(3)
    field.now += 100
    health = field.health()
    assert (health.battery_volts, health.temperature_celsius) == (facts["battery_v"], facts["temperature_c"])
    assert health.recorder == facts["recorder_id"]
    assert 100 <= health.since_audio_seconds <= 103
