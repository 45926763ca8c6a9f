"""A few calls find more of their kind in real audio that nobody reviewed."""

from dataclasses import replace

import numpy as np

from listenpost_models.adoption import adopt
from listenpost_models.bank import load_bank
from listenpost_models.course import Course
from listenpost_models.defaults import make_front_end
from listenpost_models.folders import label_recordings
from listenpost_models.sources import describe_targets, open_sources

FRONT_END = make_front_end(3.0, (2500, 10000))


def test_three_warbler_songs_adopt_songs_at_other_sites_and_little_else(shared_data):
    folder = label_recordings(
        [shared_data / "warbler" / "audio"], [shared_data / "warbler" / "annotations.csv"]
    )
    first, *others = open_sources(folder.material, FRONT_END, print)
    few = replace(first, audio=replace(first.audio, labels=first.audio.labels[:3], reviewed=()))
    elsewhere = {x.audio.path: x for x in others if x.audio.path.name[:12] != first.audio.path.name[:12]}
    unreviewed = [x.bare().unreviewed(folder.targets, FRONT_END.frame_s) for x in elsewhere.values()]
    targets, rng = describe_targets([few], folder.targets, unreviewed, 3.0), np.random.default_rng(0)
    course = Course([few], unreviewed, targets, FRONT_END, rng, None, print)

    adopted = adopt(course, [0], load_bank([few, *unreviewed], folder.targets, FRONT_END, rng), unreviewed)
    is_song = [
        any(
            song.start < frame.end and frame.start < song.end for song in elsewhere[x.audio.path].audio.labels
        )
        for x in adopted
        for frame in x.audio.labels
    ]
    assert len(is_song) >= 10
    assert np.mean(is_song) > 0.75
