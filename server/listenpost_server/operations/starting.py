"""Opening a study to serve it. A changed setting moves nothing, and must not pass for an empty study."""

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from listenpost_proto.errors import ListenpostError

from ..keys import LASTING
from ..people.tables import Person
from ..results.tables import ClipRow
from ..settings import Settings
from ..study import Study
from ..training.tables import DetectorRow
from .databases import revision_of

_HOW_TO_MOVE = "To move a study, use `listenpost backup` and `listenpost restore`."


def open_study(settings: Settings) -> Study:
    served, before = settings.data / "served", Study(settings)
    try:
        with before.engine.connect() as connection:
            is_empty = revision_of(connection) is None
            has_people = not is_empty and connection.scalar(select(Person.id).limit(1)) is not None
    except DBAPIError as error:
        raise ListenpostError(f"Cannot open the database: {error.orig}") from None
    finally:
        before.engine.dispose()
    if is_empty and served.exists():
        raise ListenpostError(
            f"{settings.data} holds a study, but the database is empty. "
            f"Set LISTENPOST_DATABASE_URL as it was before. {_HOW_TO_MOVE}"
        )
    if has_people and not (settings.data / "keys").exists():
        raise ListenpostError(
            f"The database holds a study, but {settings.data} lacks its keys, without which no device "
            f"would know the server. Name the study's folder with --data. {_HOW_TO_MOVE}"
        )
    if has_people and 0 < len(lost := before.keys.lost()) < len(LASTING):
        raise ListenpostError(
            f"{settings.data / 'keys'} lacks {', '.join(lost)}. Copy from a backup what it lacks; "
            "or empty that folder, and have every device join again."
        )
    study = Study.prepared(settings)
    _check_storage(study)
    served.touch()
    return study


def _check_storage(study: Study) -> None:
    study.storage.check()
    with study.read() as session:
        columns = (DetectorRow.sha256, ClipRow.sha256)
        has_files = any(session.scalar(select(one).where(one.is_not(None)).limit(1)) for one in columns)
    if has_files and next(study.storage.digests(), None) is None:
        raise ListenpostError(
            "The study has clips or detectors, but its storage is empty. "
            f"Set LISTENPOST_STORAGE_URL as it was before. {_HOW_TO_MOVE}"
        )
