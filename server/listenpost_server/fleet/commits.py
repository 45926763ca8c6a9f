"""How ingest writes: many things in one transaction, without letting one of them sink the rest."""

from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import text
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.orm import Session

from ..study import Study

# Workers take turns, as all writers do on SQLite, since two messages may be about one recording.
# In a deadlock ingest gives way before PostgreSQL, after a second, would pick a page's transaction.
_TAKE_TURN = text(
    "SELECT set_config('lock_timeout', '500ms', true),"
    " set_config('idle_in_transaction_session_timeout', '60s', true)"
    " FROM pg_advisory_xact_lock(hashtext('listenpost ingest'))"
)
_GAVE_WAY = {"55P03", "40P01"}
_TRIES = 60


def commit[Result](study: Study, write: Callable[[Session], Result]) -> Result:
    """`write` may be called more than once."""
    tries = 0
    while True:
        try:
            with study.write() as session:
                if study.engine.dialect.name == "postgresql":
                    session.execute(_TAKE_TURN)
                return write(session)
        except OperationalError as error:
            tries += 1
            if getattr(error.orig, "sqlstate", None) not in _GAVE_WAY or tries == _TRIES:
                raise


def commit_together[Item, Result](
    study: Study, items: Sequence[Item], write: Callable[[Session, Sequence[Item]], Result]
) -> Iterator[tuple[Sequence[Item], Result | Exception]]:
    """Gives the items as they are committed, and each that cannot be with its error.

    A group that fails is tried again in halves. Only the database's own failure is raised.
    """
    if not items:
        return
    outcome: Result | Exception
    try:
        outcome = commit(study, lambda session: write(session, items))
    except OperationalError, InterfaceError:
        raise
    except Exception as error:
        outcome = error
    if isinstance(outcome, Exception) and len(items) > 1:
        yield from commit_together(study, items[: len(items) // 2], write)
        yield from commit_together(study, items[len(items) // 2 :], write)
    else:
        yield items, outcome
