"""Simulated devices, over TLS: how fast their clips are stored, and how soon a release reaches them.

    python -m benchmarks.fleet [--production [--s3]] [--devices N] [--seconds 20]

Clips are first offered at a steady rate, then as fast as they are taken. Meanwhile one person reviews.
"""

import argparse
import asyncio
import math
import random
import resource
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import onnx
import psutil

from benchmarks.simulated import AUDIO, CLIPS_A_REPORT, CLIPS_IN_FLIGHT, SimulatedDevice
from listenpost_server.results.tables import ClipRow
from tests.peers import broker_tls, enrol, release
from tests.s3 import running_seaweed
from tests.services import Postgres
from tests.stack import Server, running_stack
from tests.support import tone_detector

DETECTOR_BYTES = 10**6
RELEASED_TO = 200


def cpu_seconds() -> Counter[str]:
    """Of this process and all that it started, by name."""
    seconds: Counter[str] = Counter({"simulated devices": time.process_time()})
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            name = "serve" if "serve" in process.cmdline() else process.name().split("-")[0]
            seconds[name] += sum(process.cpu_times()[:2])
    return seconds


def print_cpu(before: Counter[str], count: int, unit: str) -> None:
    spent = {name: 1e3 * seconds / count for name, seconds in (cpu_seconds() - before).most_common()}
    each = ", ".join(f"{name} {ms:.2f}" for name, ms in spent.items() if ms >= 0.01)
    print(f"  CPU: {sum(spent.values()):.2f} ms a {unit} ({each})")


async def review(server: Server, seconds: dict[str, list[float]]) -> None:
    """A task every half second, until cancelled."""
    options = {"cookies": server.admin.cookies, "verify": broker_tls(server.study), "timeout": 60}
    async with httpx.AsyncClient(base_url=server.url, follow_redirects=True, **options) as client:

        async def timed(name: str, method: str, path: str, **body: object) -> httpx.Response:
            began = time.perf_counter()
            response = (await client.request(method, path, **body)).raise_for_status()
            seconds[name].append(time.perf_counter() - began)
            return response

        while True:
            await timed("page", "GET", "/review")
            for task in (await timed("next tasks", "POST", "/api/tasks/next", json={})).json()["tasks"][:1]:
                for media in ("spectrogram.png", "audio.wav"):
                    await timed(media, "GET", f"/api/tasks/{task['id']}/{media}")
                await timed("answer", "POST", f"/api/tasks/{task['id']}/answer", json={"verdict": "yes"})
            await asyncio.sleep(0.5)


async def send(device: SimulatedDevice, every_s: float, until: float) -> None:
    due, in_flight = time.monotonic() + random.uniform(0, every_s), 0
    while max(due, time.monotonic()) < until:
        await asyncio.sleep(due - time.monotonic())
        device.send_next()
        due, in_flight = due + every_s, in_flight + 1
        if in_flight == CLIPS_IN_FLIGHT:
            await device.receipt()
            in_flight -= 1
    for _ in range(in_flight):
        await device.receipt()


async def time_ingest(server: Server, devices: list[SimulatedDevice], rate: float, seconds: float) -> None:
    """Clips are counted in the database, and the time runs until the last receipt."""
    every_s = len(devices) / rate * CLIPS_A_REPORT / (CLIPS_A_REPORT + 1)
    pages: dict[str, list[float]] = defaultdict(list)
    before, cpu, began = server.count(ClipRow), cpu_seconds(), time.monotonic()
    reviewer = asyncio.create_task(review(server, pages))
    await asyncio.gather(*(send(device, every_s, began + seconds) for device in devices))
    elapsed, clips = time.monotonic() - began, server.count(ClipRow) - before
    reviewer.cancel()
    with suppress(asyncio.CancelledError):
        await reviewer
    offered = "without limit" if rate == math.inf else f"{rate:.0f} a second"
    print(f"Offered {offered}: stored {clips / elapsed:.0f} clips a second ({clips:,} in {elapsed:.1f} s)")
    print_cpu(cpu, clips, "clip")
    for name, times in pages.items():
        print(f"  {name:16} {_times(times)}")


async def time_release(server: Server, devices: list[SimulatedDevice]) -> None:
    model = onnx.load_from_string(tone_detector())
    model.doc_string = " " * DETECTOR_BYTES
    keys = server.study.keys
    cpu, began = cpu_seconds(), time.monotonic()
    release(server.study, model.SerializeToString())
    manifests = await asyncio.gather(*(one.take_release(keys.public_key, keys.study_id) for one in devices))
    size = sum(file.size for file in manifests[0].files.values())
    print(
        f"A release of {size / 1e6:.1f} MB reached {len(devices)} devices in {time.monotonic() - began:.1f} s"
    )
    print_cpu(cpu, len(devices), "device")


async def time_flood(flooder: SimulatedDevice, other: SimulatedDevice) -> None:
    flooding, waits = asyncio.create_task(flooder.flood()), []
    for _ in range(50):
        began = time.monotonic()
        other.send_next()
        await other.receipt()
        waits.append(time.monotonic() - began)
    flooding.cancel()
    print(f"While one device floods, another's receipts take {_times(waits)}")


def _times(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds) * 1e3:4.0f} ms, slowest {max(seconds) * 1e3:4.0f} ms"


async def measure(server: Server, options: argparse.Namespace) -> None:
    count = options.devices or (1000 if options.production else 200)
    cpu, began = cpu_seconds(), time.monotonic()
    devices = [SimulatedDevice(*enrol(server.study, f"Device {number}"), number) for number in range(count)]
    tls = broker_tls(server.study)
    # Once the last to join is admitted, so are nearly all.
    for end in range(count, 0, -50):
        some = devices[max(end - 50, 0) : end]
        await asyncio.gather(*(one.connect(server.settings.mqtt_port, tls) for one in some))
    print(f"{count} devices joined and connected in {time.monotonic() - began:.0f} s.")
    print_cpu(cpu, count, "device")
    print(f"Clips have {len(AUDIO) / 1000:.0f} kB, and each {CLIPS_A_REPORT} come with a report.")
    await warm_up(server, devices[:20])
    for rate in (options.rate, math.inf):
        await time_ingest(server, devices, rate, options.seconds)
    if options.release_to:
        await time_release(server, devices[: options.release_to])
    await time_flood(*devices[:2])


async def warm_up(server: Server, devices: list[SimulatedDevice]) -> None:
    """The first request of each kind imports and compiles."""
    await asyncio.gather(*(send(device, 0.5, time.monotonic() + 1) for device in devices))
    pages: dict[str, list[float]] = defaultdict(list)
    reviewer = asyncio.create_task(review(server, pages))
    while "answer" not in pages:
        await asyncio.sleep(0.1)
        assert not reviewer.done(), reviewer.exception()
    reviewer.cancel()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--production", action="store_true", help="Mosquitto, PostgreSQL and two workers")
    parser.add_argument("--s3", action="store_true", help="clips go to SeaweedFS")
    parser.add_argument("--devices", type=int, help="200, or 1,000 in production")
    parser.add_argument("--rate", type=float, default=330, help="clips a second")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--release-to", type=int, default=RELEASED_TO)
    given = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, 2 * (resource.getrlimit(resource.RLIMIT_NOFILE)[1],))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres(is_durable=True)) if given.production else None
        s3 = {"storage_url": stack.enter_context(running_seaweed(folder / "s3")).url()} if given.s3 else {}
        asyncio.run(measure(stack.enter_context(running_stack(folder, postgres, tls=True, **s3)), given))
