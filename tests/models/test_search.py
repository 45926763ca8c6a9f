"""Descriptors, ranking and clusters, on planted calls and on real ones."""

from itertools import islice

import numpy as np
import pytest
import soxr

from benchmarks import cold_start
from listenpost_models.defaults import make_front_end
from listenpost_models.search import sounds as keeping
from listenpost_models.search.clusters import turns
from listenpost_models.search.picking import GRID, Atlas, search_order, visiting_order
from listenpost_models.search.sounds import ALL_FRAMES, NO_SOUNDS, Answers, Piece, describe_piece, keep
from tests.models.planted import BAND, RATE, holds, soundscape, write_soundscape
from tests.support import write_audio

FRONT_END = make_front_end(1.0, BAND)
NOTHING = Answers(NO_SOUNDS, NO_SOUNDS, NO_SOUNDS)


def described(path, first=0, frames=ALL_FRAMES):
    return describe_piece(FRONT_END, Piece(path, first, frames, 0, path.name))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Twenty minutes with twenty calls, and which frames hold one."""
    folder = tmp_path_factory.mktemp("planted")
    files = [write_soundscape(folder / f"{seed}.wav", 60, [22.2], seed) for seed in range(20)]
    sounds = np.concatenate([described(file) for file in files])
    return sounds, np.array([holds([22.2], start, start + 1) for start in sounds["start"]])


def share_of_random(planted, order, examples=NO_SOUNDS):
    sounds, is_call = planted
    at_random = cold_start.random_reviews(sounds, is_call, np.random.default_rng(0))
    return cold_start.reviews_needed(Atlas(sounds, 1.0), is_call, order, examples) / at_random


def test_clusters_find_planted_rare_calls_faster_than_random_review(planted):
    assert share_of_random(planted, visiting_order) < 0.2


def test_answers_put_a_misleading_example_right(planted):
    """The example is a call and one of the commoner sounds in equal parts."""
    sounds, is_call = planted
    loud = np.linalg.norm(sounds["descriptor"].astype(float), axis=1).argmax()
    example = sounds[[loud]]
    example["descriptor"] = (example["descriptor"] + sounds["descriptor"][is_call][0]) / 2

    def deaf(atlas, answers):
        seen = np.concatenate([answers.yeses[1:], answers.noes])
        return search_order(atlas, Answers(example, NO_SOUNDS, seen))

    assert share_of_random(planted, search_order, example) < 0.7 * share_of_random(planted, deaf, example)


def test_with_enough_calls_part_of_each_grid_goes_to_other_clusters(planted):
    sounds, is_call = planted
    atlas = Atlas(sounds, 1.0)

    def clusters_shown(calls):
        answers = Answers(sounds[is_call][:calls], NO_SOUNDS, NO_SOUNDS)
        grid = list(islice(search_order(atlas, answers), GRID))
        assert len(grid) == GRID
        return len(set(atlas.clusters.of[grid]) - set(atlas.clusters.of[is_call]))

    assert (clusters_shown(10), clusters_shown(11)) == (0, GRID // 3)


def test_thinning_keeps_rare_sounds_that_nobody_has_asked_for(planted, monkeypatch):
    sounds, is_call = planted
    for name, value in {"_RANDOM": 100, "_LIKEST": 50, "MOST_SOUNDS": 400, "_KINDS": 60}.items():
        monkeypatch.setattr(keeping, name, value)

    def calls_kept(answers, parts=5):
        kept = NO_SOUNDS
        for part in np.array_split(np.concatenate([sounds, sounds[:100]]), parts):
            kept = keep(np.concatenate([kept, part]), answers)
        assert len(kept) == len(set(kept["lot"])) == 400
        assert (kept["lot"][:100] == np.sort(sounds["lot"])[:100]).all()
        return np.isin(sounds["lot"][is_call], kept["lot"]).mean()

    # One run turns on whether a single clustering happens to set the calls apart.
    shares = [calls_kept(NOTHING, parts) for parts in range(1, 7)]
    assert np.mean(shares) > 1.25 * 400 / len(sounds)
    assert calls_kept(Answers(sounds[is_call][:2], NO_SOUNDS, NO_SOUNDS)) > 0.9


def test_a_descriptor_depends_on_neither_gain_nor_rate_nor_pieces(tmp_path):
    samples = soundscape(12, [2.2, 6.2], 0)
    whole = described(write_audio(tmp_path / "a.wav", samples, RATE))
    pieces = np.concatenate([described(tmp_path / "a.wav", first, 10) for first in (0, 10, 20)])
    other = described(write_audio(tmp_path / "b.wav", soxr.resample(samples / 2**17, RATE, 44100), 44100))
    apart = np.linalg.norm(np.diff(whole["descriptor"].astype(float), axis=0), axis=1).min()
    for sounds in (pieces, other):
        assert sounds["start"].tolist() == [frame / 2 for frame in range(23)]
        assert np.linalg.norm(sounds["descriptor"] - whole["descriptor"], axis=1).max() < apart / 3


def test_digital_silence_is_left_out_and_every_channel_is_heard(tmp_path):
    samples = np.stack([np.zeros(3 * RATE, np.int16), soundscape(3, [], 0)], axis=1)
    sounds = described(write_audio(tmp_path / "a.wav", samples, RATE))
    assert sounds["channel"].tolist() == [1] * 5
    for count in (1, 2, 5):
        assert list(search_order(Atlas(sounds[:count], 1.0), NOTHING))


def test_turns():
    assert turns(np.array([7, 3, 7, 7, 3]), np.array([4, 3, 2, 1, 0])).tolist() == [2, 1, 1, 0, 0]


def test_real_upcalls_are_found_faster_than_at_random(shared_data):
    tries = [cold_start.one_try(shared_data, cold_start.TASKS[0], seed, True) for seed in range(7)]
    clusters_alone, _, one_example = np.median(tries, axis=0)
    assert clusters_alone <= 0.7
    assert one_example <= 0.15
