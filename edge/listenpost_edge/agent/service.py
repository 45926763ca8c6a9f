"""Installing the agent as a systemd service."""

import os
import stat
import subprocess
import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import write_durably
from listenpost_proto.joining import from_join_string

from .enrolment import IDENTITY_FILE, PENDING_FILE, join, load_identity

UNIT = "listenpost-agent.service"
# The unit's StateDirectory, which systemd hands over to the service's user at each start.
DATA = Path("/var/lib/listenpost")
_USER = f'u listenpost - "Listenpost agent" {DATA.as_posix()}\n'
_COMMANDS = (("systemd-sysusers",), ("systemctl", "daemon-reload"), ("systemctl", "restart", UNIT))


def install(
    options: Sequence[str], join_string: str | None, name: str | None, root: Path | None, at_boot: bool
) -> None:
    """`options` are those of `edge run`. With `root` or `at_boot`, it only writes files."""
    is_live = root is None and not at_boot
    if root is None:
        _check_machine(is_live)
    top, unit = root or Path("/"), unit_text(options)
    data, units = top / DATA.relative_to("/"), top / "etc/systemd/system"
    try:
        data.parent.mkdir(parents=True, exist_ok=True)
        data.mkdir(mode=0o700, exist_ok=True)
        if join_string and at_boot:
            _join_later(join_string, data)
        elif join_string:
            # The same command again must not spend a second place.
            if not ((data / IDENTITY_FILE).exists() and load_identity(data).came_from(join_string)):
                join(join_string, data, name, replace=True)
        elif not (data / PENDING_FILE).exists():
            load_identity(data)
        write_durably(top / "etc/sysusers.d/listenpost.conf", _USER.encode(), private=False)
        write_durably(units / UNIT, unit.encode(), private=False)
        (wanted := units / "multi-user.target.wants").mkdir(exist_ok=True)
        if not (wanted / UNIT).is_symlink():
            (wanted / UNIT).symlink_to(Path("..", UNIT))
    except OSError as error:
        raise ListenpostError(f"Cannot write {error.filename}: {error.strerror}") from None
    for command in _COMMANDS if is_live else ():
        if (ran := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            raise ListenpostError(f"`{' '.join(command)}` failed: {ran.stderr.strip()}")


def unit_text(options: Sequence[str]) -> str:
    words = [sys.executable, "-m", "listenpost", "edge", "run", "--data", DATA.as_posix(), *options]
    template = Template(files(__package__).joinpath(UNIT).read_text())
    return template.substitute(command=" ".join(map(_quoted, words)))


def _quoted(word: str) -> str:
    """By systemd.service(5), so that a folder's name stays one word and nothing in it is expanded."""
    if not word.isprintable():
        raise ListenpostError(f"{word!r} holds a control character, which a service cannot be given.")
    text = word.replace("%", "%%").replace("$", "$$")
    if word and all(letter.isalnum() or letter in "/._-+:,=" for letter in word):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _join_later(join_string: str, data: Path) -> None:
    from_join_string(join_string)
    if (data / IDENTITY_FILE).exists():
        raise ListenpostError(f"A device has joined in {data}, so every copy would be its clone. Empty it.")
    write_durably(data / PENDING_FILE, join_string.encode())


def _check_machine(is_live: bool) -> None:
    if sys.platform != "linux" or (is_live and not Path("/run/systemd/system").is_dir()):
        raise ListenpostError(
            "This machine does not run systemd. Start `listenpost edge run` in its own way."
        )
    if os.geteuid() != 0:
        raise ListenpostError("Installing a service needs root. Run this again with sudo.")
    for place in (Path(sys.executable), Path(sys.executable).resolve(), Path(__file__)):
        if closed := next((one for one in place.parents if not one.stat().st_mode & stat.S_IXOTH), None):
            raise ListenpostError(
                f"The service could not reach Listenpost inside {closed}. Install it in /opt/listenpost."
            )
