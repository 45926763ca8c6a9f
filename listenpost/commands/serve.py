"""`listenpost serve`."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .terminal import log_to_terminal, say

if TYPE_CHECKING:
    from listenpost_server.study import Study


def serve(
    data: Annotated[
        Path | None, typer.Option(help="The study's folder.", show_default="listenpost-data")
    ] = None,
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
    reset_admin: Annotated[
        bool, typer.Option("--reset-admin", help="Print a link for a new admin password.")
    ] = False,
) -> None:
    """Run the server: broker, ingest, jobs, pages and /metrics."""
    from pydantic import ValidationError

    from listenpost_proto.errors import ListenpostError, explain
    from listenpost_server.people.logins import admin_link
    from listenpost_server.serve import serve
    from listenpost_server.settings import Settings

    given = {"data": data, "port": port, "broker_port": broker_port, "host": host}
    try:
        settings = Settings(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        raise ListenpostError(explain(error)) from None

    def say_how_to_get_in(study: "Study") -> None:
        say(
            f"Listenpost is serving {settings.data} at {settings.url} (devices on port {settings.mqtt_port})."
        )
        if link := admin_link(study, even_if_set_up=reset_admin):
            say(f"Open this link to set the admin's password. It works once:\n  {link}")
        else:
            say("Log in there. For a forgotten admin password, start again with --reset-admin.")

    log_to_terminal()
    # The web server stops on SIGTERM and then raises it again, which must not skip our own stop.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    serve(settings, say_how_to_get_in)
