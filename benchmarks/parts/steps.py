"""Running a part at each size, and the table of how its steps' costs grow.

A part is a module with `run(bench)`. It runs in a fresh process: first at `WARM_UP` times the usual size,
unrecorded, so that imports and other start-up hide no growth; then at the usual size, and at ten times that.
"""

import io
import multiprocessing
import sys
import tempfile
import traceback
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.parts.costs import measured

GROWTH_HEADER = (
    "| Work | Through | Sizes | Job, ratio | Time, ms | Ratio | Peak, MB | Ratio | Added, MB "
    "| Beyond the job |\n"
    "|---|---|---|--:|--:|--:|--:|--:|--:|---|"
)
# Less than this is noise: of the allowed growth, in seconds, and in what a usual job adds to memory.
_TOLERANCE, _LEAST_S, _LEAST_MB = 1.4, 0.005, 4


@dataclass(frozen=True)
class Options:
    # Outlasts a part.
    shared: Path
    detectors: Path
    scale: float
    opensoundscape: str | None

    def detector(self, name):
        return self.detectors / f"{name}.onnx"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def beyond_the_job(usual, large, job):
    """What grew more than `job` times. Memory counts from the start of the work, as imports would hide it."""
    allowed = _TOLERANCE * job
    excess = {
        "time": large.seconds > allowed * usual.seconds + _LEAST_S,
        "memory": large.added_mb > allowed * max(usual.added_mb, _LEAST_MB),
    }
    return [name for name, is_beyond in excess.items() if is_beyond]


class Bench:
    """What a part is given: a `folder` of its own, the size to work at, and `step` to time with."""

    def __init__(self, options):
        self.options, self.has_failed, self._usual = options, False, {}

    def run(self, part):
        for self._times in filter(None, (getattr(part, "WARM_UP", 0.1), 1, 10)):
            with tempfile.TemporaryDirectory() as folder:
                self.folder = Path(folder)
                part.run(self)

    @property
    def is_warming_up(self):
        return self._times < 1

    def size(self, usual):
        return max(1, round(usual * self.options.scale * self._times))

    @contextmanager
    def step(self, work, through, size, unit, *, pids=(), repeats=1, is_same_job=False):
        """Times the block. `is_same_job` is for work that a larger study should not make longer."""
        try:
            with measured(pids) as cost:
                yield
        except Exception as error:
            if not self.is_warming_up:
                self.has_failed = True
                traceback.print_exc()
                row(work, through, f"{size:,} {unit}", *[""] * 6, f"**failed: {type(error).__name__}**")
            return
        cost.seconds /= repeats
        if self._times == 1:
            self._usual[work, through] = size, cost
        elif self._times > 1 and (work, through) in self._usual:
            small, usual = self._usual[work, through]
            job = 1 if is_same_job else size / small
            row(
                *(work, through, f"{small:,} → {size:,} {unit}", f"{job:.3g}"),
                f"{1000 * usual.seconds:,.0f} → {1000 * cost.seconds:,.0f}",
                f"{cost.seconds / usual.seconds:.1f}",
                f"{usual.peak_mb:,.0f} → {cost.peak_mb:,.0f}",
                f"{cost.peak_mb / usual.peak_mb:.2f}",
                f"{usual.added_mb:,.0f} → {cost.added_mb:,.0f}",
                ", ".join(f"**{name}**" for name in beyond_the_job(usual, cost, job)),
            )


def command(*arguments):
    """`listenpost ...` in this process. Returns what it printed."""
    from listenpost.cli import main

    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as said:
        try:
            main([*map(str, arguments)])
        except SystemExit as end:
            if end.code:
                raise RuntimeError(said.getvalue()[-2000:]) from None
    return printed.getvalue()


def run_part(name, options):
    return in_own_process(f"{__name__}:_run_part", name, options)


def in_own_process(function, *arguments):
    """Whether the function of that name succeeded. It returns a true value to say that it did not."""
    process = multiprocessing.get_context("spawn").Process(target=_call, args=(function, *arguments))
    process.start()
    process.join()
    return process.exitcode == 0


def _call(function, *arguments):
    sys.exit(bool(resolve_name(function)(*arguments)))


def _run_part(name, options):
    bench = Bench(options)
    bench.run(import_module(f"benchmarks.parts.{name}"))
    return bench.has_failed
