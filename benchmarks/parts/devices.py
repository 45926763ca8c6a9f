"""Simulated devices and a real agent, over MQTT with TLS to a real server."""

import asyncio
import time

from benchmarks.parts.audio import card
from benchmarks.parts.serving import served
from benchmarks.simulated import CLIPS_A_REPORT, SimulatedDevice
from listenpost_server.results.tables import ClipRow
from tests.peers import broker_tls, enrol, release

# Each step warms itself up.
WARM_UP = 0
PATIENCE_S = 600


def run(bench):
    with served(bench.folder, tls=True) as server:
        asyncio.run(asyncio.wait_for(time_fleet(bench, server.log_in()), PATIENCE_S * bench.options.scale))
        time_agent(bench, server)


async def time_fleet(bench, server):
    """The time and memory are those of all the server's processes."""
    study, count = server.study, bench.size(5)
    first, *devices = [SimulatedDevice(*enrol(study, f"Device {n}"), 0) for n in range(count + 1)]
    port, tls = server.settings.mqtt_port, broker_tls(study)
    await first.connect(port, tls)
    await send(first, 1)
    pids = [process.pid for process in (server.process, *server.process.children(recursive=True))]
    with bench.step("Devices connect, and send a heartbeat", "MQTT", count, "devices", pids=pids):
        await asyncio.gather(*(device.connect(port, tls) for device in devices))
    with bench.step(
        f"Ingest: 2 reports and {2 * CLIPS_A_REPORT} clips from each", "MQTT", count, "devices", pids=pids
    ):
        await asyncio.gather(*(send(device, 2) for device in devices))
        assert server.count(ClipRow) == (2 * count + 1) * CLIPS_A_REPORT
    with bench.step("A release reaches them", "MQTT", count, "devices", pids=pids):
        release(study, bench.options.detector("default").read_bytes())
        await asyncio.gather(
            *(one.take_release(study.keys.public_key, study.keys.study_id) for one in devices)
        )


async def send(device, reports):
    for _ in range(reports * (1 + CLIPS_A_REPORT)):
        device.send_next()
        await device.receipt()


def time_agent(bench, server):
    files, agent = bench.size(10), server.add_agent().start()
    card(bench.folder / "audio", files + 1, a_day=1440)
    first, *others = sorted((bench.folder / "audio").iterdir())

    def give(paths, minutes):
        for path in paths:
            path.rename(agent.watched / path.name)
        deadline = time.monotonic() + PATIENCE_S * bench.options.scale
        # Seldom, since each question costs the agent time.
        while (agent.metric("effort_seconds_total") or 0) < 60 * minutes - 1 or agent.metric(
            "outbox_messages"
        ):
            assert agent.is_running, agent.log
            assert time.monotonic() < deadline, agent.log
            time.sleep(0.5)

    give([first], 1)
    with bench.step(
        "The agent: a watched folder, to the last receipt", "MQTT", files, "min", pids=[agent.process.pid]
    ):
        give(others, files + 1)
