"""The demo's server and agents, each the real command in a process of its own."""

import os
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.process import BaseProcess
from pathlib import Path

from listenpost_edge.agent.enrolment import join
from listenpost_proto.errors import ListenpostError
from listenpost_server.fleet.enrolment import invite_device
from listenpost_server.processes import start_child, stop_child
from listenpost_server.settings import LOOPBACK, Settings
from listenpost_server.study import Study

_PATIENCE_S = 900
_USUAL_PORT = 8400


class Stage(ExitStack):
    def __init__(self, folder: Path, port: int | None) -> None:
        super().__init__()
        self.folder = folder
        self._processes: list[BaseProcess] = []
        # Whatever the environment says of a real study must not reach the demo.
        for name in [name for name in os.environ if name.upper().startswith("LISTENPOST_")]:
            del os.environ[name]
        port = port or _free_port(_USUAL_PORT)
        self.study = Study.prepared(Settings(data=folder / "study", port=port, broker_port=_free_port()))
        self.callback(self.study.engine.dispose)

    def start_server(self) -> None:
        settings = self.study.settings
        ports = ("--port", settings.port, "--broker-port", settings.mqtt_port)
        log = self._start("server", "serve", "--data", settings.data, *ports)
        self.wait_for("the server", lambda: settings.url in log.read_text(errors="replace"))

    def start_agent(self, name: str) -> Path:
        """The folder that it watches."""
        data, card = self.folder / name / "state", self.folder / name / "card"
        card.mkdir(parents=True)
        join(invite_device(self.study, name), data)
        self._start(name, "edge", "run", "--watch", card, "--data", data, "--settle", 1, "--metrics-port", 0)
        return card

    def wait_for[T](self, what: str, condition: Callable[[], T | None], seconds: float = _PATIENCE_S) -> T:
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            for process in self._processes:
                if not process.is_alive():
                    log = self._log(process.name).read_text(errors="replace")
                    raise ListenpostError(f"The demo's {process.name} ended:\n{log[-2000:]}")
            if time.monotonic() > deadline:
                raise ListenpostError(f"The demo gave up waiting for {what}.")
            time.sleep(0.2)
        return value

    def _log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def _start(self, name: str, *arguments: object) -> Path:
        self._log(name).touch()
        process = start_child(name, _run_command, self._log(name), [str(argument) for argument in arguments])
        self._processes.append(process)
        self.callback(stop_child, process)
        return self._log(name)


def _run_command(log: Path, arguments: list[str]) -> None:
    from ..cli import main

    with log.open("a") as file:
        os.dup2(file.fileno(), 2)
    main(arguments)


def _free_port(preferred: int = 0) -> int:
    try:
        with socket.create_server((LOOPBACK, preferred)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        return _free_port()
