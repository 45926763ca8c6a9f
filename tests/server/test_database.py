import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from listenpost_proto.errors import ListenpostError
from listenpost_server.database import migrate
from listenpost_server.database.base import now
from listenpost_server.database.schema import METADATA
from listenpost_server.fleet.alert_delivery import add_message
from listenpost_server.fleet.tables import AlertMessage, Recipient
from listenpost_server.jobs.queue import claim, enqueue, update_running
from listenpost_server.jobs.tables import Job
from listenpost_server.operations.starting import open_study
from listenpost_server.people.logins import add_person
from listenpost_server.study import Study
from tests.server.messages import rows


def test_migrations_give_the_schema_that_the_code_expects(study):
    with study.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), METADATA) == []


def test_opening_again_keeps_the_keys_and_a_newer_database_is_refused(study):
    again = Study.prepared(study.settings)
    assert (again.keys.public_key, again.keys.fingerprint) == (study.keys.public_key, study.keys.fingerprint)
    with again.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = 'future'"))
    again.engine.dispose()
    with pytest.raises(ListenpostError, match="newer Listenpost"):
        Study.prepared(study.settings)


def test_a_later_release_can_change_a_table_that_others_point_to(study, tmp_path, monkeypatch):
    with study.write() as session:
        add_message(session, Recipient(address="a@example.org"), [{"text": "Kept"}])
    later = shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations")
    with study.engine.connect() as connection:
        head = MigrationContext.configure(connection).get_current_revision()
    (later / "versions" / "later.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'later', {head!r}\n"
        "def upgrade():\n"
        "    with op.batch_alter_table('recipients') as table: table.alter_column('address', nullable=True)\n"
    )
    monkeypatch.setattr(migrate, "MIGRATIONS", later)
    migrated = Study.prepared(study.settings)
    assert len(rows(migrated, AlertMessage)) == 1
    with migrated.write() as session:
        session.execute(text("DELETE FROM recipients"))
    assert not rows(migrated, AlertMessage), "foreign keys hold again"
    migrated.engine.dispose()


@pytest.mark.parametrize("study", ["sqlite"], indirect=True)
def test_a_lost_key_is_not_silently_made_anew(study):
    queue(study, 1)
    for name in ("study", "broker.secret", "signing.key", "authority.pem", "authority.key"):
        key = study.settings.data / "keys" / name
        aside = key.rename(study.settings.data / name)
        with pytest.raises(ListenpostError, match=f"lacks {name}"):
            open_study(study.settings)
        aside.rename(key)


def queue(study, count):
    with study.write() as session:
        person = add_person(session, "Lead", "lead")
        for number in [*range(count), 0]:
            enqueue(session, "train", person, batch=number)


def test_no_job_is_queued_or_claimed_twice(study):
    queue(study, 40)
    with ThreadPoolExecutor(4) as threads:
        claimed = threads.map(lambda _: [job.id for job in iter(lambda: claim(study), None)], range(4))
    assert sorted(number for ids in claimed for number in ids) == list(range(1, 41))


def test_a_job_whose_worker_died_is_taken_up_again_but_not_for_ever(study):
    queue(study, 1)
    first = claim(study)
    assert claim(study) is None
    update_running(study, first, leased_until=now() - timedelta(seconds=1))
    second = claim(study)
    update_running(study, first, state="done")
    assert rows(study, Job)[0].state == "running"

    update_running(study, second, state="queued")
    update_running(study, claim(study), state="queued")
    assert claim(study) is None
    assert (rows(study, Job)[0].state, rows(study, Job)[0].attempts) == ("failed", 3)
