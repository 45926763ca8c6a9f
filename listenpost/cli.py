"""The `listenpost` command. Each subcommand imports what it needs only when it runs."""

import sys

import typer

from .commands import (
    agreement,
    audit,
    backup,
    demo,
    edge,
    evaluate,
    export,
    info,
    labels,
    scan,
    search,
    serve,
    train,
)
from .commands.terminal import say

EXIT_MISUSE = 2
# What `serve`, `demo` and `train` import first.
_SERVER_EXTRA = {
    "argon2",
    "jinja2",
    "onnx",
    "scipy",
    "pydantic_settings",
    "sqlalchemy",
    "torch",
    "uvicorn",
}

app = typer.Typer(
    help="Find rare animal calls in continuous recordings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    train.train,
    scan.scan,
    search.search,
    evaluate.evaluate,
    info.info,
    serve.serve,
    backup.backup,
    backup.restore,
    export.export,
    agreement.agreement,
    agreement.consensus,
):
    app.command()(command)
app.add_typer(edge.app, name="edge")
app.add_typer(labels.app, name="labels")
app.add_typer(audit.app, name="audit")


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments)
    except Exception as error:
        from listenpost_proto.errors import ListenpostError

        if isinstance(error, ModuleNotFoundError) and str(error.name).split(".")[0] in _SERVER_EXTRA:
            say('This command needs the server extra. In the Listenpost folder: pip install ".[server]"')
        elif isinstance(error, ListenpostError):
            say(f"Error: {error}")
        else:
            raise
        sys.exit(EXIT_MISUSE)
