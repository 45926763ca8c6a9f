"""What only real processes can show: PortAudio, a disk that is really full, the watchdog and `edge check`."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from listenpost_server.fleet.tables import Device, ProblemRow
from listenpost_server.results.tables import ClipRow, DetectionRow, GapRow
from tests.edge.agent.field import Account
from tests.edge.agent.microphone import RATE, FedMicrophone
from tests.stack import Agent, Server, read_metrics
from tests.support import beeps, listenpost, missing, tone_detector, wait_until, write_audio

CALL = 6000 * np.sin(2 * np.pi * 2000 * np.arange(round(0.3 * RATE)) / RATE)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Shared, since starting one takes longer than most of these tests."""
    with Server(tmp_path_factory.mktemp("field")) as running:
        running.log_in().release(tone_detector(), heartbeat_s=2)
        yield running


@pytest.fixture(autouse=True)
def _stop_agents(request):
    yield
    if "server" in request.fixturenames:
        for agent in request.getfixturevalue("server").agents:
            agent.kill()


def check(agent):
    return listenpost("edge", "check", "--data", agent.data)


def says(agent, words, code=1):
    def attempt():
        result = check(agent)
        return words in result.stdout and result.returncode == code

    return wait_until(attempt)


def page_of(server, name):
    return server.admin.get(f"/devices/{server.rows(Device, Device.name == name)[0].id}").text


def count_new(server, table):
    before = server.count(table)
    return lambda: server.count(table) - before


def test_a_microphone_is_found_late_lost_and_found_again(server, tmp_path):
    with closing(FedMicrophone(tmp_path / "home")) as microphone:
        agent = server.add_agent("live", "--mic", "FAKE", env=microphone.env).start()
        says(agent, 'No microphone named "FAKE"')
        microphone.plug_in()
        wait_until(lambda: "Listening at 48000 Hz" in agent.log)
        microphone.start()
        microphone.play(np.pad(CALL, RATE))
        wait_until(lambda: server.count(DetectionRow) == 1 and server.count(ClipRow))

        microphone.stop()
        wait_until(lambda: "Was it unplugged?" in server.admin.get("/devices").text)
        microphone.start()
        wait_until(lambda: agent.log.count("Listening at") >= 2)
        microphone.play(np.pad(CALL, 2 * RATE))
        wait_until(lambda: server.count(DetectionRow) == 2)

        agent.kill()
        stopped = server.count(GapRow, GapRow.cause == "stopped")
        agent.start()
        wait_until(lambda: server.count(GapRow, GapRow.cause == "stopped") > stopped)
        says(agent, "Nothing is wrong", 0)
        wait_until(lambda: agent.metric("outbox_messages") == 0)
        agent.process.terminate()
        assert agent.process.wait(60) == 0

    account = Account(server.study)
    assert account.unexplained_s < 0.01
    assert account.causes["no microphone"] > 5
    assert server.count(DetectionRow) == 2
    served = read_metrics(f"{server.url}/metrics")
    assert served["listenpost_device_gap_seconds"] == pytest.approx(sum(account.causes.values()))
    assert served["listenpost_device_disk_free_bytes"] > 0
    assert "no microphone" in page_of(server, "live")
    says(agent, "The agent is not running")


def test_a_disk_that_another_program_fills_ends_nothing_and_loses_no_detection(server, tmp_path):
    agent, found = server.add_agent("cramped"), count_new(server, DetectionRow)
    identity = (agent.data / "identity.json").read_bytes()
    script = 'mount -t tmpfs -o size=24m none "$0" && echo && read line'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    if not shutil.which("unshare"):
        missing("unshare, to mount a small disk")
    with subprocess.Popen(["unshare", "-Urm", "sh", "-c", script, agent.data], **pipes) as holder:
        if not holder.stdout.readline():
            missing("user namespaces, to mount a small disk")
        disk = Path(f"/proc/{holder.pid}/root{agent.data}")
        (disk / "identity.json").write_bytes(identity)
        agent._command[:0] = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]

        def fill():
            with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
                for _ in range(24 * 256):
                    filler.write(bytes(4096))
            assert shutil.disk_usage(disk).free == 0

        def drop(number):
            path = agent.watched / f"2024050{number}_060000.wav"
            write_audio(path, beeps(60, at=np.arange(1.1, 58, 3), seed=100 + number))
            wait_until(lambda: found() == 19 * number)

        fill()
        agent.start()
        wait_until(lambda: "Trying again" in agent.log)
        (disk / "filler").unlink()
        drop(1)
        wait_until(lambda: agent.metric("outbox_messages") == 0)
        fill()
        drop(2)
        agent.kill()
        fill()
        agent.start()
        drop(3)
        wait_until(lambda: "MB of the disk is free" in server.admin.get("/devices").text)
        assert agent.process.poll() is None


def test_a_damaged_state_file_is_set_aside_and_the_server_is_told(server):
    agent, found = server.add_agent("damaged"), count_new(server, DetectionRow)
    (agent.data / "state.db").write_bytes(b"worn-out flash " * 1000)
    assert "cannot be read" in check(agent).stdout
    write_audio(agent.watched / "one.wav", beeps(5, at=[1], seed=200))
    agent.start()
    wait_until(lambda: found() and server.count(ProblemRow, ProblemRow.cause.contains("damaged.db")))


def test_the_link_keeps_to_its_window(server, tmp_path):
    later = datetime.now(UTC) + timedelta(hours=6)
    options = ["--watch", tmp_path, "--settle", 0.2, "--timezone", "UTC", "--connect"]
    agent = server.add_agent("solar", *options, f"{later:%H}:00..{later:%H}:30").start()
    found = count_new(server, DetectionRow)
    # Without a detector it connects at any time, and leaves once it has one.
    wait_until(lambda: "Disconnected until the next window" in agent.log)
    write_audio(tmp_path / "one.wav", beeps(5, at=[1], seed=300))
    wait_until(lambda: agent.metric("outbox_messages"))
    says(agent, "Nothing is wrong", 0)
    assert (agent.metric("connected"), found()) == (0, 0)
    agent.kill()
    agent._command[-1] = f"{later - timedelta(hours=7):%H}:00..{later:%H}:00"
    agent.start()
    wait_until(found)


def test_a_cap_holds_a_flood_back_and_the_page_shows_its_count(server, tmp_path):
    agent = server.add_agent("metered", "--watch", tmp_path, "--settle", 0.2, "--monthly-cap", 0).start()
    found = count_new(server, DetectionRow)
    wait_until(lambda: agent.metric("release"))
    agent.kill()
    # The release has already used all that this cap leaves for data.
    agent._command[-1] = "3"
    write_audio(tmp_path / "20240501_060000.wav", beeps(60, at=np.arange(1.1, 58, 3), seed=400))
    agent.start()
    wait_until(lambda: read_metrics(f"{server.url}/metrics").get("listenpost_device_held_detections") == 19)
    assert "Counted by metered" in page_of(server, "metered")
    says(agent, "The monthly cap is holding reports back")
    assert found() == 0
    agent.kill()
    agent._command[-1] = "1000"
    agent.start()
    wait_until(lambda: found() == 19 and not server.rows(Device, Device.name == "metered")[0].held_back)


def test_the_watchdog_is_fed_through_a_dead_link_and_not_through_a_stall(server, tmp_path):
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        closing(FedMicrophone(tmp_path / "home")) as microphone,
    ):
        address = f"listenpost-test-{os.getpid()}"
        systemd.bind(f"\0{address}")
        env = microphone.env | {"NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "4000000"}
        agent = server.add_agent("guarded", "--mic", "fakemic", env=env).start()

        def is_told(message, within_s):
            systemd.settimeout(0.1)
            deadline = time.monotonic() + within_s
            while time.monotonic() < deadline:
                with suppress(TimeoutError):
                    if systemd.recv(4096) == message:
                        return True
            return False

        assert is_told(b"READY=1", 60)
        wait_until(lambda: is_told(b"", 0.1) or agent.metric("release"))
        agent.kill()
        identity = agent.data / "identity.json"
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            port = server.settings.mqtt_port
            identity.write_text(identity.read_text().replace(f": {port},", f": {deaf.getsockname()[1]},"))
            agent.start()
            wait_until(lambda: is_told(b"", 0.1) or agent.log.count("No link") >= 2)
            assert all(is_told(b"WATCHDOG=1", 60) for _ in range(3))
            says(agent, "it refuses connections")
        # An input that gives nothing cannot even be closed: the listener hangs as on a wedged driver.
        microphone.plug_in()
        wait_until(lambda: not is_told(b"WATCHDOG=1", 4))
        says(agent, "The agent has stalled")


def test_speech_in_live_audio_is_withheld_and_its_detection_marked(server, tmp_path):
    if not shutil.which("espeak-ng"):
        missing("espeak-ng")
    words = "Did you bring the spare batteries for the recorder on the ridge?"
    subprocess.run(["espeak-ng", "-w", tmp_path / "words.wav", words], check=True)
    speech, rate = soundfile.read(tmp_path / "words.wav")
    sound = soxr.resample(speech, rate, RATE) * 15000
    sound[RATE : RATE + len(CALL)] += CALL
    earlier = [row.id for row in server.rows(DetectionRow)]
    is_new = DetectionRow.id.not_in(earlier)
    with closing(FedMicrophone(tmp_path / "home")) as microphone:
        microphone.plug_in()
        agent = server.add_agent("overheard", "--mic", "fakemic", env=microphone.env).start()
        wait_until(lambda: "Listening at" in agent.log)
        microphone.start()
        microphone.play(sound)
        wait_until(lambda: server.count(DetectionRow, is_new, DetectionRow.withheld))
        detection = server.rows(DetectionRow, is_new, DetectionRow.withheld)[0]
        server.admin.post(f"/api/detections/{detection.id}/ask").raise_for_status()
        clips = wait_until(lambda: server.rows(ClipRow, ClipRow.detection_id == detection.id))
    assert [clip.sha256 for clip in clips] == [None]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "either --watch DIR or --mic NAME"),
        (["--watch", ".", "--listen", "05:00..06:00"], "are for --mic"),
        (["--mic", "x", "--channel", "0"], "a number from 1"),
        (["--mic", "x", "--listen", "sunrise..sunset"], "need a position"),
    ],
)
def test_misuse_is_explained(tmp_path, options, cause):
    result = listenpost("edge", "run", "--data", tmp_path, *options, env=os.environ | {"COLUMNS": "200"})
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_checking_a_folder_that_has_not_joined(tmp_path):
    result = check(Agent(tmp_path))
    assert (result.returncode, "edge join" in result.stdout) == (1, True)
