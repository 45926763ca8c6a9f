"""`listenpost edge`: what runs on a device."""

import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from .options import Deployments, parse_channel
from .terminal import log_to_terminal, say
from .threads import start_no_blas_threads

EXIT_SOMETHING_WRONG = 1

app = typer.Typer(help="Run a device beside a recorder.", no_args_is_help=True)

Data = Annotated[
    Path | None,
    typer.Option(
        help="Where the device keeps its identity and outbox.", show_default="your user's, else the service's"
    ),
]
DeviceName = Annotated[
    str | None,
    typer.Option("--name", metavar="NAME", help="In place of the name that the join string gives."),
]


@app.command()
def join(
    string: Annotated[str, typer.Argument(help="From the server's Devices page.")],
    data: Data = None,
    name: DeviceName = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take a new identity in the same study, and keep the outbox.")
    ] = False,
) -> None:
    """Enrol this device with a server."""
    from listenpost_edge.agent.enrolment import join

    identity = join(string, _folder(data), name, replace)
    run = "listenpost edge run --watch FOLDER" + (f' --data "{data}"' if data else "")
    step = "Restart its agent." if replace else f"Next: {run}"
    say(f'Joined {identity.host} as "{identity.name}". {step}')


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def install(
    context: typer.Context,
    join: Annotated[
        str | None, typer.Option(metavar="STRING", help="From the Devices page; not needed a second time.")
    ] = None,
    name: DeviceName = None,
    at_boot: Annotated[
        bool, typer.Option("--at-boot", help="For a card image: each copy joins at its first boot.")
    ] = False,
    root: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Write under this folder, and start nothing."),
    ] = None,
) -> None:
    """Join, and run the agent as a systemd service from now on. Takes the options of `edge run` too."""
    if at_boot and name:
        raise typer.BadParameter("with --at-boot, every copy would get the same --name")
    command = typer.main.get_group(app).commands["run"]
    with command.make_context("run", [*context.args, "--for-service"], parent=context.parent) as trial:
        command.invoke(trial)
    from listenpost_edge.agent import service

    service.install(context.args, join, name, root, at_boot)
    when = "starts at the next boot" if root or at_boot else "is running. Try: sudo listenpost edge check"
    say(f"{service.UNIT} is installed, and {when}")


@app.command()
def move(
    address: Annotated[str, typer.Argument(metavar="HOST:PORT", help="With the broker's port.")],
    data: Data = None,
) -> None:
    """Tell this device where its server has moved to, if it could not learn that by itself."""
    from listenpost_edge.agent.addresses import Addresses
    from listenpost_edge.agent.enrolment import load_identity
    from listenpost_proto.joining import parse_address

    identity = load_identity(folder := _folder(data))
    Addresses(identity, folder).prefer(place := parse_address(address, identity.uses_tls))
    say(f"The agent will look for its server at {place} first. It need not be restarted.")


@app.command()
def run(
    watch: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder in which recordings appear.", file_okay=False),
    ] = None,
    mic: Annotated[
        str | None, typer.Option(metavar="NAME", help="Or a microphone, by any part of its name.")
    ] = None,
    data: Data = None,
    channel: Annotated[
        str, typer.Option(metavar="N", help="1, 2 and so on, left, right or all. Of a microphone, all is 1.")
    ] = "all",
    timezone: Annotated[
        str | None,
        typer.Option(
            metavar="ZONE", help="For files that do not say, for live days, and for windows: UTC+10."
        ),
    ] = None,
    deployments: Deployments = None,
    listen: Annotated[
        list[str] | None,
        typer.Option(metavar="WINDOW", help="When the microphone is on: sunset-30m..sunrise+2h. Repeats."),
    ] = None,
    connect: Annotated[
        list[str] | None, typer.Option(metavar="WINDOW", help="When the link is on: 12:00..12:30. Repeats.")
    ] = None,
    position: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="In degrees, for sunrise and sunset.")
    ] = None,
    rate: Annotated[
        int | None, typer.Option(metavar="HZ", min=100, max=10**6, help="The microphone's sample rate.")
    ] = None,
    monthly_cap: Annotated[
        float | None,
        typer.Option(metavar="MB", min=0, max=10**6, help="This device's own cap on traffic; 0 for none."),
    ] = None,
    resend: Annotated[
        bool, typer.Option("--resend", help="Send all kept messages again, to a server put back by hand.")
    ] = False,
    settle: Annotated[float, typer.Option(min=0, help="Seconds that a file must stay unchanged.")] = 5,
    metrics_port: Annotated[int, typer.Option(min=0, max=65535, help="Serves /metrics on loopback.")] = 9464,
    for_service: Annotated[bool, typer.Option("--for-service", hidden=True)] = False,
) -> None:
    """Score new recordings or live audio and report to the server, until stopped."""
    if (watch is None) == (not mic):
        raise typer.BadParameter("give either --watch DIR or --mic NAME")
    if watch and (listen or rate):
        raise typer.BadParameter("--listen and --rate are for --mic; a recorder keeps its own")
    if for_service and (data or not all(path.is_absolute() for path in (watch, deployments) if path)):
        raise typer.BadParameter("a service needs whole paths, from / on, and has its own --data")
    number = parse_channel(channel)
    start_no_blas_threads()
    from listenpost_edge.agent import run as agent
    from listenpost_edge.agent.schedule import Schedule
    from listenpost_edge.recorders.deployments import read_field_notes
    from listenpost_edge.recorders.zones import parse_zone

    zone = parse_zone(timezone) if timezone else None
    if watch:
        notes = read_field_notes(timezone, deployments)
        listener = agent.watching(watch, settle, notes, number and number - 1)
    else:
        # Unlike a recorder, a device can follow daylight saving.
        notes, schedule = read_field_notes(None, deployments), Schedule(listen or (), zone, position)
        listener = agent.listening_live(mic or "", (number or 1) - 1, rate, schedule, zone, notes)
    given = {"--listen": listen, "--connect": connect, "--monthly-cap": monthly_cap}
    own = tuple(option for option, value in given.items() if value not in (None, []))
    options = agent.Options(
        listener, metrics_port, Schedule(connect or (), zone, position), monthly_cap, resend, own
    )
    if for_service:
        return
    log_to_terminal()
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    agent.run_agent(_folder(data), options, stop)


@app.command()
def check(data: Data = None) -> None:
    """Say what is wrong with this device, and what to try. Exits with 1 if anything is."""
    from listenpost_edge.agent.health.check import check

    checked = check(_folder(data))
    problems = [f"\nWrong: {trouble.what}.\n  {trouble.advice}" for trouble in checked.troubles]
    print(*checked.facts, *(problems or ["\nNothing is wrong."]), sep="\n")
    if problems:
        raise typer.Exit(EXIT_SOMETHING_WRONG)


def _folder(data: Path | None) -> Path:
    """By default the user's own; but the service's, if only that has a device."""
    if data:
        return data
    from platformdirs import user_data_path

    from listenpost_edge.agent.service import DATA, UNIT

    own = user_data_path("listenpost", appauthor=False) / "device"
    return DATA if not own.exists() and Path("/etc/systemd/system", UNIT).exists() else own
