"""`listenpost serve`."""

import logging
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import StudyFolder
from .terminal import say

if TYPE_CHECKING:
    from listenpost_server.study import Study


def serve(
    data: StudyFolder = None,
    port: Annotated[int | None, typer.Option(help="For pages and /metrics.", show_default="8400")] = None,
    broker_port: Annotated[
        int | None, typer.Option(help="For devices.", show_default="the next port")
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(
            help="The name by which other machines reach this one. Turns TLS on.", show_default="loopback"
        ),
    ] = None,
    certificate: Annotated[
        Path | None, typer.Option(help="A PEM chain for the pages.", show_default="the study's own")
    ] = None,
    certificate_key: Annotated[Path | None, typer.Option(help="That certificate's key.")] = None,
    reset_admin: Annotated[
        bool, typer.Option("--reset-admin", help="Print a link for a new admin password.")
    ] = False,
) -> None:
    """Start a study, or go on with one, and work on it in your browser."""
    from listenpost_server.operations.logs import LogStyle, start_logging
    from listenpost_server.people.logins import admin_link
    from listenpost_server.serve import serve
    from listenpost_server.settings import read_settings

    given = {"certificate": certificate, "certificate_key": certificate_key}
    settings = read_settings(data=data, port=port, broker_port=broker_port, host=host, **given)
    is_json = settings.log_format == "json"
    tell = logging.getLogger("listenpost_server").info if is_json else say

    def say_how_to_get_in(study: Study) -> None:
        tell(
            f"Listenpost is serving {settings.data} at {settings.url} (devices on port {settings.mqtt_port})."
        )
        if link := admin_link(study, even_if_set_up=reset_admin):
            tell(f"Open this link to set the admin's password. It works once:\n  {link}")
        else:
            tell("Log in there. For a forgotten admin password, start again with --reset-admin.")

    start_logging(LogStyle(is_json, settings.secrets))
    # The web server stops on SIGTERM and then raises it again, which must not skip our own stop.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if serve(settings, say_how_to_get_in):
        # A fresh process remembers nothing of the replaced study. It waits for the restore to end.
        command = [sys.executable, "-m", "listenpost", "serve"]
        environment = os.environ | settings.environment()
        if sys.platform == "win32":
            # Its exec starts another process and ends this one, so the terminal would lose the server.
            sys.exit(subprocess.call(command, env=environment))
        os.execve(sys.executable, command, environment)
