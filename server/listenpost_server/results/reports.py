"""Storing reports and clips. Storing one again changes nothing."""

import io

import soundfile
from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from listenpost_proto.records import Clip, Report
from listenpost_proto.wire import MalformedError

from ..database.base import insert_new
from ..storage import Storage
from .detections import store_detections, whole_detection
from .gaps import store_silences
from .recordings import store_recording
from .tables import ClipRow, DetectionRow, Effort, RecordingRow, ReportRow, Run

# FLAC can unpack to thousands of times its size.
_MAX_CLIP_SAMPLES = 50_000_000


def store_report(session: Session, device: str | None, report: Report) -> bool:
    """`device` is None for a run over an archive."""
    recording = store_recording(session, report.recording)
    place = {"recording_id": recording.id, "channel": report.channel}
    run = {"id": report.run_id, "detector_id": report.detector, "device_id": device}
    if insert_new(session, Run, **place, **run, is_current=recording.replaced_by is None):
        session.execute(
            update(Run).filter_by(**place).where(Run.id != report.run_id).values(is_current=False)
        )
    fields = report.model_dump(include={"audit_pool", "histograms"})
    is_new = insert_new(session, ReportRow, id=report.id, run_id=report.run_id, **fields)
    if is_new and report.effort:
        effort = [{"start": start, "end": end} for start, end in report.effort]
        session.execute(insert(Effort).values(run_id=report.run_id), effort)
    if device:
        store_silences(session, device, report, recording)
    # A join is reported again when a whole copy replaces the recording after it.
    if is_new or report.continued:
        store_detections(session, report)
    return is_new


def make_current(session: Session, report: Report) -> None:
    """Show this stored run though a newer one exists, unless a longer copy stands for its recording."""
    if session.get_one(RecordingRow, report.recording.id).replaced_by is None:
        runs = update(Run).filter_by(recording_id=report.recording.id, channel=report.channel)
        session.connection().execute(runs.values(is_current=Run.id == report.run_id))


def store_clip(session: Session, storage: Storage, clip: Clip, sha256: str | None = None) -> ClipRow | None:
    """The clip's row, if it is new. `sha256` is for audio that is in storage already."""
    detection = clip.detection and whole_detection(session, clip.detection)[0]
    if detection:
        session.execute(update(DetectionRow).filter_by(id=detection).values(clip_request=None))
    if session.scalar(select(ClipRow.id).filter_by(id=clip.id)):
        return None
    if clip.audio is not None:
        _check_audio(clip, clip.audio)
    insert_new(
        session,
        ClipRow,
        **clip.model_dump(
            include={"reason", "gain", "channel", "front_end", "target", "score", "audit_pool"}
        ),
        id=clip.id,
        recording_id=store_recording(session, clip.recording).id,
        detector_id=clip.detector,
        detection_id=detection,
        start=clip.span[0],
        end=clip.span[1],
        frame_start=clip.frame[0],
        frame_end=clip.frame[1],
        sha256=sha256 if clip.audio is None else storage.put(clip.audio),
    )
    return session.get_one(ClipRow, clip.id)


def _check_audio(clip: Clip, audio: bytes) -> None:
    try:
        with soundfile.SoundFile(io.BytesIO(audio)) as file:
            if file.format != "FLAC" or file.channels != 1 or file.frames > _MAX_CLIP_SAMPLES:
                raise MalformedError(f"a clip must be mono FLAC of at most {_MAX_CLIP_SAMPLES:,} samples")
            if file.samplerate < 2 * clip.front_end.high_hz:
                raise MalformedError("the clip's sample rate is too low for its band")
            length = len(file.read(dtype="int16"))
            if abs(length - (clip.span[1] - clip.span[0]) * file.samplerate) > 2:
                raise MalformedError("the clip's audio is not as long as its span")
    except soundfile.LibsndfileError as error:
        raise MalformedError(f"the clip's audio cannot be decoded: {error.error_string}") from None
