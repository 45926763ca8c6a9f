"""`listenpost edge`: what runs on a device."""

import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from .terminal import log_to_terminal, say

app = typer.Typer(help="Run a device beside a recorder.", no_args_is_help=True)

Data = Annotated[
    Path | None,
    typer.Option(
        help="Where the device keeps its identity and outbox.", show_default="your user's data folder"
    ),
]


@app.command()
def join(
    string: Annotated[str, typer.Argument(help="From the server's Devices page.")], data: Data = None
) -> None:
    """Enrol this device with a server."""
    from listenpost_edge.agent.enrolment import join

    identity = join(string, _folder(data))
    say(f'Joined {identity.host} as "{identity.name}". Next: listenpost edge run --watch FOLDER')


@app.command()
def run(
    watch: Annotated[Path, typer.Option(help="The folder in which recordings appear.", file_okay=False)],
    data: Data = None,
    settle: Annotated[float, typer.Option(min=0, help="Seconds that a file must stay unchanged.")] = 5,
    metrics_port: Annotated[int, typer.Option(min=0, max=65535, help="Serves /metrics on loopback.")] = 9464,
) -> None:
    """Score new recordings and report to the server, until stopped."""
    from listenpost_edge.agent.run import run_agent

    log_to_terminal()
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    run_agent(_folder(data), watch, settle_s=settle, metrics_port=metrics_port, stop=stop)


def _folder(data: Path | None) -> Path:
    from platformdirs import user_data_path

    return data or user_data_path("listenpost", appauthor=False) / "device"
