"""Times /metrics, backup, restore and retention on a large study, and takes the commands' peak memory.

    python -m benchmarks.operations [--detections 500000] [--devices 1000]

The study is that of `benchmarks.results`. Each device also has a heartbeat and 100 gaps. There is one more
clip for every 10 detections, old and unneeded, and every tenth of those has a file of 40 kB of its own.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import httpx
import psutil
from sqlalchemy import func, insert, select

from benchmarks.results import build
from listenpost_proto.base import derive_id
from listenpost_proto.heartbeat import Health, Heartbeat
from listenpost_server.database.base import now
from listenpost_server.fleet.tables import Device
from listenpost_server.operations.retention import remove_old_clips
from listenpost_server.results.tables import ClipRow, GapRow, RecordingRow
from listenpost_server.settings import Settings
from listenpost_server.study import Study
from tests.s3 import running_seaweed
from tests.services import Postgres
from tests.stack import Server


def add_devices(study, count):
    health = Health(level_dbfs=-40, clipped_ratio=0, since_audio_seconds=5, disk_free_bytes=10**10)
    heartbeat = Heartbeat(agent_version="0", card_version=1, front_ends=(), release=1, health=health)
    shared = {
        "code_hash": "",
        "secret_hash": "",
        "last_seen": now(),
        "heartbeat_json": heartbeat.model_dump(),
    }
    names = [f"device-{number}" for number in range(count)]
    gap = {"start": now(), "duration_s": 60, "cause": "stopped"}
    with study.write() as session:
        session.execute(insert(Device), [{"id": name, "name": name, **shared} for name in names])
        gaps = [
            {"id": derive_id(name, one), "device_id": name, **gap} for name in names for one in range(100)
        ]
        session.connection().execute(insert(GapRow), gaps)


def add_clips(study, count):
    digests = [study.storage.put(os.urandom(40_000)) for _ in range(count // 10)]
    shared = {"reason": "uncertain", "start": 3601, "end": 3603, "created": now() - timedelta(days=100)}
    with study.write() as session:
        recordings = session.scalars(select(RecordingRow.id)).all()
        clips = [
            {
                "id": derive_id(one),
                "recording_id": recordings[one % len(recordings)],
                "sha256": digests[one // 10],
            }
            for one in range(len(digests) * 10)
        ]
        session.connection().execute(insert(ClipRow), [clip | shared for clip in clips])


def time_metrics(folder):
    with Server(folder) as server, httpx.Client(timeout=120) as client:
        times, used = [], []
        for _ in range(6):
            began, before = time.perf_counter(), sum(server.process.cpu_times()[:2])
            text = client.get(f"{server.url}/metrics").raise_for_status().text
            times.append(time.perf_counter() - began)
            used.append(sum(server.process.cpu_times()[:2]) - before)
    series = sum(not line.startswith("#") for line in text.splitlines())
    print(f"/metrics, {series:,} series, first: {times[0]:.2f} s ({used[0]:.2f} s of processor)")
    print(
        f"  median of five more: {statistics.median(times[1:]):.2f} s ({statistics.median(used[1:]):.2f} s)"
    )


def time_command(title, *arguments, **settings):
    command = [sys.executable, "-m", "listenpost", *map(str, arguments)]
    began, peak, used = time.perf_counter(), 0, 0
    process = psutil.Popen(
        command, env=os.environ | Settings(**settings).environment(), stderr=subprocess.PIPE
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak, used = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.05)
    assert process.returncode == 0, process.stderr.read().decode()
    print(f"{title}: {time.perf_counter() - began:.1f} s ({used:.1f} s of processor), {peak / 1e6:.0f} MB")
    return process.stderr.read().decode()


def time_retention(settings):
    study = Study(settings.model_copy(update={"keep_clips_days": 30}))
    began, before = time.perf_counter(), time.process_time()
    remove_old_clips(study)
    took, used = time.perf_counter() - began, time.process_time() - before
    with study.read() as session:
        count = session.scalar(select(func.count(ClipRow.removed)))
    print(f"Retention of {count:,} clips on {study.engine.name}: {took:.1f} s ({used:.1f} s of processor)")
    study.engine.dispose()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detections", type=int, default=500_000)
    parser.add_argument("--devices", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Postgres() as postgres, running_seaweed(folder / "s3") as seaweed:
            study = Study.prepared(Settings(data=folder / "study"))
            build(study, options.detections)
            add_devices(study, options.devices)
            add_clips(study, options.detections // 10)
            time_metrics(folder)
            here = {"data": folder / "study"}
            there = {
                "data": folder / "moved",
                "database_url": postgres.new_database(),
                "storage_url": seaweed.url(),
            }
            print(
                time_command("First backup, from SQLite", "backup", folder / "backups", **here).split(" to ")[
                    0
                ]
            )
            time_command("Restore into SQLite", "restore", folder / "backups", data=folder / "restored")
            time_command("Restore into PostgreSQL and S3", "restore", folder / "backups", **there)
            time_command("Next backup, from PostgreSQL and S3", "backup", folder / "backups", **there)
            for settings in (here, there):
                time_retention(Settings(**settings))


if __name__ == "__main__":
    main()
