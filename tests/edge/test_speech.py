"""Synthetic voices in real soundscapes must be withheld, and real birds and whales must not."""

import csv
import io
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
import soundfile
import soxr

from listenpost_edge.pipeline.speech import SpeechFilter
from listenpost_edge.recorders.audio import open_audio
from listenpost_server.fleet.files import speech_model_path
from listenpost_server.results.tables import ClipRow, DetectionRow
from listenpost_server.review.tables import Task
from tests.stack import Server
from tests.support import THOROUGH, beeps, missing, tone_detector, wait_until, write_audio

CLIP_S = 3.6
VOICES = ("en-us", "en-gb+f2", "en-gb-scotland+m3", "en-us+f4", "es+m1", "de+f1", "fr+m7", "pt+f3")
SENTENCES = (
    "The gate by the lower field is open again.",
    "Did you remember to bring the spare batteries?",
    "We should turn back before it gets dark.",
    "Meet me at the car at half past four.",
    "I think there is something in that tree.",
)


@dataclass
class InMemory:
    samples: np.ndarray
    sample_rate: int

    def read(self, start, stop):
        return self.samples[start:stop, None]


@pytest.fixture(scope="module")
def speech_filter():
    return SpeechFilter(speech_model_path().read_bytes())


def speak(sentence, voice, rate):
    command = [shutil.which("espeak-ng") or missing("espeak-ng"), "--stdout", "-v", voice, sentence]
    samples, spoken_rate = soundfile.read(io.BytesIO(subprocess.check_output(command)), dtype="float32")
    return soxr.resample(np.trim_zeros(samples), spoken_rate, rate)


def mix(background, voice, decibels, offset):
    voice = voice[: len(background) - offset] * background.std() / voice.std() * 10 ** (decibels / 20)
    return background + np.pad(voice, (offset, len(background) - offset - len(voice)))


def test_speech_in_real_soundscapes_is_withheld(shared_data, speech_filter):
    random = np.random.default_rng(0)
    scenes = [
        soundfile.read(path, dtype="float32") for path in sorted(shared_data.glob("background/audio/*"))
    ]
    repeats = 4 if THOROUGH else 1
    withheld = {5: [], 0: [], -5: [], -15: [], -np.inf: []}
    for index, (sentence, voice) in enumerate([(s, v) for s in SENTENCES for v in VOICES] * repeats):
        scene, rate = scenes[index % len(scenes)]
        background = scene[random.integers(len(scene) - round(CLIP_S * rate)) :][: round(CLIP_S * rate)]
        spoken, offset = speak(sentence, voice, rate), random.integers(round(1.5 * rate))
        for decibels, outcomes in withheld.items():
            clip = InMemory(mix(background, spoken, decibels, offset), rate)
            outcomes.append(speech_filter.holds_speech(clip, 0, (0, CLIP_S)))
    shares = {decibels: float(np.mean(outcomes)) for decibels, outcomes in withheld.items()}
    print(f"withheld of {len(withheld[0])} clips, by dB: {shares}")
    assert shares[5] >= 0.98
    assert shares[0] >= 0.95
    assert shares[-np.inf] < 0.05, "the soundscapes alone must pass, or the shares above mean nothing"


@pytest.mark.parametrize(("folder", "most"), [("birds", 0.02), ("whale-clips", 0.03)])
def test_animal_calls_are_seldom_withheld(shared_data, speech_filter, folder, most):
    with (shared_data / folder / "annotations.csv").open() as file:
        names = sorted({row["file"] for row in csv.DictReader(file)})
    withheld = []
    for name in names[:: 1 if THOROUGH else 4]:
        with open_audio(shared_data / folder / "audio" / name) as audio:
            withheld.append(speech_filter.holds_speech(audio, 0, (0, audio.length / audio.sample_rate)))
    print(f"{folder}: {sum(withheld)} of {len(withheld)} withheld")
    assert np.mean(withheld) < most


def test_a_clip_with_speech_stays_on_the_device_and_its_detection_does_not(tmp_path):
    samples = beeps(30, at=[5.1, 20.1], level=0.05) / 32768
    voice = speak(SENTENCES[0], "en-us", 16000)
    samples[19 * 16000 :][: len(voice)] += voice * 0.03 / voice.std()
    with Server(tmp_path) as server:
        server.log_in().release(tone_detector())
        agent = server.add_agent()
        write_audio(agent.watched / "20240501_060000.wav", samples)
        agent.start()
        wait_until(lambda: server.count(ClipRow, ClipRow.reason == "audit"))
        wait_until(lambda: agent.metric("outbox_messages") == 0)
        detections = server.rows(DetectionRow)
        assert [one.withheld for one in detections if one.start < 5.1 < one.end] == [False]
        assert [one.withheld for one in detections if one.start < 20.1 < one.end] == [True]
        spoken = server.rows(ClipRow, ClipRow.start < 20.5, ClipRow.end > 20)
        assert {clip.sha256 for clip in spoken} == {None}
        assert server.count(Task) > server.count(Task, Task.clip_id.in_([clip.id for clip in spoken])) == 0
        assert "Withheld: speech" in server.admin.get("/detections").text
