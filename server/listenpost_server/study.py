"""One server holds one study. This is the handle on it that every part is given."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

from .database.connection import WRITES, connect
from .keys import Keys
from .settings import Settings
from .storage import Storage


class Study:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.keys = Keys(settings.data / "keys")
        self.storage = Storage(settings.data / "files")
        self.engine = connect(settings.database_url, settings.data / "study.db")
        self._writer = self.engine.execution_options(**{WRITES: True})

    @classmethod
    def prepared(cls, settings: Settings) -> "Study":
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
