"""Time `listenpost scan` on ever more small files, and on one core against two.

    pip install psutil
    python -m benchmarks.scan_scale

Needs 6 GB in the temporary folder. The audio is synthesised, read from the page cache, and then deleted.
"""

import argparse
import os
import tempfile
import wave
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from benchmarks.scan_speed import describe_machine, on_cores, recordings, scan, soundscape, train_detector

# The lowest usual rate that holds the band, to spare the disk. Each file is one frame long.
RATE = 12000
SAMPLES = round(1.8 * RATE)


def add_small_files(folder: Path, first: int, stop: int) -> None:
    """All in one folder, named as a recorder would, and each with other samples."""
    samples, _ = soundscape(600, 100, RATE)
    for number in range(first, stop):
        start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
        offset = number * 7919 % (len(samples) - SAMPLES)
        with wave.open(str(folder / f"{start:%Y%m%d_%H%M%S}.WAV"), "wb") as file:
            file.setparams((1, 2, RATE, SAMPLES, "NONE", ""))
            file.writeframes(samples[offset : offset + SAMPLES].tobytes())


def compare_cores(name: str, audio: Path, model: Path, rounds: int) -> None:
    """In turns, and more than once: on a shared machine single runs differ by a tenth."""
    # Writing the new audio out to disk would take up the second core.
    getattr(os, "sync", lambda: None)()
    pairs = []
    for _ in range(rounds):
        with on_cores(1):
            one = scan(audio, model, jobs=1)[0]
        with on_cores(2):
            pairs.append((one, scan(audio, model, jobs=2)[0]))
    one, two = map(median, zip(*pairs, strict=True))
    ratios = ", ".join(f"{one / two:.2f}" for one, two in pairs)
    print(f"{name}: one core {one:.1f} s, two cores {two:.1f} s, {one / two:.2f} times as fast ({ratios})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--model", type=Path, help="a detector to use in place of training one")
    options = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        # Brief training makes the same network, and the time is better spent on scanning.
        model = options.model or train_detector(Path(scratch), steps=150)
        with tempfile.TemporaryDirectory() as small, on_cores(2):
            written = 0
            for files in filter(None, (options.files // 20, options.files // 5, options.files)):
                add_small_files(Path(small), written, files)
                written = files
                seconds, peak, _ = scan(Path(small), model, jobs=2, watch=True)
                each = f"{seconds / files * 1000:.2f} ms each"
                print(
                    f"{files} files of 1.8 s, two cores: {seconds:.1f} s, {each}, main process {peak:.0f} MB"
                )
        with recordings(options.hours * 6, 10) as audio:
            compare_cores(
                f"{options.hours} h of 32 kHz WAV in ten-minute files", audio, model, options.rounds
            )


if __name__ == "__main__":
    main()
