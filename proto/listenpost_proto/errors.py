"""Errors whose message is written for the user."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class ListenpostError(Exception):
    """Something the user can put right. The message names the cause and, if known, what to try."""


class UnreadableError(ListenpostError):
    """One input file cannot be used. Whoever is working through many reports it and goes on."""


def explain(error: ValidationError) -> str:
    """The first problem in one line, without the offending value, which may be huge."""
    problem = error.errors(include_input=False, include_url=False)[0]
    place = ".".join(str(step) for step in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return (f"{place}: {message}" if place else message)[:300]
