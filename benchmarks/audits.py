"""Whether audits' intervals cover the truth, and how often the watch for drift is wrong. All simulated.

    python -m benchmarks.audits [--runs 1000] [ours] [van-osta] [devices] [sites] [drift]

Each design takes a minute or two. An archive is 110 days of 96,000 frames, about the size of van Osta's
test set, and 0.03% of frames hold a call. Devices give 40 such days, and a real outbox drops their
clips. Every 100 runs get a new stream. `sites` deals an archive's days out to sites, in a tenth of the runs.
"""

import argparse
import logging
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from listenpost_edge.agent.outbox import Outbox
from listenpost_edge.agent.state import State
from listenpost_models.audit.estimating import estimate_quickly
from listenpost_models.audit.shifts import FEWEST_DAYS, USUAL_DAYS, find_shift
from tests.models.streams import (
    FIGURES,
    Devices,
    Known,
    audit_archive,
    sample_archive,
    steady_days,
    stream,
    summary,
)

LABELS = 2000
# For each stratum and day: enough that 2,000 still arrive.
AUDIT_CLIPS = 30
PARTS = ("ours", "van-osta", "devices", "sites", "drift")


def dropped_by_outbox(state, count, share):
    outbox = Outbox(state, time.time)
    for place in range(count):
        outbox.add_clip("audit", place.to_bytes(2))
    outbox.shed_clips(2 * round(count * (1 - share)))
    return sorted(int.from_bytes(body) for (body,) in state.execute("DELETE FROM outbox RETURNING body"))


def coverage(design, runs, state):
    found = []
    for run in range(runs):
        if run % 100 == 0:
            days = stream(40 if design == "devices" else 110, np.random.default_rng([1, run]))
            known, devices = Known(days), Devices(days)
        if design == "devices":
            estimates, range_from = devices.audit(AUDIT_CLIPS, LABELS, run, partial(dropped_by_outbox, state))
        else:
            estimates, range_from = audit_archive(days, design, LABELS, run)
        found.append((estimates, known.figures(range_from)))
    figures = summary(found)
    print(f"{design}: {runs} runs, {figures['labels']:.0f} labels")
    for name in FIGURES:
        print(f"  {name:16}", "  ".join(f"{key} {value:.3f}" for key, value in figures[name].items()))


def coverage_by_site(runs):
    """Of the figures that are given: one with too few answers is not."""
    covered = defaultdict(list)
    for run in range(runs // 10):
        if run % 10 == 0:
            days = stream(110, np.random.default_rng([2, run]))
            known = {sites: [Known(days[site::sites]) for site in range(sites)] for sites in (5, 40)}
        for design in ("ours", "van-osta"):
            sample, draw = sample_archive(days, design, LABELS, run)
            for sites, site in [(count, one) for count in known for one in range(count)]:
                found = estimate_quickly(sample, np.flatnonzero(draw.part % sites == site))
                for name, true in known[sites][site].figures(draw.range_from).items():
                    if (figure := getattr(found, name)).value is not None:
                        covered[design, sites, name].append(figure.low <= true <= figure.high)
    for (design, sites, name), times in sorted(covered.items()):
        print(f"{design}, {sites} sites: {name} covered in {np.mean(times):.1%} of {len(times):,}")


def drift(runs):
    random = np.random.default_rng(0)
    for spread in (0.25, 0.5, 1.0):
        seasons = [steady_days(FEWEST_DAYS + 50, random, spread) for _ in range(runs // 5)]
        shifts = [find_shift(days[: day + 1]) for days in seasons for day in range(FEWEST_DAYS, len(days))]
        found = []
        for factor in (10, 30, 0.01):
            times = 0
            for days in seasons:
                before, after = (
                    days[:USUAL_DAYS],
                    steady_days(2, random, spread, factor * np.array([3000, 300, 60, 40])),
                )
                times += any(find_shift(np.r_[before, after[:count]]) for count in (1, 2))
            found.append(f"x{factor:g} {times / len(seasons):.0%}")
        alarms = sum(one is not None for one in shifts)
        print(
            f"drift, spread {spread}: {alarms} false alarms in {len(shifts):,} days; found in two days:",
            *found,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("parts", nargs="*")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, closing(State(Path(folder))) as state, state.transaction():
        for part in options.parts or PARTS:
            began = time.process_time()
            others = {"sites": coverage_by_site, "drift": drift}
            others[part](options.runs) if part in others else coverage(part, options.runs, state)
            print(f"  {time.process_time() - began:.0f} s of CPU", flush=True)
