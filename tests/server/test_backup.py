import json
import shutil
import threading
from datetime import timedelta

import pytest
from sqlalchemy import Text, cast, inspect, select

from listenpost.cli import main
from listenpost_proto.errors import ListenpostError
from listenpost_server.database import migrate
from listenpost_server.database.base import now
from listenpost_server.database.schema import METADATA
from listenpost_server.fleet.tables import Device
from listenpost_server.operations import restoring
from listenpost_server.operations.backing_up import back_up
from listenpost_server.operations.backups import backups_in, last_backup, open_backup
from listenpost_server.operations.locks import as_server
from listenpost_server.operations.restoring import restore
from listenpost_server.operations.starting import open_study
from listenpost_server.people.logins import add_person
from listenpost_server.people.tables import Login
from listenpost_server.results.tables import ClipRow, RecordingRow
from listenpost_server.results.tallies.upkeep import catch_up
from listenpost_server.review.tables import Task
from listenpost_server.review.tasks import answer
from listenpost_server.settings import Settings
from listenpost_server.study import Study
from tests.server.campaigning import sqlite_only
from tests.server.messages import clip, recording, report, rows, send

ODD = 'tab\t, line\n, \\N, "é" 🐦'


def fill(study):
    named = recording(ODD)
    send(study, report(named), *[clip(named, start=start) for start in (1, 3, 5)])
    with study.write() as session:
        person = add_person(session, ODD, "lead", simulated=True)
        for said in ("yes", "no"):
            answer(session, session.scalars(select(Task).order_by(Task.id)).first(), person, said)
        session.get_one(Device, "ridge").summary_json = None
    catch_up(study)


def contents(study):
    """Every row of every table, and every file."""
    with study.read() as session:
        tables = {
            name: sorted(map(repr, session.execute(select(table)))) for name, table in METADATA.tables.items()
        }
        # JSON's null and SQL's look alike from Python.
        tables["nulls"] = session.scalars(select(cast(Device.summary_json, Text))).all()
    return tables, {digest: study.storage.read(digest) for digest in study.storage.digests()}


def run(*arguments):
    with pytest.raises(SystemExit) as end:
        main([*map(str, arguments)])
    return end.value.code


@sqlite_only
def test_a_study_moves_to_postgresql_and_s3_and_back_unchanged(
    study, tmp_path, postgres_cluster, seaweed, monkeypatch
):
    # What it adds for the devices' sake has its own tests.
    monkeypatch.setattr(restoring, "after_restore", lambda study, revoked: [])
    fill(study)
    before = contents(study)
    assert len(before[1]) == 3
    there = Settings(
        data=study.settings.data, database_url=postgres_cluster.new_database(), storage_url=seaweed.url()
    )
    backup = back_up(study.settings, tmp_path / "first", pytest.fail)
    study.engine.dispose()
    aside = restore(backup, there, pytest.fail, replace=True).set_aside
    assert {path.name for path in aside.iterdir()} >= {"study.db", "keys", "files"}
    moved = open_study(there)
    assert contents(moved) == before

    home = Settings(data=tmp_path / "home")
    restore(back_up(there, tmp_path / "second", pytest.fail), home, pytest.fail)
    assert contents(Study(home)) == before
    assert Study(home).keys.fingerprint == study.keys.fingerprint

    # Numbers go on where they left off, and the tables refer to each other again.
    with moved.write() as session:
        assert add_person(session, "Annotator 2", "annotator").id == 2
    assert inspect(moved.engine).get_foreign_keys("labels")
    elsewhere = there.model_copy(update={"data": tmp_path / "elsewhere"})
    with pytest.raises(ListenpostError, match=r"postgresql://127.0.0.1\S+ already holds a study"):
        restore(backup, elsewhere, pytest.fail)

    for wrong, cause in (("database_url", "database is empty"), ("storage_url", "storage is empty")):
        with pytest.raises(ListenpostError, match=cause):
            open_study(there.model_copy(update={wrong: None}))
    with pytest.raises(ListenpostError, match="lacks its keys"):
        open_study(elsewhere)
    moved.engine.dispose()


def test_a_backup_made_while_clips_arrive_is_of_one_moment(study, tmp_path):
    stop = threading.Event()

    def arrive():
        for number in range(10_000):
            send(study, clip(recording(f"{number}.wav"), start=number % 500 + 1))
            if stop.wait(0.02):
                return

    sender = threading.Thread(target=arrive)
    sender.start()
    try:
        while not rows(study, ClipRow):
            stop.wait(0.01)
        backup = back_up(study.settings, tmp_path / "backups", pytest.fail)
    finally:
        stop.set()
        sender.join()
    restored = Study(Settings(data=tmp_path / "restored"))
    restore(backup, restored.settings, pytest.fail)
    clips = rows(restored, ClipRow)
    assert 0 < len(clips) == len(rows(restored, RecordingRow)) == len(rows(restored, Task))
    assert all(restored.storage.holds(one.sha256) for one in clips)


@sqlite_only
def test_nothing_is_overwritten_unasked_and_logins_do_not_come_back(study, client_of, tmp_path, capsys):
    client_of("admin")
    folder, data = tmp_path / "backups", study.settings.data
    assert run("backup", folder, "--data", data) == 0
    assert last_backup(study.settings) > now() - timedelta(minutes=5)
    fill(study)
    study.keys.rotate_signing_key()
    newer_key = study.keys.public_key
    assert run("restore", folder, "--data", data) == 2
    assert "add --replace" in capsys.readouterr().err
    assert len(rows(study, ClipRow)) == 3

    study.engine.dispose()
    assert run("restore", folder, "--data", data, "--replace") == 0
    assert rows(study, ClipRow) == rows(study, Login) == []
    assert len(rows(Study(Settings(data=next(data.glob("replaced-*")))), ClipRow)) == 3
    assert study.keys.public_key == newer_key

    # As when a new server was started once before the restore.
    fresh = Study.prepared(Settings(data=tmp_path / "fresh"))
    its_file = fresh.storage.put(b"of another study")
    fresh.engine.dispose()
    assert run("restore", folder, "--data", fresh.settings.data, "--replace") == 0
    assert (fresh.keys.fingerprint, fresh.storage.holds(its_file)) == (study.keys.fingerprint, False)

    (backups_in(folder)[0] / "keys" / "study").write_text("0" * 24)
    for arguments, cause in (
        (("backup", folder, "--data", data), "another study"),
        (("backup", tmp_path, "--data", data), "holds other things"),
        (("backup", tmp_path / "new", "--data", tmp_path / "nothing"), "holds no study"),
        (("restore", tmp_path, "--data", tmp_path / "new"), "holds no backup"),
        (("restore", folder, "--data", folder), "backup's own folder"),
    ):
        assert run(*arguments) == 2
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


@sqlite_only
def test_damage_is_found_and_one_bad_clip_does_not_stop_the_rest(study, tmp_path, capsys):
    fill(study)
    folder, data = tmp_path / "backups", study.settings.data
    backup = back_up(study.settings, folder, pytest.fail)
    first, second, third = study.storage.digests()
    backup.storage.path(first).write_bytes(b"rotten")
    study.storage.path(second).write_bytes(b"rotten")
    assert run("restore", folder, "--check") == 1
    assert f"{first} is missing or damaged" in capsys.readouterr().err
    assert run("backup", tmp_path / "other", "--data", data) == 1
    assert f"needs the file {second}" in capsys.readouterr().err
    assert list(open_backup(tmp_path / "other").storage.digests()) == [first, third]

    # Each has a sound copy of the file that the other lost.
    study.engine.dispose()
    assert run("restore", folder, "--data", data, "--replace") == 1
    assert all(map(study.storage.holds, (first, second, third)))

    manifest = json.loads((backup.folder / "backup.json").read_text())
    for name, content, cause in (
        ("study.db", "rotten", "study.db is missing or damaged"),
        ("backup.json", json.dumps(manifest | {"parts": {"keys/../../x": "0" * 64}}), "json is damaged"),
        ("backup.json", json.dumps({"format": 2}), "newer Listenpost"),
    ):
        (backup.folder / name).write_text(content)
        assert run("restore", folder, "--data", tmp_path / "new") == 2
        assert cause in capsys.readouterr().err
        assert not (tmp_path / "new" / "keys").exists()


@sqlite_only
def test_backups_share_their_files_and_old_ones_go_only_when_asked(study, tmp_path):
    folder = tmp_path / "backups"
    kept, gone = study.storage.put(b"kept"), study.storage.put(b"gone")
    first = back_up(study.settings, folder, pytest.fail)
    copied = first.storage.path(kept).stat().st_mtime_ns
    study.storage.path(gone).unlink()
    new = study.storage.put(b"new")
    back_up(study.settings, folder, pytest.fail, keep=2)
    assert set(first.storage.digests()) == {kept, gone, new}
    last = back_up(study.settings, folder, pytest.fail, keep=1)
    assert (backups_in(folder), set(first.storage.digests())) == ([last.folder], {kept, new})
    assert first.storage.path(kept).stat().st_mtime_ns == copied


@sqlite_only
def test_a_later_release_reads_the_backup_and_a_broken_off_restore_is_not_served(
    study, tmp_path, monkeypatch
):
    fill(study)
    backup = back_up(study.settings, tmp_path / "backups", pytest.fail)
    later = shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations")
    head = max(later.glob("versions/*.py")).name.partition("_")[0]
    (later / "versions" / "later.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'later', {head!r}\n"
        "def upgrade(): op.execute(\"UPDATE devices SET name = 'migrated'\")\n"
    )
    monkeypatch.setattr(migrate, "MIGRATIONS", later)
    settings = Settings(data=tmp_path / "restored")
    with monkeypatch.context() as broken:
        broken.setattr(restoring, "after_restore", lambda study, revoked: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            restore(backup, settings, pytest.fail)
    with pytest.raises(ListenpostError, match="did not finish"), as_server(settings.data):
        pass
    restore(backup, settings, pytest.fail, replace=True)
    with as_server(settings.data):
        assert [device.name for device in rows(Study(settings), Device)] == ["migrated"]
