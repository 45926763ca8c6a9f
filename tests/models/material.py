"""Synthetic labelled audio."""

import numpy as np
from scipy.signal import lfilter
from scipy.signal.windows import tukey

from listenpost_models.defaults import make_front_end
from listenpost_models.material import LabelledAudio
from listenpost_models.sources import open_sources
from listenpost_proto.base import derive_id
from listenpost_proto.labels import Label, ReviewedSpan
from tests.support import beeps, write_audio

RATE = 8000
FRONT_END = make_front_end(1.0, (1000, 3500))


def known(path, calls=(), reviewed=(), doubts=(), recording=None, group=None):
    """What is known of the target "beep" in a file, given as spans."""
    labels = [Label(target="beep", start=start, end=end) for start, end in calls]
    labels += [Label(target="beep", start=start, end=end, verdict="uncertain") for start, end in doubts]
    spans = tuple(ReviewedSpan(target="beep", start=start, end=end) for start, end in reviewed)
    recording = derive_id(recording or path.name)
    return LabelledAudio(path, recording, derive_id(group) if group else recording, tuple(labels), spans)


def boxed(path, seconds, at=(), seed=0, level=0.05, **names):
    """A wholly reviewed recording with a tight box on each beep."""
    write_audio(path, beeps(seconds, at, RATE, level=level, seed=seed), RATE)
    return known(path, [(start, start + 0.3) for start in at], [(0, seconds)], **names)


def judged(path, samples, is_call, **names):
    """A clip of two frames, of which only the middle one was judged."""
    write_audio(path, samples, RATE)
    return known(path, [(0.5, 1.5)] if is_call else [], [(0.5, 1.5)], **names)


def sources(material):
    def fail(path, cause):
        raise AssertionError(cause)

    return open_sources(material, FRONT_END, fail)


def rng():
    return np.random.default_rng(0)


def blue_whale_song(seconds, seed, rate=250, level=0.5):
    """A 20 s downsweep with a harmonic every 150 s or so, in reddish noise, and their spans."""
    random = np.random.default_rng(seed)
    samples = lfilter([1], [1, -0.6], random.normal(0, 1, seconds * rate))
    time = np.arange(20 * rate) / rate
    calls = []
    for slot in range(0, seconds - 100, 150):
        start = round(slot + random.uniform(5, 75), 1)
        phase = 2 * np.pi * (random.uniform(34, 36) - 0.15 * time) * time
        unit = (np.sin(phase) + np.sin(2 * phase) / 2) * tukey(len(time), 0.2)
        samples[round(start * rate) :][: len(time)] += level * random.uniform(1, 2) * unit
        calls.append((start, start + 20))
    return (samples * 1000).astype(np.int16), calls
