"""Telling a user of the plain install what is missing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from listenpost_proto.errors import ListenpostError


@contextmanager
def naming_the_missing_extra() -> Iterator[None]:
    """With the server extra no library is missing, so one that is needs no list to be recognised."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not error.name or "." in error.name or error.name in sys.stdlib_module_names:
            raise
        raise ListenpostError(
            f"This needs the server extra ({error.name} is missing). "
            'Install Listenpost again with it. In its folder: pip install ".[server]"'
        ) from None
