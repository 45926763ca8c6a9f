"""Real agents and servers over TLS, through a new key, a move, a clone and a revocation."""

import shutil

from listenpost_edge.agent.enrolment import join
from listenpost_proto.release import key_id
from listenpost_server.fleet.enrolment import invite_device, revoke
from listenpost_server.fleet.tables import Device
from listenpost_server.operations.backing_up import back_up
from listenpost_server.operations.backups import open_backup
from listenpost_server.operations.restoring import restore
from listenpost_server.results.tables import DetectionRow
from tests import peers
from tests.stack import Agent, Server
from tests.support import beeps, tone_detector, wait_until, write_audio


def fail(fault):
    raise AssertionError(fault)


def device(server, name):
    return server.rows(Device, Device.name == name)[-1]


def test_devices_follow_a_new_key_and_a_move_even_if_offline(tmp_path):
    (tmp_path / "new").mkdir()
    new = Server(tmp_path / "new", tls=True, host="localhost")
    with Server(tmp_path, tls=True) as old:
        old.log_in()
        peers.release(old.study, tone_detector(), withhold_speech=False, heartbeat_s=1)
        online, offline = (Agent(tmp_path / name) for name in ("online", "offline"))
        for agent in (online, offline):
            join(old.join_string(agent.data.parent.name), agent.data)
            old.agents.append(agent)
        online.start()
        wait_until(lambda: online.metric("release"))

        for _ in range(2):
            old.admin.post("/devices/server/key").raise_for_status()
        form = {"address": f"localhost:{new.settings.mqtt_port}", "leave": "true"}
        page = old.admin.post("/devices/server/move", data=form).raise_for_status()
        assert "The study has moved" in page.text
        wait_until(lambda: "the study has moved" in online.log)
        back_up(old.settings, tmp_path / "backup", fail, None)
        restore(open_backup(tmp_path / "backup"), new.settings, fail, replace=False)
        for seed, agent in enumerate((online, offline)):
            write_audio(agent.watched / "one.wav", beeps(5, at=[1], seed=seed))

        new.agents.append(clone := Agent(tmp_path / "clone"))
        try:
            new.start()
            offline.start()
            wait_until(lambda: new.count(DetectionRow) == 2, 180)
            assert old.count(DetectionRow) == 0
            assert new.study.keys.certificate_file.read_text() != old.study.keys.certificate_file.read_text()
            old.kill()
            second = peers.release(new.study, tone_detector(bias=-7), withhold_speech=False, heartbeat_s=1)
            wait_until(lambda: online.metric("release") == offline.metric("release") == second.sequence)
            assert device(new, "offline").heartbeat.updates.key == key_id(new.study.keys.public_key)

            offline.kill()
            shutil.copytree(offline.data, clone.data)
            offline.start()
            clone.start()
            wait_until(lambda: device(new, "offline").cloned, 120)
            clone.kill()
            assert device(new, "online").cloned is None

            with new.study.write() as session:
                revoke(session, device(new, "online").id)
            wait_until(lambda: "it was revoked" in online.log)
            write_audio(online.watched / "two.wav", beeps(5, at=[1], seed=2))
            wait_until(lambda: online.metric("outbox_messages"))
            online.kill()
            join(invite_device(new.study, "online again"), online.data, replace=True)
            assert new.count(DetectionRow) == 2
            online.start()
            wait_until(lambda: new.count(DetectionRow) == 3)
        finally:
            new.__exit__()
