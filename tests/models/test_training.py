import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from listenpost_edge.pipeline.detector import Detector, to_scores
from listenpost_edge.pipeline.frontend import normalise, spectrogram, to_levels, view_frames
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_models.export import export_detector
from listenpost_models.held_out import score_reviewed
from listenpost_models.networks import SmallNetwork, logits_of, streamlined
from listenpost_models.training import train_detector
from listenpost_proto.errors import ListenpostError
from tests.models.material import FRONT_END, RATE, boxed, judged, known, sources
from tests.support import beeps, tone_detector, write_audio

STEPS = 100


def train(material, steps=STEPS, **options):
    options |= {"recipe": "quick", "settings": {"steps": steps}}
    return train_detector(material, ["beep"], FRONT_END, **options).detector


def scores(model, samples, rate=RATE):
    return score_blocks(Detector(model), rate, [samples])[0][:, 0]


def assert_finds_beeps(model):
    found = scores(model, beeps(20, [5.1], RATE, level=0.05, seed=99))
    (target,) = Detector(model).card.targets
    assert found[9:11].min() >= target.yes_from
    assert np.delete(found, [9, 10]).max() < target.no_below


def weights(model):
    return [tensor.raw_data for tensor in onnx.load_from_string(model).graph.initializer]


@pytest.fixture(scope="module")
def one_file(tmp_path_factory):
    audio = boxed(tmp_path_factory.mktemp("audio") / "secret-marsh.wav", 128, np.arange(1, 127, 4))
    shares = []
    return audio, train([audio], batch="b" * 24, progress=shares.append), shares


def test_one_file_trains_and_is_measured_on_blocks_of_itself(one_file):
    audio, model, shares = one_file
    assert_finds_beeps(model)
    card = Detector(model).card
    (target,) = card.targets
    assert (target.calls, target.negative_s) == (32, pytest.approx(128 - 32 * 0.3))
    assert target.validation.calls == 32
    assert target.is_calibrated
    assert target.validation.average_precision > 0.9
    assert "time blocks" in target.validation.note
    assert (card.training.recordings, card.training.batch) == ((audio.recording,), "b" * 24)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_the_file_gives_away_no_names_or_paths(one_file):
    _, model, _ = one_file
    for text in ("secret-marsh", sys.prefix, str(Path(__file__).parents[2]), "networks.py", "stack_trace"):
        assert text.encode() not in model


def test_figures_come_from_audio_that_the_measured_network_never_saw(tmp_path):
    """Each day's look-alike is the other day's call, so only a network that saw both could do well."""
    material = []
    for day, (call_hz, other_hz) in enumerate([(1400, 3000), (3000, 1400)]):
        at = np.arange(1.1, 48, 4)
        samples = beeps(50, at, RATE, call_hz, seed=day) + beeps(50, at + 2, RATE, other_hz, seed=day + 2)
        path = write_audio(tmp_path / f"{day}.wav", samples, RATE)
        material.append(known(path, [(start, start + 0.3) for start in at], [(0, 50)], group=str(day)))
    figures = Detector(train(material)).card.targets[0].validation
    assert figures.calls == 24
    assert figures.average_precision < 0.4


def test_three_calls_in_files_shorter_than_a_frame_train_but_cannot_be_measured(tmp_path):
    calls = [boxed(tmp_path / f"{i}.wav", 0.5, [0.1], seed=i) for i in range(3)]
    model = train([*calls, boxed(tmp_path / "noise.wav", 30, seed=5)])
    assert_finds_beeps(model)
    assert scores(model, beeps(0.5, rate=RATE, seed=98)) < 0.2
    figures = Detector(model).card.targets[0].validation
    assert figures.average_precision is None
    assert figures.note.startswith("Cannot tell")
    assert not Detector(model).card.targets[0].is_calibrated


@pytest.mark.thorough
def test_frames_judged_no_cure_a_false_alarm(one_file, tmp_path):
    audio, before, _ = one_file

    def double_beep(at, seed):
        return beeps(2, [at, at + 0.3], RATE, level=0.05, seed=seed)

    clips = [judged(tmp_path / f"{i}.wav", double_beep(0.5 + i / 50, i), False) for i in range(20)]
    after = train([audio, *clips], steps=2 * STEPS)
    false_alarm = scores(before, double_beep(0.7, 99))[1]
    assert false_alarm > 0.4
    assert scores(after, double_beep(0.7, 99))[1] < min(0.2, false_alarm / 4)
    assert_finds_beeps(after)


def test_the_seed_alone_decides_the_weights(tmp_path):
    material = [boxed(tmp_path / f"{i}.wav", 6, [2], seed=i) for i in range(3)]
    threads = torch.get_num_threads()
    first = weights(train(material, steps=4, seed=1))
    assert torch.get_num_threads() == threads
    assert weights(train(material[::-1], steps=4, seed=1)) == first
    assert weights(train(material, steps=4, seed=2)) != first


@pytest.mark.parametrize(
    ("calls", "reviewed", "message"),
    [
        ([], [(0, 4)], "no positives: no usable recording"),
        ([(3.2, 3.8)], [(0, 4)], "no positives: its labels all lie in digital silence"),
        ([(1, 2)], [], "no negatives: no reviewed audio"),
        ([(0.5, 2.5)], [(0, 3)], "no negatives: no whole frame"),
    ],
)
def test_a_target_that_cannot_be_learnt_says_why(tmp_path, calls, reviewed, message):
    path = write_audio(tmp_path / "a.wav", np.pad(beeps(3, rate=RATE), (0, RATE)), RATE)
    with pytest.raises(ListenpostError, match=f'"beep" has {message}'):
        train([known(path, calls, reviewed)])


@pytest.fixture(scope="module")
def untrained():
    """A network whose scores swing with its input, and that network as a detector."""
    torch.manual_seed(0)
    network = SmallNetwork(1)
    levels = to_levels(spectrogram(beeps(9, [2, 5], RATE), FRONT_END, RATE))
    frames = normalise(view_frames(levels, FRONT_END))
    for _ in range(30):
        network(torch.randn(4, FRONT_END.columns, FRONT_END.bands) / 2)
    card = Detector(tone_detector(front_end=FRONT_END)).card
    return network, card, frames, export_detector(network, card, frames)


@pytest.mark.parametrize(
    ("rate", "seconds", "reviewed", "frames"),
    [
        (8000, 300, (0, 300), 599),
        (44100, 12.3, (4.2, 9), 9),
        (384_000, 3, (1, 3), 3),
        (8000, 0.6, (0, 0.6), 1),
    ],
)
def test_training_and_scanning_give_the_same_scores(untrained, tmp_path, rate, seconds, reviewed, frames):
    network, _, _, model = untrained
    samples = beeps(seconds, np.arange(0.1, seconds, 2.3), rate)
    (source,) = sources([known(write_audio(tmp_path / "a.wav", samples, rate), reviewed=[reviewed])])
    scored = score_reviewed(network, source, ["beep"], FRONT_END)
    starts, ours = scored.starts, to_scores(scored.logits)
    scanned = scores(model, samples, rate)[np.round(starts / FRONT_END.hop_s).astype(int)]
    assert len(starts) == frames
    assert frames == 1 or np.ptp(scanned) > 0.01
    np.testing.assert_allclose(ours[:, 0], scanned, atol=1e-4)


@pytest.mark.parametrize(("least_scale", "norms_left"), [(0.5, 0), (-1, 4)])
def test_folding_the_batch_norms_changes_no_score(untrained, least_scale, norms_left):
    def norms(network):
        return [x for x in network.modules() if isinstance(x, torch.nn.BatchNorm2d)]

    network, frames = deepcopy(untrained[0]), untrained[2]
    for norm in norms(network):
        norm.weight.data = torch.linspace(least_scale, 2, norm.num_features)
    folded = streamlined(network)
    assert (len(norms(folded)), len(norms(network))) == (norms_left, 4)
    np.testing.assert_allclose(logits_of(folded, frames), logits_of(network, frames), atol=1e-4)


def test_an_export_that_scores_differently_is_refused(untrained):
    class TwoFaced(SmallNetwork):
        def forward(self, frames):
            return super().forward(frames) + float(torch.onnx.is_in_onnx_export())

    _, card, frames, _ = untrained
    with pytest.raises(ListenpostError, match="differ from Torch's"):
        export_detector(TwoFaced(1), card, frames)
