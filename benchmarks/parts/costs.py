"""Processor time and peak memory of a stretch of work, in this process or in others. Linux only."""

import ctypes
import gc
import os
import resource
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Cost:
    seconds: float = 0
    peak_mb: float = 0
    # Above what was held when the work began.
    added_mb: float = 0


def status_mb(pid, field):
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def _seconds(pid):
    # The clock that clock_getcpuclockid gives; /proc counts only hundredths.
    own = time.clock_gettime(~pid << 3 | 2)
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return own + (children.ru_utime + children.ru_stime if pid == os.getpid() else 0)


@contextmanager
def measured(pids=()):
    """Summed over `pids`. Else of this process, with the time of the children that it waited for."""
    if not pids:
        pids = [os.getpid()]
        # Memory that earlier work freed would hide what this work takes.
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        # A full collection would go through all that the benchmark itself imported.
        gc.freeze()
    for pid in pids:
        # Forgets the peak so far.
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    cost, held_mb, began = Cost(), sum(status_mb(pid, "VmRSS") for pid in pids), sum(map(_seconds, pids))
    try:
        yield cost
    finally:
        gc.unfreeze()
    cost.seconds = sum(map(_seconds, pids)) - began
    cost.peak_mb = sum(status_mb(pid, "VmHWM") for pid in pids)
    cost.added_mb = max(0, cost.peak_mb - held_mb)
