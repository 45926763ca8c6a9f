from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from listenpost_proto.errors import ListenpostError
from listenpost_server.database.base import now
from listenpost_server.database.schema import METADATA
from listenpost_server.jobs.queue import claim, enqueue, update_running
from listenpost_server.jobs.tables import Job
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
