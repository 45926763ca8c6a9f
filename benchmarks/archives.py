"""Times the scan of an archive beside `listenpost scan` of the same files, at two sizes.

    python -m benchmarks.archives [--files 400]

The files are gapless minutes of noise and tones at 16 kHz, and the detector is one of set weights, so
that nearly all of the archive's extra time is its own: hashing, storing, joins and clips.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from listenpost_server.jobs.tables import Job
from listenpost_server.results.tables import ClipRow
from listenpost_server.training.detectors import add_detector
from tests.stack import Server
from tests.support import beeps, listenpost, tone_detector, write_audio


def scan_archive(server, path, **form):
    """Seconds, and the most megabytes that one of the job's processes held."""
    began, peak = time.perf_counter(), 0
    server.admin.post(path, data=form).raise_for_status()
    while server.count(Job, Job.state.in_(["queued", "running"])):
        with suppress(psutil.Error):
            peak = max(peak, *(child.memory_info().rss for child in server.process.children(recursive=True)))
        time.sleep(0.25)
    assert not server.count(Job, Job.state == "failed")
    return time.perf_counter() - began, peak >> 20


def measure(folder, files):
    card, model = folder / "card", folder / "tones.onnx"
    model.write_bytes(tone_detector())
    for number in range(files):
        start = datetime(2024, 5, 1, tzinfo=UTC) + timedelta(minutes=number)
        write_audio(card / f"MOTH_{start:%Y%m%d_%H%M%S}.wav", beeps(60, at=[10.1, 40.1], seed=number))
    began = time.perf_counter()
    assert listenpost("scan", card, "--model", model, "-o", folder / "out").returncode == 0
    command_s = time.perf_counter() - began
    with Server(folder) as server:
        detector = add_detector(server.log_in().study, model.read_bytes(), model.name)
        first_s, peak = scan_archive(server, "/archives", folder=str(card), detector=detector.id)
        again_s, _ = scan_archive(server, "/archives/1/scan")
        return f"{files:6}{command_s:10.1f}{first_s:10.1f}{again_s:10.1f}{peak:9}{server.count(ClipRow):7}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--files", type=int, default=400)
    largest, lines = parser.parse_args().files, [" files    scan s archive s   again s  peak MB  clips"]
    for size in (largest // 10, largest):
        with tempfile.TemporaryDirectory() as scratch:
            lines.append(measure(Path(scratch), size))
    print("\n".join(lines))
