"""Times the server through MQTT and HTTP, at a usual size of study and at ten times that.

    python -m benchmarks.server

Each timing is also given as a ratio: the large study's over the small one's.
"""

import secrets
import statistics
import tempfile
import threading
import time
from pathlib import Path

from listenpost_edge.mqtt import new_client
from listenpost_proto import topics, wire
from listenpost_proto.joining import from_join_string
from listenpost_server.review.tables import Task
from listenpost_server.training.batches import freeze_batch
from tests.server.messages import clip, parts_of, recording, report
from tests.stack import Server
from tests.support import tone_detector

DAYS = (5, 50)
CLIPS_A_DAY = 50
DETECTIONS_A_DAY = 500
WINDOW = 8


def send_days(server: Server, days: int) -> float:
    """Seconds a message, from one device that keeps eight in flight as the agent does."""
    secret = secrets.token_hex(32)
    request = {"code": from_join_string(server.join_string()).code, "secret": secret}
    device = server.admin.post("/api/join", json=request).json()["device"]
    clips = [clip(start=1 + index) for index in range(CLIPS_A_DAY)]
    packets = []
    for day in range(days):
        of = recording(f"{day}.wav", day=None)
        messages = [report(of, starts=range(DETECTIONS_A_DAY))]
        # A few bytes after the FLAC stream make each clip a file of its own.
        messages += [
            one.model_copy(update={"recording": of, "audio": one.audio + b"%d" % day}) for one in clips
        ]
        packets += [wire.encode(part) for message in messages for part in parts_of(message)]

    window, ready = threading.Semaphore(WINDOW), threading.Event()
    client = new_client(device, secret)
    client.on_connect = lambda *_: client.subscribe(topics.down(device, "#"))
    client.on_subscribe = lambda *_: ready.set()
    client.on_message = lambda *_: window.release()
    client.connect("127.0.0.1", server.settings.mqtt_port)
    client.loop_start()
    assert ready.wait(30)
    began = time.perf_counter()
    for packet in [*packets, *[None] * WINDOW]:
        assert window.acquire(timeout=60)
        if packet:
            client.publish(topics.up(device, "part"), packet, qos=1)
    seconds = time.perf_counter() - began
    client.disconnect()
    return seconds / len(packets)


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
        timings = {"store a message (MQTT)": send_days(server, days)}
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
