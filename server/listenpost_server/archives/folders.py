"""Which folders people may name. Whoever names one can hear every recording in it."""

import os
from pathlib import Path

from listenpost_proto.errors import ListenpostError

from ..people.tables import Person
from ..settings import Settings
from .tables import Archive

ROOTS_VARIABLE = "LISTENPOST_ARCHIVE_ROOTS"


def roots(settings: Settings) -> list[Path]:
    """The folders that the operator allows, and one within the study that always is."""
    return [real(path) for path in (*settings.archive_folders, settings.data / "archives")]


def may_name_any(settings: Settings, person: Person) -> bool:
    """On a laptop, the admin is the owner of the disk. A tunnel may bring others there, so only the admin."""
    is_private = settings.is_local and not settings.proxy and not settings.archive_folders
    return is_private and person.role == "admin"


def is_allowed(settings: Settings, path: Path, is_confined: bool) -> bool:
    """Judged by where links lead. The study's own files are never an archive."""
    path, allowed = real(path), roots(settings)
    if path.is_relative_to(real(settings.data)):
        return path.is_relative_to(allowed[-1])
    return not is_confined or any(path.is_relative_to(root) for root in allowed)


def may_read(settings: Settings, archive: Archive, path: Path) -> bool:
    return is_allowed(settings, path, archive.is_confined)


def checked_folder(settings: Settings, person: Person, typed: str) -> Path:
    """Says nothing of whether a folder exists unless the person may name it."""
    # Windows' "Copy as path" adds the quotes.
    text, is_confined = typed.strip().strip("\"'"), not may_name_any(settings, person)
    if not text or "\0" in text:
        raise ListenpostError("Name a folder on the machine that runs the server.")
    folder = Path(text if is_confined else os.path.expanduser(text))  # noqa: PTH111 (Path's raises)
    if not folder.is_absolute():
        within = [root / folder for root in roots(settings)]
        found = (one for one in within if is_allowed(settings, one, True) and is_folder(one))
        if (folder_within := next(found, None)) is None:
            raise ListenpostError(f'Give the whole path of "{text[:200]}", from the top of its disk.')
        folder = folder_within
    if not is_allowed(settings, folder, is_confined):
        allowed = " or ".join(map(str, roots(settings)))
        raise ListenpostError(
            f"Archives must be in {allowed}. The server's operator can allow more with {ROOTS_VARIABLE}."
            if is_confined
            else "That folder holds the study's own files."
        )
    try:
        os.scandir(folder).close()
    except OSError as error:
        raise ListenpostError(f"The server cannot read {text[:200]}: {error.strerror}.") from None
    return Path(os.path.normpath(real(folder) if ".." in folder.parts else folder))


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises on a card that has failed)
