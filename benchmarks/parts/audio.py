"""Synthesised recordings, and simulated people's labels of them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import soundfile

from benchmarks.scan_speed import CALL_S, soundscape

RATE = 32000
# The lowest usual rate that holds the default detector's band, for parts that do not measure decoding.
LOW_RATE = 12000


def long_file(path, seconds, rate=RATE, subtype="PCM_16"):
    """One minute over and over."""
    minute, _ = soundscape(60, 100, rate)
    with soundfile.SoundFile(path, "w", rate, 1, subtype) as file:
        for done in range(0, seconds, 60):
            file.write(minute[: (seconds - done) * rate])
    return path


def card(folder, files, seconds=60, rate=LOW_RATE, a_day=2, first=100):
    """Recordings as a recorder names them. Returns each call's file and start.

    Detectors learn from those before the usual `first`, so that parts test them on other audio and days.
    """
    folder.mkdir(parents=True, exist_ok=True)
    calls = []
    for number in range(first, first + files):
        start = datetime(2024, 5, 1, tzinfo=UTC) + timedelta(days=number / a_day)
        name = f"MOTH_{start:%Y%m%d_%H%M%S}.wav"
        samples, starts = soundscape(seconds, 1000 + number, rate)
        soundfile.write(folder / name, samples, rate)
        calls += [(name, at) for at in starts]
    return calls


def write_labels(path, calls, targets=1, people=1):
    """The calls go to the targets in turn. Of several people, each misses one call in ten."""
    random, rows = np.random.default_rng(0), ["file,start,end,label,annotator,origin"]
    for number, (name, start) in enumerate(calls):
        target = f"whistle {number % targets}" if targets > 1 else "whistle"
        rows += [
            f"{name},{start:.3f},{start + CALL_S:.3f},{target},Annotator {person + 1},simulated"
            for person in range(people)
            if people == 1 or random.random() > 0.1
        ]
    path.write_text("\n".join(rows))
    return path
