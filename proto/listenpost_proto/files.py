"""Writing a file so that a power cut leaves the old content or the new, never a mix."""

import io
import os
import secrets
import shutil
from functools import partial
from pathlib import Path
from typing import BinaryIO


def write_durably(path: Path, data: bytes | BinaryIO, private: bool = True) -> None:
    """A private file can be read only by its owner, since some hold keys."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{secrets.token_hex(8)}.tmp")
    try:
        with open(scratch, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            shutil.copyfileobj(io.BytesIO(data) if isinstance(data, bytes) else data, file)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """A new name is durable only once its folder is. Windows cannot open folders, nor needs to."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
