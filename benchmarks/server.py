"""Times the server's pages and ingest, at a usual size of study and at ten times that.

    python -m benchmarks.server

Each timing is also given as a ratio: the large study's over the small one's.
"""

import statistics
import tempfile
import time
from pathlib import Path

from listenpost_server.fleet.ingest import receive_parts
from listenpost_server.review.tables import Task
from listenpost_server.training.batches import freeze_batch
from tests.server.messages import clip, enrol, parts_of, recording, report
from tests.stack import Server
from tests.support import tone_detector

DAYS = (5, 50)
CLIPS_A_DAY = 50
DETECTIONS_A_DAY = 500


def store_days(server: Server, days: int) -> float:
    """Seconds a message, in groups of a recorder-day. `benchmarks.fleet` times the whole way."""
    device, seconds = enrol(server.study), 0.0
    clips = [clip(start=1 + index) for index in range(CLIPS_A_DAY)]
    for day in range(days):
        of = recording(f"{day}.wav", day=None)
        messages = [report(of, starts=range(DETECTIONS_A_DAY))]
        # A few bytes after the FLAC stream make each clip a file of its own.
        messages += [
            one.model_copy(update={"recording": of, "audio": one.audio + b"%d" % day}) for one in clips
        ]
        parts = [(device, part) for message in messages for part in parts_of(message)]
        began = time.perf_counter()
        assert not any(receipt.rejected for _, receipt in receive_parts(server.study, parts))
        seconds += time.perf_counter() - began
    return seconds / days / (CLIPS_A_DAY + 1)


def median_seconds(action, arguments) -> float:
    seconds = []
    for argument in arguments:
        began = time.perf_counter()
        action(argument)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def measure(days: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        server.log_in().release(tone_detector())
        timings = {"store a message": store_days(server, days)}
        tasks = [task.id for task in server.rows(Task)]

        def get(path):
            server.admin.get(path).raise_for_status()

        def post(path):
            server.admin.post(path, json={"verdict": "yes"}).raise_for_status()

        timings["answer a task"] = median_seconds(post, [f"/api/tasks/{one}/answer" for one in tasks[::10]])
        timings["next tasks"] = median_seconds(post, ["/api/tasks/next"] * 20)
        for media in ("spectrogram.png", "audio.wav"):
            timings[media] = median_seconds(get, [f"/api/tasks/{one}/{media}" for one in tasks[:20]])
        for page in ("/", "/detections", "/detectors", "/devices", "/metrics"):
            timings[page] = median_seconds(get, [page] * 10)
        timings["freeze a batch"] = median_seconds(freeze_batch, [server.study] * 3)
        return timings


if __name__ == "__main__":
    small, large = map(measure, DAYS)
    print(f"{'ms, by recorder-days':26}{DAYS[0]:8}{DAYS[1]:8}   ratio")
    for name in small:
        print(f"{name:26}{small[name] * 1e3:8.1f}{large[name] * 1e3:8.1f}{large[name] / small[name]:8.1f}")
