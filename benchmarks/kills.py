"""Kills processes and cuts links while real agents report, then checks that each record is stored once.

    python -m benchmarks.kills [--production] [--count 200]

For Linux, as root. Most of its time goes in waiting, as the agents do, before something is sent again.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

from tests.faults import CLIPS, Trial

# Out of 100. Starting Python again is what costs, so the whole server is killed least.
EMBEDDED = {
    ("kill", "agent"): 12,
    ("kill", "broker"): 18,
    # SQLite has no process of its own, and is killed with these two.
    ("kill", "worker"): 29,
    ("kill", "server"): 1,
    ("cut", "agent"): 25,
    ("cut", "server"): 15,
}
PRODUCTION = EMBEDDED | {
    ("kill", "broker"): 14,
    ("kill", "worker"): 22,
    ("kill", "database"): 12,
    ("cut", "agent"): 20,
    ("cut", "server"): 11,
    ("cut", "database"): 8,
}
AT_ONCE = 3


def strikes(shares: dict[tuple[str, str], int], count: int) -> list[list[tuple[str, str]]]:
    """A few different faults at once, with the server's children before itself."""
    chance, pool = random.Random(1), [fault for fault, share in shares.items() for _ in range(share)]
    planned: list[list[tuple[str, str]]] = [[]]
    for fault in chance.sample(pool * (count // len(pool) + (count % len(pool) > 0)), count):
        if len(planned[-1]) == AT_ONCE or fault in planned[-1]:
            planned.append([])
        planned[-1].append(fault)
    return [sorted(faults, key=lambda fault: fault == ("kill", "server")) for faults in planned]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--production", action="store_true", help="Mosquitto and PostgreSQL")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--agents", type=int, default=2)
    options, began = parser.parse_args(), time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        Trial(Path(folder), options.production, options.agents) as trial,
    ):
        for faults in strikes(PRODUCTION if options.production else EMBEDDED, options.count):
            trial.strike(faults)
            print(f"{time.monotonic() - began:5.0f} s  {trial.faults.total():4}  {faults}", flush=True)
        duplicates = trial.check()
    for (action, victim), count in sorted(trial.faults.items()):
        print(f"{action:5}{victim:10}{count:5}")
    print(
        f"The cuts broke {trial.dropped_connections} connections. Came again after their commit: {duplicates}"
    )
    print(f"Stored exactly once: all {trial.written} reports and {trial.written * CLIPS} clips.")
