"""`listenpost demo`."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from .terminal import say


def demo(
    data: Annotated[
        Path | None,
        typer.Option(help="Keep the demo's files here.", file_okay=False, show_default="a temporary folder"),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65534, help="For the pages.", show_default="8400, if free")
    ] = None,
    exit_when_done: Annotated[bool, typer.Option("--exit-when-done", help="Do not stay up.")] = False,
) -> None:
    """Go round the whole loop on synthesised audio, then stay up to be explored."""
    from listenpost_server.people.logins import admin_link
    from listenpost_server.review.tasks import count_open

    from ..demo.stage import Stage
    from ..demo.story import Story

    with _new_folder(data) as folder, Stage(folder, port) as stage:
        print(Story(stage, say).tell(), flush=True)
        if exit_when_done:
            return
        with stage.study.read() as session:
            say(f"\n{count_open(session)} new tasks wait for you. Open this link and choose a password:")
        say(f"  {admin_link(stage.study, even_if_set_up=True)}\nCtrl-C ends the demo.")
        with suppress(KeyboardInterrupt):
            stage.wait_for("Ctrl-C", lambda: None, math.inf)


@contextmanager
def _new_folder(data: Path | None) -> Iterator[Path]:
    """Never one that holds anything, which could be a real study."""
    if data is None:
        with tempfile.TemporaryDirectory(prefix="listenpost-demo-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
        return
    try:
        data.mkdir(parents=True, exist_ok=True)
        if any(data.iterdir()):
            data = Path(tempfile.mkdtemp(prefix="demo-", dir=data))
            say(f"That folder is in use, so this demo goes into {data}.")
    except OSError as error:
        raise typer.BadParameter(f"cannot write in {data}: {error.strerror}", param_hint="--data") from None
    yield data
