"""Times every feature on one core, at a usual size and at ten times that, and then beside the peers.

    python -m benchmarks [PART ...] [--scale 1] [--keep DIR] [--opensoundscape PYTHON]

Needs Linux, the dev extra and 2 GB in the temporary folder. All audio is synthesised, and all annotators and
devices are simulated. The exit code is 1 if a step failed. `benchmarks/parts/peers.py` says what peers need.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.parts.steps import GROWTH_HEADER, Options, in_own_process, run_part
from benchmarks.scan_speed import describe_machine, on_cores

# The detectors that each needs. The first and the last print tables of their own.
PARTS = {
    "startup": ["default"],
    "scan": ["default", "twenty", "low", "ultrasonic"],
    "verify": ["verified"],
    "train": [],
    "search": [],
    "evaluate": ["default"],
    "labels": [],
    "exchange": [],
    "panel": [],
    "campaigns": [],
    "archive": ["default"],
    "pages": [],
    "study": [],
    "devices": ["default"],
    "peers": ["default", "van-osta"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies both sizes")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the detectors for the next run")
    parser.add_argument("--opensoundscape", metavar="PYTHON", help="of an environment that has it")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if not given.scale >= 1:
        parser.error("--scale must be at least 1")
    chosen = [name for name in PARTS if name in (given.parts or PARTS)]
    growing = [name for name in chosen if name not in ("startup", "peers")]
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    print(f"{describe_machine()}. Processor time, on one core.", flush=True)
    began, failed = time.perf_counter(), []
    with tempfile.TemporaryDirectory() as scratch, on_cores(1):
        options = Options(
            Path(scratch), (given.keep or Path(scratch)).resolve(), given.scale, given.opensoundscape
        )
        needed = dict.fromkeys(detector for name in chosen for detector in PARTS[name])
        if missing := [name for name in needed if not options.detector(name).exists()]:
            print(f"Training detectors: {', '.join(missing)}", file=sys.stderr)
            in_own_process("benchmarks.parts.detectors:train_all", missing, options)
        for name in chosen:
            if growing[:1] == [name]:
                print(f"\n{GROWTH_HEADER}", flush=True)
            own_table = f"benchmarks.parts.{name}:run"
            if not (run_part(name, options) if name in growing else in_own_process(own_table, options)):
                failed.append(name)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"\nTook {time.perf_counter() - began:.0f} s, and {sum(used[:2]):.0f} s of processor time.")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
