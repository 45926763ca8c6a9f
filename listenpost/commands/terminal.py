"""Progress and messages, all on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

EXIT_SOME_UNREADABLE = 1
EXIT_INTERRUPTED = 130
_PROBLEMS_SAID = 50


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def say_problems(notes: Sequence[str], problems: Sequence[str]) -> None:
    """The problems are rows of a table, of which there may be millions."""
    for message in (*notes, *problems[:_PROBLEMS_SAID]):
        say(message)
    if problems:
        say(f"{len(problems)} row(s) could not be read, and were left out.")


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done, from 0 to 1. Draws only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=1)
        yield lambda share: progress.update(task, completed=share)


def log_to_terminal() -> None:
    """For commands that keep running."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    for package in ("listenpost_edge", "listenpost_server"):
        logging.getLogger(package).setLevel(logging.INFO)
