"""Times every results page, and the export of detections, on a study with very many detections.

    python -m benchmarks.results [--detections 500000] [--data DIR] [--export-days 10]

The study has 50 sites and 3 targets, 24 recordings and about 1,000 detections a recorder-day, and an
answered task for every 200 detections. Its rows are inserted in bulk; its tallies are counted as always.
With --data it is kept, and built only if it is not there. Pages are fetched from a real `serve`.
"""

import argparse
import random
import statistics
import tempfile
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from sqlalchemy import func, insert, select

from listenpost_server.people import logins
from listenpost_server.people.tables import Person
from listenpost_server.results.clock import clock_seconds
from listenpost_server.results.sites.placing import site_named
from listenpost_server.results.tables import (
    ClipRow,
    DetectionRow,
    Effort,
    Group,
    RecordingRow,
    ReportRow,
    Run,
)
from listenpost_server.results.tallies.upkeep import catch_up
from listenpost_server.review.tables import Campaign, LabelRow, ReviewedSpanRow, Task
from listenpost_server.settings import Settings
from listenpost_server.study import Study
from listenpost_server.web.common import cookie_name
from tests.stack import Server

SITES, TARGETS, AN_HOUR, FIRST_DAY = 50, ("owl", "frog", "bat"), 42, date(2024, 1, 1)
REPEATS = 7
PAGES = (
    *("/", "/metrics", "/detections", "/detections?page=10", "/detections?order=time"),
    *("/detections?order=time&page=10&min_score=0.999", "/detections?verdict=confirmed&order=time&page=10"),
    *(
        "/detections?target=owl&site=Site 7&page=10",
        "/detections?first_day=2024-01-05&last_day=2024-01-09&page=10",
    ),
    *("/activity", "/activity?target=owl&site=Site 7", "/sites", "/sites/7", "/presence", "/presence?days=2"),
    *("/exports", "/audits", "/audits/gate", "/audits/drift", "/reports", "/studies", "/rounds", "/explore"),
    *("/review", "/campaigns", "/labels", "/archives", "/detectors", "/devices", "/jobs"),
)


def recorder_day(chance, site, day, author):
    """Rows by table, in an order that the foreign keys allow."""

    def key():
        return f"{chance.getrandbits(96):024x}"

    group = key()
    rows = {
        table: []
        for table in (
            Group,
            RecordingRow,
            Run,
            ReportRow,
            Effort,
            DetectionRow,
            ClipRow,
            Task,
            LabelRow,
            ReviewedSpanRow,
        )
    }
    rows[Group].append({"id": group, "side": "train" if day.toordinal() % 5 else "test"})
    for hour in range(24):
        recording, run, start = key(), key(), datetime(day.year, day.month, day.day, hour, tzinfo=UTC)
        rows[RecordingRow].append(
            {
                "id": recording,
                "group_id": group,
                "name": f"{start:%Y%m%d_%H%M%S}.wav",
                "recorder": f"moth {site.id}",
            }
            | {
                "site_id": site.id,
                "site": site.name,
                "stated_site": site.name,
                "start": start,
                "utc_offset_s": 0,
            }
            | {"local_s": clock_seconds(start), "day": day, "duration_s": 3600, "sample_rate": 48000}
            | {"channels": 1, "marks": [key() for _ in range(15)]}
        )
        rows[Run].append(
            {
                "id": run,
                "recording_id": recording,
                "channel": 0,
                "detector_id": f"{day.month:024}",
                "is_current": True,
            }
        )
        rows[ReportRow].append({"id": key(), "run_id": run, "histograms": dict.fromkeys(TARGETS, [72] * 100)})
        rows[Effort].append({"run_id": run, "start": 0, "end": 3600})
        for second in chance.sample(range(0, 3600, 2), AN_HOUR):
            found = {"target": chance.choice(TARGETS), "start": second, "end": second + 1.5}
            detection = {"id": key(), "run_id": run, "score": chance.uniform(0.8, 1), "withheld": False}
            rows[DetectionRow].append(found | detection)
            if chance.random() < 1 / 200:
                clip, task, place = key(), key(), found | {"recording_id": recording, "channel": 0}
                rows[ClipRow].append(
                    place
                    | {"id": clip, "reason": "best", "detection_id": detection["id"], "frame_start": second}
                )
                rows[Task].append(
                    place | {"id": task, "campaign_id": "devices", "clip_id": clip, "is_open": False}
                )
                said = place | {
                    "task_id": task,
                    "campaign_id": "devices",
                    "author_id": author,
                    "origin": "simulated",
                }
                rows[LabelRow].append(said | {"verdict": chance.choice(["yes", "no"])})
                rows[ReviewedSpanRow].append(said)
    return rows


def build(study, detections, site_count=SITES):
    chance, began = random.Random(0), time.perf_counter()
    with study.write() as session:
        if session.get_bind().dialect.name == "sqlite":
            session.connection().exec_driver_sql("PRAGMA cache_size = -1500000")
        author = logins.add_person(session, "Simulated annotator", "lead", simulated=True).id
        session.add(Campaign(id="devices"))
        sites = [site_named(session, f"Site {number + 1}") for number in range(site_count)]
        for site in sites:
            site.latitude, site.longitude = 51 + chance.random(), chance.random()
        session.flush()
        for number in range(-(-detections // (24 * AN_HOUR))):
            day = FIRST_DAY + timedelta(days=number // site_count)
            for table, rows in recorder_day(chance, sites[number % site_count], day, author).items():
                if rows:
                    session.connection().execute(insert(table), rows)
    study.engine.dispose()
    inserted, cpu_s = time.perf_counter(), time.process_time()
    catch_up(study)
    print(
        f"Inserted in {inserted - began:.0f} s. Counted in {time.process_time() - cpu_s:.0f} s of CPU time."
    )


def time_pages(server):
    """The server's CPU time is given too, since it changes less when the machine is busy."""
    print(f"{'ms':66}{'first':>7}{'median':>7}{'worst':>7}{'CPU':>7}")
    for path in PAGES:
        first, cpu_s = fetch(server, path), sum(server.process.cpu_times()[:2])
        times = [fetch(server, path) for _ in range(REPEATS)]
        cpu = 1000 * (sum(server.process.cpu_times()[:2]) - cpu_s) / REPEATS
        print(f"{path:66}{first:7.0f}{statistics.median(times):7.0f}{max(times):7.0f}{cpu:7.0f}")


def fetch(server, path):
    began = time.perf_counter()
    server.admin.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def time_export(server, query):
    process = server.process
    before, began, rows = process.memory_info().rss, time.perf_counter(), -1
    peak = before
    with server.admin.stream("GET", f"/api/v1/exports/detections?{query}") as response:
        for piece in response.raise_for_status().iter_bytes(2**20):
            rows, peak = rows + piece.count(b"\n"), max(peak, process.memory_info().rss)
    seconds = time.perf_counter() - began
    print(f"Exported {rows:,} rows in {seconds:.0f} s; memory {before >> 20} MB, at most {peak >> 20}.")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--detections", type=int, default=500_000)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--export-days", type=int, default=10, help="a day has about 50,000 detections")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.data or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        server = Server(folder)
        (folder / "server.log").unlink(missing_ok=True)
        study = Study.prepared(Settings(data=server.settings.data))
        with study.read() as session:
            is_built = session.scalar(select(func.count(Group.id)))
        if not is_built:
            build(study, options.detections)
        with study.read() as session:
            person = session.scalars(select(Person)).first()
        with server:
            server.admin = server.client()
            server.admin.cookies.set(cookie_name(study), logins.log_in(study, person))
            print(
                f"{sum(one['detections'] for one in server.admin.get('/api/v1/targets').json()):,} detections"
            )
            time_pages(server)
            for days in (max(1, options.export_days // 10), options.export_days):
                time_export(server, f"last_day={FIRST_DAY + timedelta(days=days - 1)}")


if __name__ == "__main__":
    main()
