import typer

from listenpost.cli import app


def command_names():
    """Every command as it is typed, such as "scan" and "edge run"."""
    return [
        f"{name} {inner}".strip()
        for name, command in typer.main.get_group(app).commands.items()
        for inner in getattr(command, "commands", [""])
    ]
