"""What a command takes before it works, from fresh processes. The table of growth leaves this out."""

import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.parts.audio import long_file
from benchmarks.parts.costs import measured
from benchmarks.parts.steps import row

ROUNDS = 5
IMPORTS = "import numpy, scipy.fft, soundfile, onnxruntime"
# Its own peak, since the one that a parent is told of includes the parent's memory.
_TELL_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
_COMMAND = "from listenpost.cli import main; main()"


def fresh(code, *arguments):
    """Seconds, and the peak in megabytes."""
    with measured() as cost:
        printed = subprocess.run(
            [sys.executable, "-c", f"{_TELL_PEAK}; {code}", *map(str, arguments)],
            capture_output=True,
            text=True,
            check=False,
        )
    assert printed.returncode == 0, printed.stderr
    return cost.seconds, int(printed.stdout.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def run(options):
    minute, model = long_file(Path(options.shared, "minute.wav"), 60), options.detector("default")
    runs = {
        f"`{IMPORTS}`": [IMPORTS],
        "`listenpost --help`": [_COMMAND, "--help"],
        "`listenpost info`, one file": [_COMMAND, "info", minute],
        "`listenpost scan`, one minute of 32 kHz WAV": [_COMMAND, "scan", minute, "--model", model, "-o"],
    }
    costs = {title: [] for title in runs}
    # In turns, so that a change in the machine's pace falls on all. A scan into an old folder would resume.
    for turn in range(ROUNDS):
        for title, arguments in runs.items():
            output = [options.shared / f"minute-{turn}"] if arguments[-1] == "-o" else []
            costs[title].append(fresh(*arguments, *output))
    print(f"\n| Start-up, the median of {ROUNDS} | Time, ms | Of the imports' time | Peak, MB |")
    print("|---|--:|--:|--:|")
    medians = {title: [*map(statistics.median, zip(*found, strict=True))] for title, found in costs.items()}
    for title, (seconds, peak) in medians.items():
        row(title, f"{1000 * seconds:.0f}", f"{seconds / medians[f'`{IMPORTS}`'][0]:.2f}", f"{peak:.0f}")
