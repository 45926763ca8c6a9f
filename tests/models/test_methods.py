"""What the table in docs/methods.md promises and no test of a single part shows."""

import re
from pathlib import Path

import pytest
import torch

from listenpost_models.course import Course
from listenpost_models.defaults import make_van_osta_front_end
from listenpost_models.parallel import one_thread
from listenpost_models.pretrained import find_pretrained
from listenpost_models.recipes import dubus, van_osta
from listenpost_proto.card import Target
from tests.models.material import boxed, rng, sources

ROOT = Path(__file__).parents[2]
REFERENCE = "models/panel/test_reference_values.py::"


def course(folder, recordings, seconds):
    material = [boxed(folder / f"{seed}.wav", seconds, [1], seed) for seed in range(recordings)]
    front_end = make_van_osta_front_end(1.8, (1500, 3500))
    return Course(sources(material), [], [Target(name="beep")], front_end, rng(), None, print)


def test_every_test_that_the_table_names_exists():
    rows = re.findall(r"^\| (\d+) \|.*\|(.*)\|$", (ROOT / "docs" / "methods.md").read_text("utf-8"), re.M)
    assert [int(number) for number, _ in rows] == list(range(1, 22))
    for _, cell in rows:
        named = re.findall(r"`([\w/]+\.py)(?:::(\w+))?`", cell.replace("reference::", REFERENCE))
        assert named, cell
        for file, test in named:
            assert f"def {test or 'test_'}" in (ROOT / "tests" / file).read_text("utf-8"), (file, test)


def test_the_resnet_trains_on_from_a_weights_file(tmp_path):
    settings = van_osta.Settings(epochs=(1,), batch=(16,), rate=(1e-4,), size=32)
    with one_thread():
        fit = van_osta.train(course(tmp_path, 1, 4.5), settings, lambda share: None)
    pretrained = find_pretrained(van_osta.WEIGHTS, None)
    moved = (fit.network.body.conv1.weight - pretrained.tensors["conv1.weight"]).abs().max().item()
    # One step of Adam moves a weight by at most the rate.
    assert (fit.weights, moved) == (pretrained.sha256, pytest.approx(1e-4, rel=0.01))


def test_the_small_cnn_stops_early_at_its_best_and_thins_only_its_training_side(tmp_path, monkeypatch):
    losses, trained_on, measured_on = iter([3, 1, 2, 2, 0]), [], []

    def epoch(network, adam, frames, *_):
        trained_on.append(frames.truth.mean())
        torch.nn.init.constant_(network.head[-1].bias, len(trained_on))

    monkeypatch.setattr(dubus, "run_epoch", epoch)
    monkeypatch.setattr(
        dubus, "cross_entropy", lambda _, truth: measured_on.append(len(truth)) or next(losses)
    )
    fit = dubus.train(course(tmp_path, 3, 18), dubus.Settings(patience=2), lambda share: None)
    assert fit.network.head[-1].bias.item() == 2
    assert (trained_on, measured_on) == (pytest.approx([0.2] * 4), [19] * 4)
