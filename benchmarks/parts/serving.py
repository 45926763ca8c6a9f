"""A real `serve`, and the large study that it is given."""

import io
import shutil
from contextlib import contextmanager, redirect_stdout

from benchmarks import results
from benchmarks.fleet_page import beat_all, make_fleet
from benchmarks.operations import add_clips
from listenpost_server.settings import Settings
from listenpost_server.study import Study
from tests.stack import Server


def copy_study(bench):
    """Into the folder `study`. Returns its detections. It is built once for each size, as that takes long."""
    detections = bench.size(10_000)
    built = bench.options.shared / f"study-{detections}"
    if not built.exists():
        study = Study.prepared(Settings(data=bench.folder / "study"))
        with redirect_stdout(io.StringIO()):
            # Few sites, so that it is the days that grow tenfold.
            results.build(study, detections, site_count=10)
        add_clips(study, detections // 10)
        beat_all(study, make_fleet(study, detections // 200))
        study.engine.dispose()
        shutil.copytree(bench.folder / "study", built)
    else:
        shutil.copytree(built, bench.folder / "study")
    return detections


@contextmanager
def served(folder, **settings):
    """Logged in. Unlike in a test, its log is not printed afterwards."""
    with Server(folder, **settings) as server:
        try:
            yield server
        finally:
            for process in (*server.agents, server):
                process.kill()
                process.process = None
