"""Audio and detectors for tests that should not wait for training."""

import os
import subprocess
import sys
import time
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile
from onnx import TensorProto, helper, numpy_helper

from listenpost_edge.pipeline.frontend import band_centres
from listenpost_proto.card import CARD_KEY, Card, FrontEnd, Target, Training

FRONT_END = FrontEnd(frame_s=1.0, low_hz=1000, high_hz=3500, window_s=0.024)
# The slowest tests take a part of their material, or do not run, unless this is set.
THOROUGH = bool(os.environ.get("LISTENPOST_TEST_THOROUGH"))


def tone_detector(tones=None, front_end=FRONT_END, bias=-6.0, recordings=(), **card_fields):
    """A real ONNX detector with set weights. Each target's score rises with a tone near its frequency."""
    tones = tones or {"beep": 2000}
    centres = band_centres(front_end)
    weights = np.zeros((front_end.bands, len(tones)), np.float32)
    for column, hz in enumerate(tones.values()):
        weights[np.abs(centres - hz).argmin(), column] = 8
    constants = {"weights": weights, "bias": np.float32(bias), "time": np.array([1])}
    nodes = [
        helper.make_node("Abs", ["frames"], ["swing"]),
        helper.make_node("ReduceMean", ["swing", "time"], ["mean"], keepdims=0),
        helper.make_node("MatMul", ["mean", "weights"], ["sum"]),
        helper.make_node("Add", ["sum", "bias"], ["logits"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tones",
        [
            helper.make_tensor_value_info(
                "frames", TensorProto.FLOAT, ["n", front_end.columns, front_end.bands]
            )
        ],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["n", len(tones)])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    training = Training(
        recipe="set-weights",
        seed=0,
        created=datetime(2025, 1, 1, tzinfo=UTC),
        listenpost_version="0",
        labels_hash="0" * 24,
        recordings=tuple(recordings),
        groups=(),
    )
    targets = [Target(name=name) for name in tones]
    card = Card(front_end=front_end, targets=targets, training=training, **card_fields)
    helper.set_model_props(model, {CARD_KEY: card.model_dump_json()})
    return model.SerializeToString()


def beeps(seconds, at=(), rate=16000, hz=2000, level=0.2, seed=0):
    """Noise with 0.3 s tones `at` those times. `tone_detector` says yes, or uncertain at level 0.005."""
    samples = np.random.default_rng(seed).normal(0, 0.01, round(seconds * rate))
    tone = level * np.sin(2 * np.pi * hz * np.arange(round(0.3 * rate)) / rate)
    for start in at:
        stretch = samples[round(start * rate) :][: len(tone)]
        stretch += tone[: len(stretch)]
    return (samples * 32767).astype(np.int16)


def write_audio(path, samples, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)
    return path


def missing(what):
    """Skip for want of something outside the project. CI has it all, so there nothing may skip."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def listenpost(*arguments, **options):
    """Run the command to its end."""
    command = [sys.executable, "-m", "listenpost", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def wait_until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {seconds} s"
        time.sleep(0.05)
    return value
