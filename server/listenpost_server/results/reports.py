"""Storing reports and clips, many in as few statements as one. Storing one again changes nothing."""

import io
from collections.abc import Sequence

import soundfile
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import set_committed_value

from listenpost_proto.records import Clip, Report
from listenpost_proto.wire import MalformedError

from ..database.base import Json, keys_inserted
from ..storage import Storage
from .detections import store_detections, whole_detections
from .gaps import store_silences
from .recordings import store_recordings
from .tables import ClipRow, DetectionRow, Effort, RecordingRow, ReportRow, Run

# FLAC can unpack to thousands of times its size.
_MAX_CLIP_SAMPLES = 50_000_000
_RETIRE_OTHERS = (
    update(Run)
    .where(Run.recording_id == bindparam("recording"), Run.channel == bindparam("of_channel"))
    .where(Run.id != bindparam("run"))
    .values(is_current=False)
)


def store_report(session: Session, device: str | None, report: Report) -> bool:
    return store_reports(session, [(device, report)]) == 1


def store_reports(session: Session, reports: Sequence[tuple[str | None, Report]]) -> int:
    """Each comes with its device, or None for a run over an archive. Returns how many were new."""
    recordings = store_recordings(session, [report.recording for _, report in reports])
    _store_runs(session, reports, recordings)
    rows = [
        {"id": one.id, "run_id": one.run_id, **one.model_dump(include={"audit_pool", "histograms"})}
        for _, one in reports
    ]
    unseen = set(keys_inserted(session, ReportRow, rows))
    added, effort, detecting = len(unseen), [], []
    for (device, report), row in zip(reports, rows, strict=True):
        if is_new := row["id"] in unseen:
            unseen.remove(row["id"])
            effort += [{"run_id": row["run_id"], "start": start, "end": end} for start, end in report.effort]
        if device:
            store_silences(session, device, report, recordings[report.recording.id])
        # A join is reported again when a whole copy replaces the recording after it.
        if is_new or report.continued:
            detecting.append(report)
    if effort:
        session.connection().execute(insert(Effort), effort)
    store_detections(session, detecting)
    return added


def _store_runs(
    session: Session, reports: Sequence[tuple[str | None, Report]], recordings: dict[str, RecordingRow]
) -> None:
    runs: dict[str, Json] = {}
    for device, report in reports:
        place = {"recording_id": report.recording.id, "channel": report.channel}
        is_current = recordings[report.recording.id].replaced_by is None
        run = {"detector_id": report.detector, "device_id": device, "is_current": is_current}
        runs.setdefault(report.run_id, {"id": report.run_id, **place, **run})
    new = set(keys_inserted(session, Run, list(runs.values())))
    if newest := {(run["recording_id"], run["channel"]): key for key, run in runs.items() if key in new}:
        rows = [{"recording": place[0], "of_channel": place[1], "run": key} for place, key in newest.items()]
        session.connection().execute(_RETIRE_OTHERS, rows)


def make_current(session: Session, report: Report) -> None:
    """Show this stored run though a newer one exists, unless a longer copy stands for its recording."""
    if session.get_one(RecordingRow, report.recording.id).replaced_by is None:
        runs = update(Run).filter_by(recording_id=report.recording.id, channel=report.channel)
        session.connection().execute(runs.values(is_current=Run.id == report.run_id))


def store_clip(session: Session, storage: Storage, clip: Clip, sha256: str | None = None) -> ClipRow | None:
    """The clip's row, if it is new. `sha256` is for audio that is in storage already."""
    if clip.audio is not None:
        check_audio(clip, clip.audio)
        sha256 = storage.put(clip.audio)
    return next(iter(store_clips(session, [(clip, sha256)])), None)


def store_clips(session: Session, clips: Sequence[tuple[Clip, str | None]]) -> Sequence[ClipRow]:
    """Each comes with its audio's name in storage, unless that was withheld. Returns the new ones."""
    if whole := whole_detections(session, {clip.detection for clip, _ in clips if clip.detection}):
        asked = DetectionRow.id.in_(whole.values()), DetectionRow.clip_request.is_not(None)
        session.execute(update(DetectionRow).where(*asked).values(clip_request=None))
    recordings = store_recordings(session, [clip.recording for clip, _ in clips])
    rows = [_clip_row(clip, sha256, whole.get(clip.detection or "")) for clip, sha256 in clips]
    ids = keys_inserted(session, ClipRow, rows)
    new = session.scalars(select(ClipRow).where(ClipRow.id.in_(ids))).all()
    for row in new:
        set_committed_value(row, "recording", recordings[row.recording_id])
    return new


def _clip_row(clip: Clip, sha256: str | None, detection: str | None) -> Json:
    stated = {"reason", "gain", "channel", "front_end", "target", "score", "audit_pool"}
    return clip.model_dump(include=stated) | {
        "id": clip.id,
        "recording_id": clip.recording.id,
        "detector_id": clip.detector,
        "detection_id": detection,
        "start": clip.span[0],
        "end": clip.span[1],
        "frame_start": clip.frame[0],
        "frame_end": clip.frame[1],
        "sha256": sha256,
    }


def check_audio(clip: Clip, audio: bytes) -> None:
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
