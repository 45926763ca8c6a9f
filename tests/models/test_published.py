"""The recipes of van Osta et al. 2023 and Dubus et al. 2024."""

import numpy as np
import pytest
import torch

import listenpost
from listenpost_models.defaults import make_van_osta_front_end
from listenpost_models.frame_sets import FrameSet, shifted_calls
from listenpost_models.pretrained import find_pretrained
from listenpost_models.ranking import curve
from listenpost_models.recipes.dubus import DubusNetwork, undersample
from listenpost_models.recipes.van_osta import WEIGHTS, VanOstaNetwork, sampling_chances
from tests.models.material import blue_whale_song, boxed, rng, sources
from tests.support import beeps, write_audio

HEADER = "file,start,end,label\n"


def frame_set(positives, negatives):
    truth = np.repeat([1, 0], [positives, negatives]).astype(np.float32)[:, None]
    return FrameSet(np.arange(len(truth), dtype=np.float32)[:, None, None], truth)


def test_the_small_cnn_has_the_published_size_and_shapes():
    network = DubusNetwork(1)
    assert sum(weight.numel() for weight in network.parameters()) == 409_057
    shapes = [tuple(network.body[:stop](torch.zeros(2, 1, 256, 292)).shape[1:]) for stop in (3, 6, 9)]
    assert shapes == [(64, 63, 72), (128, 31, 35), (256, 15, 17)]
    assert network(torch.zeros(2, 32, 32)).shape == (2, 1)


def test_the_resnet_takes_all_of_imagenets_weights_but_its_classes():
    pretrained = find_pretrained(WEIGHTS, None)
    network = VanOstaNetwork(1, 224, pretrained).eval()
    assert set(pretrained.tensors) - set(network.body.state_dict()) == {"fc.weight", "fc.bias"}
    assert torch.equal(network.body.layer4[2].conv2.weight, pretrained.tensors["layer4.2.conv2.weight"])
    sizes = []
    network.body.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape))
    network(torch.rand(1, 55, 128))
    assert sizes == [(1, 3, 224, 224)]


def test_undersampling_keeps_every_positive_and_makes_them_a_fifth():
    kept = undersample(frame_set(10, 500), rng())
    assert (len(kept.truth), kept.truth.sum(), len(np.unique(kept.inputs))) == (50, 10, 50)
    assert len(undersample(frame_set(10, 20), rng()).truth) == 30


def test_weighted_sampling_draws_both_classes_alike():
    assert sampling_chances(frame_set(10, 500))[:10].sum() == pytest.approx(0.5)


def test_shifted_copies_hold_their_call_whole_at_different_places(tmp_path):
    front_end = make_van_osta_front_end(1.8, (1500, 3500))
    copies = shifted_calls(
        sources([boxed(tmp_path / "a.wav", 9, [4], level=0.5)]), ["beep"], front_end, rng(), 3
    )
    loud = copies.inputs.max(axis=2) > 0.9
    assert copies.truth.tolist() == [[1]] * 3
    assert set(loud.sum(axis=1)) <= {9, 10, 11}
    assert len(set(loud.argmax(axis=1))) == 3


def test_van_osta_searches_its_grid_fits_again_and_runs_in_a_scan(tmp_path):
    for seed in range(2):
        write_audio(tmp_path / "audio" / f"{seed}.wav", beeps(4.5, [1], seed=seed))
    (tmp_path / "a.csv").write_text(HEADER + "0.wav,1,1.3,beep\n1.wav,1,1.3,beep\n")
    settings = {"epochs": (1, 2), "batch": 8, "rate": 1e-4, "size": 32}
    trained = listenpost.train(
        tmp_path / "audio",
        tmp_path / "a.csv",
        tmp_path / "m.onnx",
        preset="finch",
        weights="none",
        settings=settings,
    )
    training = trained.card.training
    assert (training.recipe, training.weights, training.chosen["batch"]) == ("van-osta", None, 8)
    assert (trained.card.front_end.columns, trained.card.targets[0].validation.frames) == (55, 4)
    assert [row.status for row in listenpost.scan(tmp_path / "audio", trained.path, jobs=1).files] == [
        "ok"
    ] * 2


def test_dubus_learns_simulated_blue_whale_song(tmp_path):
    rows = []
    for seed in range(3):
        samples, calls = blue_whale_song(500, seed)
        write_audio(tmp_path / "audio" / f"{seed}.wav", samples, 250)
        rows += [f"{seed}.wav,{start},{end},song\n" for start, end in calls]
    (tmp_path / "a.csv").write_text(HEADER + "".join(rows))
    trained = listenpost.train(
        tmp_path / "audio",
        tmp_path / "a.csv",
        tmp_path / "m.onnx",
        preset="blue-whale",
        settings={"epochs": 8, "rate": 1e-3},
    )
    samples, calls = blue_whale_song(1500, seed=9)
    scores = tmp_path / "scores.csv"
    listenpost.scan(write_audio(tmp_path / "new.wav", samples, 250), trained.path, scores=scores)
    starts, found = np.loadtxt(scores, delimiter=",", skiprows=1, usecols=(1, 4), encoding="utf-8-sig").T
    truth = [any(min(b, x + 50) - max(a, x) >= 0.2 * (b - a) for a, b in calls) for x in starts]
    assert np.mean(truth) < 0.5
    assert curve(truth, found).average_precision > 0.8
