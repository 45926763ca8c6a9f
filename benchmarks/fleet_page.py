"""What a large fleet costs the server beside its clips: heartbeats, the Devices pages and alerts.

python -m benchmarks.fleet_page [--devices 1000]
"""

import argparse
import random
import statistics
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from sqlalchemy import select
from starlette.testclient import TestClient

from listenpost_proto.heartbeat import Health, Pause, Updates
from listenpost_server.fleet.alerts import send_alerts
from listenpost_server.fleet.heartbeats import answer
from listenpost_server.fleet.offers import Offers
from listenpost_server.fleet.tables import Device, Recipient
from listenpost_server.people import logins
from listenpost_server.settings import Settings
from listenpost_server.study import Study
from listenpost_server.web.app import create_app
from listenpost_server.web.common import cookie_name
from tests import peers
from tests.support import tone_detector

GROUPS = ("", "ridge", "marsh", "coast")
AT_ONCE = 100


def make_fleet(study, count):
    """Simulated devices, a few of them in each kind of trouble. Returns their heartbeats."""
    peers.release(study, tone_detector())
    chance, heartbeats = random.Random(0), {}
    with study.write() as session:
        offers = Offers(session)
        for number in range(count):
            group = GROUPS[number % len(GROUPS)]
            name = f"{group.title() or 'Spare'} {number + 1}"
            device = Device(id=f"d{number}", name=name, group=group, code_hash="", secret_hash="", attempt=0)
            session.add(device)
            offer, luck = offers.for_device(device, peers.HEARTBEAT), chance.random()
            health = Health(
                since_audio_seconds=1,
                level_dbfs=-48.5,
                disk_free_bytes=20 * 10**9,
                traffic_bytes=41 * 10**6,
                microphone_dead=luck < 0.004,
                backlog_recordings=900 * (0.004 < luck < 0.01),
            )
            heartbeats[device.id] = peers.HEARTBEAT.model_copy(
                update={
                    "release": 1,
                    "updates": Updates(running=offer.id, made=offer.newest.made, sample_rate=48000),
                    "health": health,
                    "pause": Pause(begins_s=0, ends_s=30000, cause="window") if luck > 0.8 else None,
                    "start": (1, number),
                }
            )
    return heartbeats


def beat_all(study, heartbeats):
    """In groups, as ingest does. Returns how many were sent a release."""
    keys, offered = list(heartbeats), 0
    for first in range(0, len(keys), AT_ONCE):
        with study.write() as session:
            for device in session.scalars(select(Device).where(Device.id.in_(keys[first:][:AT_ONCE]))).all():
                offered += bool(answer(study, session, device, heartbeats[device.id]).release)
    return offered


def measure(title, work, times=7):
    spent = []
    for _ in range(times):
        began = time.process_time()
        work()
        spent.append(time.process_time() - began)
    print(f"{title}: {1000 * statistics.median(spent):,.0f} ms of processor time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=1000)
    count = parser.parse_args().devices
    with tempfile.TemporaryDirectory() as folder:
        study = Study.prepared(Settings(data=Path(folder)))
        heartbeats = make_fleet(study, count)
        assert beat_all(study, heartbeats) == 0
        measure(f"{count:,} heartbeats", lambda: beat_all(study, heartbeats), 3)
        with study.write() as session:
            person = logins.add_person(session, "Lead", "admin")
            for device in session.scalars(select(Device).limit(count // 100)):
                device.last_seen -= timedelta(days=1)
        with TestClient(
            create_app(study), cookies={cookie_name(study): logins.log_in(study, person)}
        ) as client:
            for path in ("/devices", "/devices/releases", "/devices/d0"):
                measure(path, lambda path=path: client.get(path).raise_for_status())
        with study.write() as session:
            # With no mail server set, nothing is sent.
            session.add(Recipient(address="operator@example.org"))
        measure("One look for alerts", lambda: send_alerts(study))
        peers.release(study, tone_detector(bias=-7))
        measure(f"{count:,} heartbeats, each answered with a release", lambda: beat_all(study, heartbeats), 3)
        study.engine.dispose()


if __name__ == "__main__":
    main()
