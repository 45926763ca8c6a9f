import socket
import subprocess
import sys

import pytest

from tests.stack import Server, free_port
from tests.support import listenpost


def python(*lines):
    command = [sys.executable, "-c", "\n".join(["import atexit, sys", *lines])]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_help_imports_no_numerical_library():
    run = python(
        "atexit.register(lambda: print({'numpy', 'pydantic'} & set(sys.modules)))",
        "from listenpost.cli import main; main(['--help'])",
    )
    assert "scan" in run.stdout
    assert run.stdout.endswith("set()\n")


def test_only_training_imports_torch():
    run = python("import listenpost_server.serve", "print('torch' in sys.modules)")
    assert run.stdout == "False\n"


@pytest.mark.parametrize("command", ["serve", "demo", "train --audio=. --labels=. -o x.onnx"])
def test_a_command_that_needs_the_server_extra_says_so(command):
    run = python(
        "sys.modules |= dict.fromkeys(['torch', 'sqlalchemy', 'argon2', 'uvicorn', 'pydantic_settings'])",
        f"from listenpost.cli import main; main({command.split()})",
    )
    assert (run.returncode, "needs the server extra" in run.stderr) == (2, True), run.stderr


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
