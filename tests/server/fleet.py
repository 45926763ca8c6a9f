"""A study's devices in one process: real agents without a broker, and mere heartbeats."""

import html
import re
from datetime import timedelta

from listenpost_proto.heartbeat import Health, Updates
from listenpost_proto.settings import DeviceSettings
from listenpost_server.database.base import now
from listenpost_server.fleet.heartbeats import answer
from listenpost_server.fleet.releases import newest_release, publish
from listenpost_server.fleet.states import device_states
from listenpost_server.fleet.tables import Device
from listenpost_server.training.detectors import add_detector
from tests.peers import HEARTBEAT
from tests.server.messages import enrol


def release(study, person, model, **options):
    """The first release lets speech through, which spares each device a download."""
    detector = add_detector(study, model, "detector.onnx")
    with study.write() as session:
        is_first = newest_release(session) is None
        settings = DeviceSettings(withhold_speech=False, day_closes_after_s=0) if is_first else None
        publish(study, session, detector, person, settings, **options)
    return detector


def beat(study, name, ago_s=0, health=None, updates=None, **fields):
    """From a device that is made if need be. Returns the reply."""
    fields |= {"health": Health(**health or {}), "updates": Updates(**updates or {})}
    enrol(study, name)
    with study.write() as session:
        device = session.get_one(Device, name)
        reply = answer(study, session, device, HEARTBEAT.model_copy(update=fields))
        device.last_seen = now() - timedelta(seconds=ago_s)
    return reply


def states(study):
    with study.read() as session:
        return {one.name: one for one in device_states(session)}


def words(response):
    """A page as it reads."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())
