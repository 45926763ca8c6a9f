"""Time and memory of converting label files: python -m benchmarks.label_files [--rows N]"""

import argparse
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from listenpost_proto.label_files import FORMATS, Entry, Facts, Layout

DAWN = datetime(2024, 5, 1, tzinfo=UTC)


def write(path, name, rows):
    """A hundred boxes in each recording of ten minutes."""
    recordings = {f"{n:06}.wav": Facts(None, 600, 48000) for n in range(rows // 100 + 1)}
    entries = (
        Entry(
            *(f"{n // 100:06}.wav", n % 100 * 5.125, n % 100 * 5.125 + 1.5, 2000.0 + n % 7, 8000.0),
            f"species {n % 20}",
            start_time=DAWN + timedelta(seconds=6 * n),
            end_time=DAWN + timedelta(seconds=6 * n + 1.5),
        )
        for n in range(rows)
    )
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(FORMATS[name].write(entries, Layout(["low_hz"], recordings=recordings)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--formats", nargs="+", default=list(FORMATS), choices=FORMATS)
    options = parser.parse_args()
    print("format, rows, MB of file, CPU seconds, peak MB")
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "labels.txt"), Path(folder, "out.csv")
        for name in options.formats:
            for rows in (options.rows // 10, options.rows):
                write(source, name, rows)
                command = [sys.executable, "-m", "listenpost", "labels", "convert", source, "-o", output]
                process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
                _, status, usage = os.wait4(process.pid, 0)
                with output.open(encoding="utf-8") as file:
                    assert (status, sum(1 for _ in file)) == (0, rows + 1)
                seconds, size = usage.ru_utime + usage.ru_stime, source.stat().st_size / 1e6
                print(f"{name}, {rows}, {size:.0f}, {seconds:.1f}, {usage.ru_maxrss / 1000:.0f}", flush=True)


if __name__ == "__main__":
    main()
