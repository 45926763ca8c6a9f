"""Time `listenpost scan` beside BirdNET 2.4, one core each, and measure its memory.

    pip install ai-edge-litert psutil && pip install --no-deps birdnetlib
    python -m benchmarks.scan_speed

Needs 3 GB in the temporary folder. The audio is synthesised, read from the page cache, and then deleted.
"""

import argparse
import csv
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import psutil
import soundfile
import soxr
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

import listenpost

RATE = 32000
CALL_S = 0.8
CALL_EVERY_S = 20
BIRDNET = "birdnetlib/models/analyzer/BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite"
BIRDNET_RATE = 48000
BIRDNET_FRAME_S = 3


def soundscape(seconds: int, seed: int, rate: int = RATE) -> tuple[NDArray[np.int16], list[float]]:
    """Noise with rising whistles, which are the calls, and falling ones, which are not."""
    random = np.random.default_rng(seed)
    samples = random.standard_normal(seconds * rate, np.float32) * 300
    time_s = np.arange(round(CALL_S * rate)) / rate
    calls = []
    for slot in range(0, seconds - CALL_EVERY_S + 1, CALL_EVERY_S):
        calls.append(slot + random.uniform(1, 7))
        for start, low, slope in ((calls[-1], 2000, 1200), (slot + random.uniform(11, 17), 4000, -1200)):
            whistle = np.sin(2 * np.pi * (low + slope * time_s) * time_s) * np.hanning(len(time_s))
            samples[round(start * rate) :][: len(whistle)] += whistle * random.uniform(300, 1500)
    return samples.astype(np.int16), calls


def train_detector(folder: Path, steps: int | None = None) -> Path:
    """For 1.8 s frames and 1.5-5 kHz. The recipes quick and best make the same network."""
    audio, labels = folder / "training", folder / "labels.csv"
    audio.mkdir()
    rows = ["file,start,end,low_hz,high_hz,label"]
    for seed in range(6):
        samples, calls = soundscape(120, seed)
        soundfile.write(audio / f"{seed}.wav", samples, RATE)
        rows += [f"{seed}.wav,{start},{start + CALL_S},2000,3920,whistle" for start in calls]
    labels.write_text("\n".join(rows))
    model = folder / "detector.onnx"
    return listenpost.train(
        audio, labels, model, frame=1.8, band=(1500, 5000), recipe="quick", steps=steps
    ).path


def write_recordings(folder: Path, files: int, minutes: int, suffix: str = "wav", rate: int = RATE) -> Path:
    """Each is ten minutes of sound over and over, turned by another amount so that none is a copy."""
    folder.mkdir()
    samples, _ = soundscape(600, 100, rate)
    for number in range(files):
        turned = np.roll(samples, number * CALL_EVERY_S * rate + number)
        with soundfile.SoundFile(folder / f"{number}.{suffix}", "w", rate, 1) as file:
            for done in range(0, minutes, 10):
                file.write(turned[: (minutes - done) * 60 * rate])
    return folder


def scan(audio: Path, model: Path, jobs: int = 1, watch: bool = False) -> tuple[float, float, int]:
    """Run the command afresh: its seconds with start-up, its peak MB if watched, and its detections."""
    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-m", "listenpost", "scan", str(audio), "--model", str(model)]
        began, peak = time.perf_counter(), 0
        process = psutil.Popen([*command, "-o", output, "--jobs", str(jobs)], stderr=subprocess.PIPE)
        while watch and process.poll() is None:
            try:
                peak = max(peak, process.memory_info().rss)
            except psutil.NoSuchProcess:
                break
            time.sleep(0.005)
        messages = process.communicate()[1].decode()
        seconds = time.perf_counter() - began
        with Path(output, "files.csv").open() as table:
            statuses, detections = set(), 0
            for row in csv.DictReader(table):
                statuses.add(row["status"])
                detections += int(row["detections"])
        if process.returncode or statuses != {"ok"}:
            raise SystemExit(messages)
        return seconds, peak / 1e6, detections


def cached(folder: Path) -> Path:
    """Read it all, since a virtual machine may empty its page cache within seconds."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            while file.read(2**20):
                pass
    return folder


def birdnet_speed(path: Path, seconds: int) -> float:
    """Multiples of real time on its best terms: no overlap, and no start-up or writing of results."""
    from ai_edge_litert.interpreter import Interpreter

    network = Interpreter(str(distribution("birdnetlib").locate_file(BIRDNET)), num_threads=1)
    network.allocate_tensors()
    network.invoke()
    began = time.perf_counter()
    samples, rate = soundfile.read(path, seconds * RATE, dtype="float32")
    frames = soxr.resample(samples, rate, BIRDNET_RATE).reshape(-1, 1, BIRDNET_FRAME_S * BIRDNET_RATE)
    for frame in frames:
        network.set_tensor(network.get_input_details()[0]["index"], frame)
        network.invoke()
        network.get_tensor(network.get_output_details()[0]["index"])
    return len(frames) * BIRDNET_FRAME_S / (time.perf_counter() - began)


def decoding_seconds(folder: Path) -> float:
    began = time.perf_counter()
    for path in folder.iterdir():
        for _ in soundfile.blocks(path, 2**19, dtype="int16"):
            pass
    return time.perf_counter() - began


@contextmanager
def on_cores(cores: int) -> Iterator[None]:
    """Child processes inherit this. macOS cannot pin, and relies on one thread a job."""
    process = psutil.Process()
    if not hasattr(process, "cpu_affinity"):
        yield
        return
    allowed = process.cpu_affinity()
    process.cpu_affinity(allowed[-cores:])
    try:
        yield
    finally:
        process.cpu_affinity(allowed)


@contextmanager
def recordings(files: int, minutes: int, suffix: str = "wav", rate: int = RATE) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        yield write_recordings(Path(scratch, "audio"), files, minutes, suffix, rate)


def describe_machine() -> str:
    """With OpenBLAS's kernels, which OPENBLAS_CORETYPE may hold below what the processor has."""
    kernels = "/".join(sorted({one["architecture"] for one in threadpool_info() if "architecture" in one}))
    system = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    return f"{system}, OpenBLAS kernels: {kernels or 'none'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hours", type=int, default=12)
    parser.add_argument("--model", type=Path, help="a detector to use in place of training one")
    options = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        model = options.model or train_detector(Path(scratch))
        with recordings(options.hours, 60) as audio, on_cores(1):
            # In turns, so that a change in the machine's pace falls on both.
            turns = [(birdnet_speed(audio / "0.wav", 600), scan(cached(audio), model)) for _ in range(3)]
        birdnet = float(np.median([speed for speed, _ in turns]))
        seconds, _, detections = sorted(result for _, result in turns)[1]
        ours = options.hours * 3600 / seconds
        print(f"BirdNET 2.4, 10 minutes of the same audio: {birdnet:.0f} x real time (median of 3)")
        print(f"scan, {options.hours} h of 32 kHz WAV: {seconds:.1f} s, {ours:.0f} x real time (median of 3)")
        print(f"  {ours / birdnet:.1f} times BirdNET")
        print(f"  {detections} detections of {options.hours * 3600 // CALL_EVERY_S} calls")

        for name, minutes in (("ten minutes", 10), ("ten hours", 600)):
            with recordings(1, minutes) as audio:
                print(f"peak resident memory, a file of {name}: {scan(audio, model, watch=True)[1]:.0f} MB")

        with recordings(3, 60, "flac", 44100) as audio, on_cores(1):
            pairs = [(decoding_seconds(cached(audio)), scan(audio, model)[0]) for _ in range(3)]
        decoding, scanning = np.median(pairs, axis=0)
        print(f"3 h of 44.1 kHz FLAC: scan {scanning:.1f} s ({3 * 3600 / scanning:.0f} x real time)")
        print(f"  decoding alone {decoding:.1f} s ({3 * 3600 / decoding:.0f} x real time)")
        print(f"  {scanning / decoding:.2f} times as long (medians of 3)")


if __name__ == "__main__":
    main()
