"""How often a report gives each answer, and how its time and memory grow with the test audio.

python -m benchmarks.reports [--trials 100] [--hours 2 20]
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

import listenpost
from listenpost_models.evaluation.answer import answer
from listenpost_models.evaluation.people import swap_in
from tests.models.simulated import simulated_trial
from tests.support import beeps, tone_detector, write_audio

RATE, FILE_S = 8000, 600


def answers(trials):
    """Two simulated people have a noise of 0.45, and the detector as much or more."""
    for noise in (0.45, 0.51, 0.6):
        for calls in (50, 300):
            said, gaps = Counter(), []
            for seed in range(trials):
                units, verdicts = simulated_trial(calls, noise, seed)
                swap = swap_in(units, verdicts, (), units.weight, seed)
                said[answer(calls, True, [swap], []).verdict] += 1
                gaps.append(swap.difference.value)
            print(f"Its alpha less the people's {np.mean(gaps):+.3f}, {calls} calls: {dict(said)}")


def timing(hours):
    """Ten-minute files with a call every minute, each missed by one in ten of three simulated people."""
    rng, rows = np.random.default_rng(0), ["file,start,end,label,annotator,origin"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed in range(round(hours * 3600 / FILE_S)):
            starts = np.arange(0, FILE_S, 60) + rng.uniform(1, 58, FILE_S // 60).round(2)
            write_audio(folder / f"{seed}.wav", beeps(FILE_S, starts, RATE, level=0.01, seed=seed), RATE)
            marks = [(start, who) for start in starts for who in (1, 2, 3) if rng.random() > 0.1]
            rows += [f"{seed}.wav,{x},{x + 0.3},beep,Annotator {who},simulated" for x, who in marks]
        (folder / "labels.csv").write_text("\n".join(rows))
        (folder / "it.onnx").write_bytes(tone_detector())
        began, scored = time.process_time(), []
        done = listenpost.evaluate(
            folder,
            folder / "labels.csv",
            folder / "it.onnx",
            folder / "report.html",
            progress=lambda share: scored.append(time.process_time()),
            warn=lambda message: None,
        )
        print(
            f"{hours:g} h, {done.report.targets[0].sample.frames:,} frames: reading and scoring "
            f"{scored[-1] - began:.1f} s of CPU, figures and page {time.process_time() - scored[-1]:.1f} s; "
            f"{(folder / 'report.html').stat().st_size / 1e3:.0f} kB; "
            f"{psutil.Process().memory_info().rss / 1e6:.0f} MB of memory afterwards"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--hours", type=float, nargs="*", default=[2, 20])
    options = parser.parse_args()
    for hours in options.hours:
        timing(hours)
    if options.trials:
        answers(options.trials)


if __name__ == "__main__":
    main()
