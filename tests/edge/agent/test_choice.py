import numpy as np

from listenpost_edge.agent.choice import rank_frames
from listenpost_proto.card import Target
from listenpost_proto.records import audit_stratum

TARGET = Target(name="beep")


def ranked(scores, reason, target=TARGET, **neighbours):
    rankings = rank_frames(np.array(scores), target, np.random.default_rng(0), **neighbours)
    return {one.slot.stratum: one.frames.tolist() for one in rankings if one.slot.reason == reason}


def test_the_most_doubtful_sound_comes_first_and_each_sound_once():
    scores = [0.0, 0.3, 0.1, 0.45, 0.5, 0.4, 0.0, 0.75, 0.0, 0.15, 0.0, 0.05, 0.0]
    assert ranked(scores, "uncertain") == {0: [4, 1, 7, 9, 11]}
    assert ranked(scores, "uncertain", most_noes=1) == {0: [4, 1, 7, 9]}


def test_the_flanks_of_a_detection_are_not_uncertain_even_at_the_end_of_a_piece():
    assert ranked([0.5, 0.9, 0.5], "uncertain") == {0: []}
    assert ranked([0.5, 0.1, 0.5], "uncertain", before=0.9, after=0.9) == {0: []}


def test_each_detection_offers_its_highest_frame_unless_it_began_earlier():
    scores = [0.85, 0.9, 0.1, 0.81, 0.99, 0.95, np.nan, 0.8]
    assert ranked(scores, "best") == {0: [4, 1, 7]}
    assert ranked(scores, "best", before=0.8) == {0: [4, 7]}


def test_every_heard_frame_is_in_the_stratum_that_the_server_will_count_it_in():
    scores = [*np.linspace(0, 1, 201), np.nan]
    strata = ranked(scores, "audit")
    assert sorted(frame for frames in strata.values() for frame in frames) == list(range(201))
    assert all(audit_stratum(scores[frame]) == one for one, frames in strata.items() for frame in frames)
