"""Messages as a device would send them, and ways to look at what was stored."""

import io
import secrets
from datetime import date

import soundfile
from sqlalchemy import select

from listenpost_proto import wire
from listenpost_proto.base import derive_id
from listenpost_proto.records import Clip, Detection, Recording, Report
from listenpost_server.database.base import insert_new
from listenpost_server.fleet.ingest import receive_parts
from listenpost_server.fleet.tables import Device
from listenpost_server.jobs.queue import Work, claim, update_running
from listenpost_server.jobs.worker import function_of
from tests.support import FRONT_END, beeps

DETECTOR = derive_id("detector")


def recording(name="one.wav", day=1, **fields):
    fields = {"id": derive_id(name), "duration_s": 600, "sample_rate": 16000, **fields}
    return Recording(name=name, recorder="moth", day=day and date(2024, 5, day), **fields)


def report(of=None, starts=(4.5,), bins=None, **fields):
    histogram = [(bins or {0: 1199}).get(index, 0) for index in range(100)]
    detections = [Detection(target="beep", start=start, end=start + 1.5, score=0.9) for start in starts]
    fields = {"detector": DETECTOR, "effort": [(0, 600)], "detections": detections, **fields}
    return Report(recording=of or recording(), histograms={"beep": histogram}, **fields)


def clip(of=None, start=5.0, call=True, hz=2000, **fields):
    flac = io.BytesIO()
    samples = beeps(2, at=[0.8] if call else [], hz=hz, seed=round(start * 2))
    soundfile.write(flac, samples, 16000, format="FLAC")
    fields = {
        "reason": "uncertain",
        "score": 0.4321,
        "detector": DETECTOR,
        "audio": flac.getvalue(),
        **fields,
    }
    spans = {"frame": (start, start + 1), "span": (start - 0.5, start + 1.5)}
    return Clip(recording=of or recording(), front_end=FRONT_END, **{"target": "beep", **spans, **fields})


def parts_of(message):
    return wire.split(secrets.token_hex(12), wire.kind_of(message), wire.encode(message))


def enrol(study, device="ridge"):
    with study.write() as session:
        insert_new(session, Device, id=device, name=device, code_hash=device, secret_hash="")
    return device


def receive_part(study, device, part):
    """Its receipt, if it gets one."""
    return next((receipt for _, receipt in receive_parts(study, [(device, part)])), None)


def send(study, *messages, device="ridge"):
    """The receipt of the last."""
    enrol(study, device)
    return [receive_part(study, device, part) for message in messages for part in parts_of(message)][-1]


def rows(study, table, *conditions):
    with study.read() as session:
        return session.scalars(select(table).where(*conditions).order_by(*table.__table__.primary_key)).all()


def run_next_job(study):
    """In this process. Returns its message, or raises what it raised."""
    job = claim(study)
    try:
        return function_of(job)(Work(study, job), **job.arguments)
    finally:
        update_running(study, job, state="done")


def upload(study, client, files, **options):
    address = f"/api/uploads/{secrets.token_hex(16)}"
    for name, content in files.items():
        assert client.put(f"{address}/{name}", content=content).status_code == 204
    assert client.post(address, json=options).status_code == 200
    return run_next_job(study)
