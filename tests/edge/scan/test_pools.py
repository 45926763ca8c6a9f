import os
import subprocess
import sys
from types import SimpleNamespace

import dask
import distributed
import psutil
import pytest

from listenpost import ListenpostError, scan
from listenpost_edge.scan.pools import Failure, open_pool, spread
from tests.support import beeps, wait_until, write_audio


def start_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "allowed_failures": 1},
    )


@pytest.fixture(scope="module")
def cluster():
    with start_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def scan_into(card, model, tmp_path):
    for number in range(24):
        write_audio(card / f"20240503_{number:02}0000.wav", beeps(30, at=[number + 0.1], seed=number))
    write_audio(card / "copy.flac", beeps(30, at=[0.1]))
    (card / "bad.wav").write_text("not audio")

    def outputs(name, **options):
        out = tmp_path / name
        scan(card, model, out, scores=out / "scores.csv", timezone="UTC+1", clips=True, **options)
        return {
            path.relative_to(out): path.read_bytes() for path in [*out.glob("*.csv"), *out.rglob("*.flac")]
        }

    return outputs


def test_a_process_killed_mid_scan_changes_nothing(scan_into):
    others, killed = set(psutil.Process().children()), []

    def kill_a_worker(share):
        if not killed:
            ours = set(psutil.Process().children()) - others
            killed.append(next(child for child in ours if "tracker" not in " ".join(child.cmdline())))
            killed[0].kill()

    assert scan_into("two", jobs=2, progress=kill_a_worker) == scan_into("one", jobs=1)
    assert killed


def test_a_dask_worker_killed_mid_scan_changes_nothing(scan_into, cluster):
    killed = []

    def kill_a_busy_worker(share):
        busy = [address for address, worker in list(cluster.scheduler.workers.items()) if worker.processing]
        for nanny in cluster.workers.values():
            if not killed and nanny.worker_address in busy:
                killed.append(psutil.Process(nanny.pid))
                killed[0].kill()

    spread_out = scan_into("dask", scheduler=cluster.scheduler_address, progress=kill_a_busy_worker)
    assert killed
    assert spread_out == scan_into("one", jobs=1)


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_file_that_kills_its_worker_fails_alone(on_dask, request):
    def work(item):
        if item.number == 3:
            os._exit(1)
        return 1 / (item.number - 20)

    scheduler = request.getfixturevalue("cluster").scheduler_address if on_dask else None
    items = [SimpleNamespace(number=number, size=1) for number in range(100)]
    with open_pool(None if on_dask else 2, scheduler, len(items)) as pool:
        pairs = [(item.number, value) for batch in spread(pool, work, items, 100) for item, value in batch]
    values = dict(pairs)
    assert len(pairs) == len(values) == 100
    assert "died" in values.pop(3).cause
    assert values.pop(20) == Failure("ZeroDivisionError: division by zero")
    assert values == {number: 1 / (number - 20) for number in values}


def test_losing_the_cluster_says_to_resume(scan_into):
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "3s"})
    with start_cluster(1) as cluster, impatient, pytest.raises(ListenpostError, match="again to resume"):
        scan_into("dask", scheduler=cluster.scheduler_address, progress=lambda share: cluster.close())


def test_a_script_needs_no_main_guard_and_leaves_no_workers_when_killed(scan_into, card, model, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, listenpost\n"
        "print(len(listenpost.scan(*sys.argv[1:], jobs=2).detections), flush=True)\n"
        "listenpost.scan(*sys.argv[1:], jobs=2, progress=lambda _: (print('busy', flush=True), input()))\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with psutil.Popen([sys.executable, script, card, model], text=True, **pipes) as process:
        lines = [process.stdout.readline() for _ in range(2)]
        workers = process.children()
        process.kill()
    assert lines == ["24\n", "busy\n"]
    assert len(workers) >= 2
    if os.name != "nt":
        wait_until(lambda: not any(map(is_alive, workers)), 20)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
