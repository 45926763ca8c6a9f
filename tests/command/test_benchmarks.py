"""The benchmark command's own logic. It asserts no timings."""

import sys
from types import SimpleNamespace

import pytest

from benchmarks.parts.costs import Cost
from benchmarks.parts.steps import Bench, Options, beyond_the_job


def test_only_growth_beyond_the_job_is_marked():
    usual = Cost(seconds=1, peak_mb=120, added_mb=20)
    assert beyond_the_job(usual, Cost(10.5, 300, 200), job=10) == []
    assert beyond_the_job(usual, Cost(20, 300, 200), job=10) == ["time"]
    # The peak grows only fivefold, as imports hold most of the usual one.
    assert beyond_the_job(usual, Cost(10, 600, 500), job=10) == ["memory"]
    assert beyond_the_job(usual, Cost(3, 120, 20), job=1) == ["time"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_failing_step_stops_no_other_and_squared_memory_is_marked(tmp_path, capsys):
    def run(bench):
        size = bench.size(10)
        with bench.step("Broken", "Python", size, "things"):
            raise ValueError("no")
        with bench.step("Squared", "Python", size, "things"):
            b"x" * (10_000 * size**2)

    bench = Bench(Options(tmp_path, tmp_path, 1, None))
    bench.run(SimpleNamespace(run=run))
    *broken, squared = capsys.readouterr().out.splitlines()
    assert bench.has_failed
    assert ["**failed: ValueError**" in line for line in broken] == [True, True]
    assert squared.startswith("| Squared | Python | 10 → 100 things | 10 |")
    assert "**memory**" in squared
