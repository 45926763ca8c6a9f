"""The study's recordings under the paths by which label files know them."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_proto.label_files import Facts

from ..archives.tables import IS_READ, Archive, ArchiveFile, decode_path
from ..results.tables import Group, RecordingRow


class Known(NamedTuple):
    id: str
    facts: Facts
    channels: int
    is_held_out: bool
    # How many of its path's last parts lie within its archive.
    depth: int


def known_recordings(session: Session, archive_id: int = 0) -> dict[Path, Known]:
    """A recording has a path for each copy of it. No path is ever opened."""
    row = RecordingRow
    query = (
        select(
            *(row.id, row.name, row.recorder, row.start, row.duration_s, row.sample_rate, row.channels),
            *(Group.side, Archive.folder, ArchiveFile.encoded_path),
        )
        .join(Group, Group.id == row.group_id)
        .outerjoin(ArchiveFile, (ArchiveFile.recording_id == row.id) & IS_READ)
        .outerjoin(Archive, Archive.id == ArchiveFile.archive_id)
        .order_by(row.created, row.id, ArchiveFile.id)
    )
    known: dict[Path, Known] = {}
    for one in session.execute(query.where(Archive.id == archive_id) if archive_id else query):
        within = decode_path(one.encoded_path) if one.folder else Path(one.name or one.id)
        path = Path(
            str(Path(one.folder or f"/{one.recorder or ''}") / within).encode(errors="replace").decode()
        )
        if path in known and known[path].id != one.id:
            path = path.parent / one.id / path.name
        facts = Facts(one.start, one.duration_s, one.sample_rate)
        known[path] = Known(one.id, facts, one.channels, one.side == "test", len(within.parts))
    return known


def short_names(known: dict[Path, Known]) -> dict[str, str]:
    """By id: the path within its archive, and above that as many folders as tell it from its namesakes."""
    namesakes: dict[str, dict[str, Path]] = defaultdict(dict)
    for path, one in known.items():
        namesakes[path.name.casefold()].setdefault(one.id, path)
    names: dict[str, str] = {}
    for group in namesakes.values():
        for depth in range(1, max(len(path.parts) for path in group.values()) + 1):
            found = {key: _last_parts(path, max(depth, known[path].depth)) for key, path in group.items()}
            if max(Counter(map(str.casefold, found.values())).values()) == 1:
                break
        names |= {key: name for key, name in found.items() if key not in names}
    return names


def _last_parts(path: Path, count: int) -> str:
    return "/".join(path.parts[bool(path.anchor) :][-count:])
