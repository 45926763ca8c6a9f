"""What becomes of a fleet when its server is restored from an older backup."""

from contextlib import closing, suppress

import pytest
from sqlalchemy import update

from listenpost_server.database.base import now
from listenpost_server.fleet.tables import Device
from listenpost_server.operations.backing_up import back_up
from listenpost_server.operations.restoring import restore
from listenpost_server.results.tables import ClipRow, DetectionRow, Effort, Run
from tests.peers import Peer, enrol, release
from tests.stack import PASSWORD
from tests.support import beeps, tone_detector, wait_until, write_audio

BUDGETS = {"uncertain_clips": 2, "best_clips": 1, "audit_clips": 0, "withhold_speech": False}


def test_after_a_restore_devices_make_good_what_was_lost_and_the_doubtful_are_named(each_server, tmp_path):
    server, study = each_server, each_server.study
    days = iter(range(1, 30))

    def record():
        day = next(days)
        write_audio(agent.watched / f"202405{day:02}_060000.wav", beeps(10, at=[3.1], seed=day))
        wait_until(lambda: server.count(ClipRow) == 3 * day, 300)

    def release_to_the_agent(bias):
        made = release(study, tone_detector(bias=bias), **BUDGETS)
        wait_until(lambda: made.detector_id in agent.log, 300)
        return made

    def stored():
        return [[row.id for row in server.rows(table)] for table in (Run, DetectionRow, ClipRow)]

    def is_admitted(login):
        with suppress(OSError), closing(Peer(study, *login)) as peer:
            return peer.is_admitted

    agent, stolen = server.add_agent().start(), enrol(study, "Stolen")
    release_to_the_agent(-6)
    record()
    backup = back_up(server.settings, tmp_path / "backup", pytest.fail)

    release_to_the_agent(-6.1)
    release_to_the_agent(-6.2)
    record()
    late = enrol(study, "Late")
    with study.write() as session:
        session.execute(update(Device).filter_by(id=stolen[0]).values(revoked=now()))
    wait_until(lambda: is_admitted(late) and not is_admitted(stolen))
    before = stored()

    server.kill()
    study.engine.dispose()
    # Only a database that is lost with it cannot say whom it had revoked.
    if is_lost := not server.settings.database_url:
        for file in server.settings.data.glob("study.db*"):
            file.write_bytes(b"damaged" * 1000)
    notes = restore(backup, server.settings, pytest.fail, replace=True).notes
    assert f"The backup admits {'Stolen, ' * is_lost}ridge." in notes
    assert server.count(ClipRow) == 3
    server.start()
    wait_until(lambda: stored() == before, 300)
    assert server.count(Effort) == 2
    assert all(study.storage.read(clip.sha256) for clip in server.rows(ClipRow))

    newest = release_to_the_agent(-6.3)
    record()
    assert server.count(Run, Run.detector_id == newest.detector_id) == 1

    assert not is_admitted(late)
    wait_until(lambda: is_admitted(stolen) == is_lost)
    if is_lost:
        with closing(Peer(study, *stolen)) as peer:
            assert peer.is_answered()
    server.admin.post("/login", data={"name": "Lead", "password": PASSWORD}).raise_for_status()

    def notice():
        page = server.admin.get("/devices").raise_for_status().text
        return " ".join(page.partition('id="restore"')[2].partition("</section>")[0].split())

    wait_until(lambda: f"joined after the backup: <strong>{late[0]}<" in notice())
    assert ('Stolen</a> <span class="tag">is back' in notice()) == is_lost
    server.admin.post("/restore/confirm").raise_for_status()
    assert not notice()
