"""Time and memory of `listenpost search`, and of clustering on the Explore page, at two sizes.

    python -m benchmarks.search_scale [--hours 100]

The audio is synthesised at 2 kHz, in files of 15 minutes: noise, a common sound every half minute, and one
faint call a file. Each measure runs in a process of its own, on one core. Linux and macOS only.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support import write_audio

RATE, FILE_S, CALL_AT = 2000, 900, 315.0


def sweep(low, high, level):
    hz = np.linspace(low, high, RATE)
    return (level * np.sin(2 * np.pi * np.cumsum(hz) / RATE) * np.hanning(RATE) ** 0.5).astype(np.int16)


def write_files(folder, count):
    for number in range(count):
        random = np.random.default_rng(number)
        samples = random.integers(-1000, 1000, FILE_S * RATE, np.int16)
        samples[round(CALL_AT * RATE) :][:RATE] += sweep(
            *np.array([100, 200]) * random.uniform(0.95, 1.05), 600
        )
        for at in range(0, FILE_S, 30):
            samples[at * RATE :][:RATE] += sweep(*sorted(random.uniform(50, 850, 2), reverse=True), 2000)
        write_audio(folder / f"{number:04}.wav", samples, RATE)


def run(*arguments):
    """What it printed, its seconds on the clock and of the processor, and its peak in megabytes."""
    began = time.perf_counter()
    environment = os.environ | {"LOKY_MAX_CPU_COUNT": "1", "OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, env=environment
    )
    printed = process.stdout.read().decode()
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    megabytes = used.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return printed, f"{time.perf_counter() - began:9.1f}{used.ru_utime + used.ru_stime:8.1f}{megabytes:9}"


def explore(folder, step):
    """What the server and its jobs do, through the same functions."""
    from sqlalchemy import select

    from listenpost_server.archives.adding import Choices, save_archive
    from listenpost_server.database import schema  # noqa: F401  (so that every table is known)
    from listenpost_server.explore import grids, knowing, starting
    from listenpost_server.explore.tables import Exploration
    from listenpost_server.people.logins import add_person
    from listenpost_server.people.tables import Person
    from listenpost_server.review.answers import Answer
    from listenpost_server.settings import Settings
    from listenpost_server.study import Study
    from tests.server.messages import run_next_job

    settings = Settings(data=folder / "study")
    if step == "list":
        study = Study.prepared(settings)
        with study.write() as session:
            person = add_person(session, "Simulated annotator", "admin")
        save_archive(study, person, Choices(str(folder / "audio")))
        return run_next_job(study)
    study, began = Study(settings), time.perf_counter()
    with study.read() as session:
        person = session.scalars(select(Person)).one()

    def row():
        with study.read() as session:
            return session.get_one(Exploration, 1)

    starting.start_exploration(study, person, starting.Wish("call", 1))
    grids.next_grid(study, row(), 12)
    first_s = time.perf_counter() - began
    if row().job_id:
        run_next_job(study)
    # On with the visits to the clusters, until ten calls are found.
    reviews, calls, times = 0, 0, []
    while calls < 10 and reviews < 240:
        began, answers = time.perf_counter(), {}
        tiles, sounds = grids.next_grid(study, row(), 12).tiles, knowing.atlas_of(study, row()).sounds
        for tile in tiles:
            start = sounds["start"][sounds["lot"] == tile["id"]][0]
            is_call = start <= CALL_AT + 0.5 <= start + row().view.frame_s
            answers[tile["id"]] = Answer(verdict="yes" if is_call else "no")
            reviews, calls = reviews + (calls < 10), calls + is_call
        with study.write() as session:
            grids.store_answers(session, row(), person, answers)
        times.append(time.perf_counter() - began)
    return (
        f"first grid after {first_s:.1f} s, later ones in {np.median(times):.1f} s; "
        f"{min(calls, 10)} calls in {reviews} reviews; "
        f"{row().heard_s / 3600:.0f} h indexed, {sounds.nbytes >> 20} MB kept"
    )


def measure(folder, hours):
    count = round(hours * 3600 / FILE_S)
    write_files(folder / "audio", count)
    like = "--like", folder / "audio" / "0000.wav", "--at", f"{CALL_AT}-{CALL_AT + 1}"
    printed, cost = run(
        "-m", "listenpost", "search", folder / "audio", *like, "--top", count, "--jobs", 1, "-o", "-"
    )
    found = sum(
        float(x["start"]) <= CALL_AT + 0.5 <= float(x["end"]) for x in csv.DictReader(printed.splitlines())
    )
    print(f"{hours:5g}  search  {cost}  {found} calls in the top {count}", flush=True)
    for step in ("list", "cluster"):
        printed, cost = run("-m", "benchmarks.search_scale", "--step", step, "--folder", folder)
        print(f"{hours:5g}  {step:8}{cost}  {printed.strip()}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--hours", type=float, default=100)
    parser.add_argument("--step", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        print(explore(options.folder, options.step))
    else:
        print("hours            clock s   CPU s  peak MB")
        for size in (options.hours / 10, options.hours):
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch), size)
