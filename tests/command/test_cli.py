import os
import socket
import subprocess
import sys

from tests.command.names import command_names
from tests.stack import Server, free_port
from tests.support import beeps, listenpost, write_audio


def python(*lines):
    command = [sys.executable, "-c", "\n".join(["import sys", *lines])]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_no_help_imports_a_numerical_library():
    run = python(
        "import contextlib",
        "from listenpost.cli import main",
        f"for command in {['', 'edge', 'labels', 'audit', *command_names()]}:",
        "    with contextlib.suppress(SystemExit): main([*command.split(), '--help'])",
        "print({'numpy', 'scipy', 'soundfile', 'soxr', 'onnxruntime', 'torch'} & set(sys.modules))",
    )
    assert run.stdout.count("Usage:") == 4 + len(command_names()), run.stderr
    assert run.stdout.endswith("set()\n")


def test_output_survives_an_encoding_that_lacks_a_letter(tmp_path):
    write_audio(tmp_path / "\u68ee.wav", beeps(1))
    run = listenpost("info", tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (run.returncode, "\\u68ee.wav" in run.stdout) == (0, True), run.stderr


def test_only_training_imports_torch():
    run = python("import listenpost_server.serve", "print('torch' in sys.modules)")
    assert run.stdout == "False\n"


def test_serve_says_why_it_cannot_start_and_stops_cleanly(tmp_path):
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        run = listenpost("serve", "--data", tmp_path / "other", "--port", taken.getsockname()[1])
    assert (run.returncode, "Choose another with --port" in run.stderr) == (2, True)
    with Server(tmp_path) as server:
        assert "already running" in listenpost("serve", "--data", server.settings.data).stderr
        broker = server.child("broker")
        server.process.terminate()
        assert server.process.wait(30) == 0
        assert not broker.is_running()


def test_a_device_that_has_not_joined_is_told_how(tmp_path):
    run = listenpost("edge", "run", "--watch", tmp_path, "--data", tmp_path / "state")
    assert (run.returncode, "listenpost edge join" in run.stderr) == (2, True)
    assert "not a whole join string" in listenpost("edge", "join", "lp1-cut", "--data", tmp_path).stderr
