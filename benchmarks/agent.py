"""Measure a real agent against a real server over TLS: memory, processor time, latency and idle traffic.

    python -m benchmarks.agent [--model DETECTOR.onnx]

Needs Linux, PortAudio and the dev extra, and takes under five minutes. The microphone is ALSA's file device,
fed in real time at 48 kHz. All settings are the defaults, so clips are cut and checked for speech.
"""

import argparse
import select
import socket
import struct
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.scan_speed import describe_machine, soundscape, train_detector

sys.path.insert(0, str(Path(__file__).parents[1]))

from listenpost_edge.agent.live.ledger import QUIET_S
from listenpost_edge.mqtt import KEEPALIVE_S
from listenpost_proto.settings import DeviceSettings
from listenpost_server.fleet.tables import Device
from listenpost_server.results.tables import DetectionRow, RecordingRow
from tests.edge.agent.field import timed
from tests.edge.agent.microphone import RATE, FedMicrophone
from tests.stack import Agent, Server
from tests.support import wait_until

MONTH_S = 31 * 86400
HEADER_BYTES = 52  # IPv4, and TCP with timestamps
CALLS = 8


class Relay:
    """Stands between an agent and the broker, and asks the kernel what has passed."""

    def __init__(self, broker_port: int) -> None:
        self._listener = socket.socket()
        # Segments as on a real link, and not loopback's of 64 kB.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen()
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._run, args=[broker_port], daemon=True).start()

    def _run(self, broker_port: int) -> None:
        self._device = self._listener.accept()[0]
        broker = socket.create_connection(("127.0.0.1", broker_port))
        others = {self._device: broker, broker: self._device}
        for end in others:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while data := (end := select.select(list(others), [], [])[0][0]).recv(65536):
                others[end].sendall(data)

    def traffic(self) -> int:
        """Both ways, with the headers of every segment."""
        info = self._device.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 144)
        sent, received, segments_out, segments_in = struct.unpack_from("QQII", info, 120)
        return int(sent + received + HEADER_BYTES * (segments_out + segments_in))


def peak_mb(agent: Agent) -> float:
    status = Path(f"/proc/{agent.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def core_share(agent: Agent, seconds: float) -> float:
    before, began = sum(agent.process.cpu_times()[:2]), time.monotonic()
    time.sleep(seconds)
    return float(sum(agent.process.cpu_times()[:2]) - before) / (time.monotonic() - began)


def latencies(server: Server, microphone: FedMicrophone, fed_from: float) -> list[float]:
    """From the moment that a detection's last sample was due at the microphone to its row's commit."""
    time_s = np.arange(round(0.8 * RATE)) / RATE
    whistle = 1500 * np.sin(2 * np.pi * (2000 + 1200 * time_s) * time_s) * np.hanning(len(time_s))
    seen: dict[tuple[float, float], float] = {}
    for number in range(CALLS):
        microphone.play(whistle)
        until = time.time() + 4.5 + number * 0.1
        while time.time() < until:
            for span in timed(server.study, DetectionRow):
                seen.setdefault(span, time.time())
            time.sleep(0.03)
    # Offsets in the stream, so that the agent's own idea of the time plays no part.
    origin = min(row.start for row in server.rows(RecordingRow)).timestamp()
    return [seen[span] - (fed_from + span[1] - origin) for span in timed(server.study, DetectionRow)]


def measure_live(server: Server, folder: Path) -> None:
    with closing(FedMicrophone(folder / "home")) as microphone:
        microphone.plug_in()
        agent = server.add_agent("live", "--mic", "fakemic", env=microphone.env).start()
        wait_until(lambda: "Listening at" in agent.log)
        fed_from = time.time()
        microphone.start()
        share = core_share(agent, 40)
        print(f"live, its first 40 s, in which most frames win a clip: {share:.2%} of a core")
        found = latencies(server, microphone, fed_from)
        print(f"latency of {len(found)} detections of {CALLS} calls, from last frame to the server's commit:")
        print(f"  median {np.median(found):.2f} s, longest {max(found):.2f} s")
        microphone.hurry(3600)
        time.sleep(3)
        print(f"live, 60 s after an hour of the day's audio: {core_share(agent, 60):.2%} of a core")
        print(f"live, peak resident memory: {peak_mb(agent):.0f} MB")
        agent.kill()


def each(relay: Relay, count: int, cause_one: Callable[[int], object]) -> float:
    before = relay.traffic()
    for number in range(count):
        cause_one(number)
    time.sleep(0.4)
    return (relay.traffic() - before) / count


def measure_traffic(server: Server, agent: Agent, relay: Relay, model: bytes, ping: float) -> None:
    def drop(number: int, seconds: int = 10) -> None:
        effort = agent.metric("effort_seconds_total")
        samples = soundscape(seconds, 1000 + number, RATE)[0]
        soundfile.write(agent.watched / f"SM01_20240501_{number:02}0000.wav", samples, RATE)
        wait_until(
            lambda: agent.metric("effort_seconds_total") > effort and not agent.metric("outbox_messages")
        )

    def last_seen() -> object:
        return server.rows(Device, Device.name == "idle")[0].last_seen

    def await_heartbeat(_: int) -> None:
        before = last_seen()
        wait_until(lambda: last_seen() != before)

    def release(**settings: float) -> None:
        sequence = server.release(model, uncertain_clips=0, best_clips=0, audit_clips=0, **settings).sequence
        wait_until(lambda: server.rows(Device, Device.name == "idle")[0].heartbeat.release == sequence)
        time.sleep(0.4)

    drop(20, 1200)
    print(f"watching, peak resident memory over a file of 20 minutes: {peak_mb(agent):.0f} MB")
    release()
    report = each(relay, 4, drop)
    release(heartbeat_s=1.5)
    heartbeat = each(relay, 5, await_heartbeat)
    heartbeats = MONTH_S / DeviceSettings().heartbeat_s
    pings = heartbeats * (DeviceSettings().heartbeat_s // KEEPALIVE_S)
    idle = (heartbeats * heartbeat + pings * ping) / 1e6
    print(
        f"with TLS, TCP and IP: a heartbeat {heartbeat:.0f} B, a keepalive {ping} B, a report {report:.0f} B"
    )
    print(f"  so 31 idle days take {idle:.1f} MB")
    print(f"  and {idle + MONTH_S / QUIET_S * report / 1e6:.1f} MB with a live device's quiet reports")
    print(f"this connection: {relay.traffic()} B; counted for the cap: {agent.metric('traffic_bytes'):.0f} B")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, help="a detector as scan_speed.py trains it, to save the time")
    options = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch), tls=True) as server:
        model = (options.model or train_detector(Path(scratch), steps=200)).read_bytes()
        server.log_in().release(model)
        idle, relay = server.add_agent("idle"), Relay(server.settings.mqtt_port)
        identity = idle.data / "identity.json"
        identity.write_text(
            identity.read_text().replace(f": {server.settings.mqtt_port},", f": {relay.port},")
        )
        idle.start()
        wait_until(lambda: idle.metric("release"))
        time.sleep(3)
        # One keepalive falls within the next while, and nothing else.
        before, after = relay.traffic(), []
        timer = threading.Timer(KEEPALIVE_S + 20, lambda: after.append(relay.traffic()))
        timer.start()
        measure_live(server, Path(scratch))
        timer.join()
        measure_traffic(server, idle, relay, model, after[0] - before)
        for command in (server, *server.agents):
            command.kill()
            # Or leaving would print its log.
            command.process = None


if __name__ == "__main__":
    main()
