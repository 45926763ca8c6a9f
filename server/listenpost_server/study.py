"""One server holds one study. This is the handle on it that every part is given."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from sqlalchemy.orm import Session

from .database.connection import WRITES, connect
from .keys import Keys
from .settings import Settings
from .storage import Storage


class Study:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.keys = Keys(settings.data / "keys")
        self.engine = connect(settings.database_url, settings.data / "study.db")
        self._writer = self.engine.execution_options(**{WRITES: True})

    @cached_property
    def storage(self) -> Storage:
        return storage_of(self.settings, self.keys.study_id if self.settings.storage_url else "")

    @classmethod
    def prepared(cls, settings: Settings) -> Study:
        """Create the study, or bring its database up to date."""
        from .database.migrate import migrate

        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        study = cls(settings)
        study.keys.create_missing()
        migrate(study._writer)
        return study

    def read(self) -> Session:
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Commits at the end. On SQLite writers take turns, so do slow work outside."""
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session


def storage_of(settings: Settings, study_id: str) -> Storage:
    if settings.storage_url is None:
        return Storage(settings.data / "files")
    from .operations.bucket import Bucket

    return Bucket(settings.storage_url, study_id, settings.data / "copies")
