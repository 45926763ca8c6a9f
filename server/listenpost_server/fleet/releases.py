"""Signing releases, and choosing which one a device gets."""

from importlib.metadata import distribution
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from listenpost_proto import wire
from listenpost_proto.card import Card
from listenpost_proto.errors import ListenpostError
from listenpost_proto.heartbeat import Heartbeat, Reply
from listenpost_proto.release import CHUNK_BYTES, Chunk, Manifest, Pull, ReleaseFile, SignedRelease, sign
from listenpost_proto.settings import DeviceSettings
from listenpost_proto.wire import MalformedError

from ..people.tables import Person
from ..results.tables import DetectionRow, Run
from ..study import Study
from ..training.tables import ComparisonRow, DetectorRow
from .tables import Device, Release

_WANTED_PER_REPLY = 100


def current_release(session: Session) -> Release | None:
    return session.scalar(select(Release).order_by(Release.sequence.desc()).limit(1))


def publish(
    study: Study,
    session: Session,
    detector: DetectorRow,
    person: Person,
    settings: DeviceSettings | None = None,
    comparison: ComparisonRow | None = None,
) -> Release:
    """Without `settings`, those of the current release carry over."""
    current = current_release(session)
    settings = settings or DeviceSettings.model_validate(current.settings if current else {})
    files = {"detector": ReleaseFile(sha256=detector.sha256, size=detector.size)}
    if settings.withhold_speech:
        model = speech_model()
        files["speech"] = ReleaseFile(sha256=study.storage.put(model), size=len(model))
    manifest = Manifest(
        study=study.keys.study_id,
        sequence=current.sequence + 1 if current else 1,
        files=files,
        settings=settings,
    )
    release = Release(
        sequence=manifest.sequence,
        detector_id=detector.id,
        settings=manifest.settings.model_dump(mode="json"),
        files=[file.sha256 for file in files.values()],
        signed=wire.encode(sign(manifest, study.keys.signing_key)),
        person_id=person.id,
        comparison_id=comparison.id if comparison else None,
    )
    session.add(release)
    session.execute(update(Device).values(has_news=True))
    return release


def speech_model() -> bytes:
    return _speech_model_file().read_bytes()


def speech_filter_file(session: Session) -> Path | None:
    """The model that the server's own clips must pass. None only if the devices, too, let speech through."""
    release = current_release(session)
    withholds = DeviceSettings.model_validate(release.settings if release else {}).withhold_speech
    return _speech_model_file() if withholds else None


def _speech_model_file() -> Path:
    # Found without importing its package, which would import torch.
    return Path(str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")))


def change_settings(study: Study, person: Person, settings: DeviceSettings) -> None:
    """The current detector again, under a new number."""
    with study.write() as session:
        if (current := current_release(session)) is None:
            raise ListenpostError("Release a detector first: settings travel with it.")
        publish(study, session, current.detector, person, settings)


def can_run(heartbeat: Heartbeat, card: Card) -> bool:
    return card.version <= heartbeat.card_version and card.front_end.version in heartbeat.front_ends


def reply_to(session: Session, device: Device, heartbeat: Heartbeat) -> Reply:
    """The newest release that the device can run, if it is not running it, and the clips wanted of it."""
    newer = select(Release).where(Release.sequence > heartbeat.release).order_by(Release.sequence.desc())
    release = next((one for one in session.scalars(newer) if can_run(heartbeat, one.detector.card)), None)
    wanted = select(DetectionRow.id).filter_by(clip_request="wanted").join(Run).filter_by(device_id=device.id)
    return Reply(
        release=wire.decode(SignedRelease, release.signed) if release else None,
        wanted_clips=tuple(session.scalars(wanted.order_by(DetectionRow.id).limit(_WANTED_PER_REPLY))),
    )


def read_chunk(study: Study, pull: Pull) -> Chunk:
    """Storage also holds clips, so only the files of releases may be pulled."""
    with study.read() as session:
        if not any(pull.sha256 in files for files in session.scalars(select(Release.files))):
            raise MalformedError("it asked for a file that is in no release")
    return Chunk(**dict(pull), data=study.storage.read(pull.sha256, pull.offset, CHUNK_BYTES))
