"""Taking in a detector trained with the command, labelled audio, or both.

Files arrive one by one in a folder of their own, and a job then reads them.
"""

import shutil
import time
from pathlib import Path
from typing import Literal, get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.folders import LabelledFolder, label_recordings
from listenpost_models.material import LabelledAudio
from listenpost_proto.base import derive_id
from listenpost_proto.errors import ListenpostError
from listenpost_proto.labels import Label, ReviewedSpan

from ..database.base import insert_new
from ..fleet.releases import current_release
from ..jobs.queue import Work
from ..results.recordings import Side, store_recording
from ..results.tables import ClipRow
from ..review.labels import STANDS
from ..review.tables import LabelRow, ReviewedSpanRow
from ..study import Study
from .detectors import add_detector, add_verifier
from .gate import compare_with_current

FileKind = Literal["detector", "verifier", "labels", "reviewed", "audio"]
_NOTES_SHOWN = 10
_ABANDONED_AFTER_S = 7 * 86400


def upload_folder(study: Study, upload: str) -> Path:
    """Holds a folder for each kind of file."""
    return study.settings.data / "uploads" / upload


def import_upload(work: Work, upload: str, side: Side, all_reviewed: bool) -> str:
    folder = upload_folder(work.study, upload)
    for other in folder.parent.glob("*"):
        if other != folder and other.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
            shutil.rmtree(other, ignore_errors=True)
    try:
        message = _import(work, folder, side, all_reviewed)
    except ListenpostError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise ListenpostError(_without_folder(str(error), folder)) from None
    shutil.rmtree(folder, ignore_errors=True)
    return _without_folder(message, folder)


def _import(work: Work, folder: Path, side: Side, all_reviewed: bool) -> str:
    files = {kind: sorted((folder / kind).glob("*")) for kind in get_args(FileKind)}
    if bool(files["audio"]) != bool(files["labels"]):
        raise ListenpostError("Audio and its labels must come together. Nothing was stored.")
    if not any(files[kind] for kind in ("detector", "verifier", "audio")):
        raise ListenpostError("Choose a detector, or audio with its labels.")
    detectors = [add_detector(work.study, model.read_bytes(), model.name) for model in files["detector"]]
    notes = [
        f"Stored detector {one.number}{f', trained on batch {one.batch_id[:8]}' if one.batch_id else ''}."
        for one in detectors
    ]
    for model in files["verifier"]:
        add_verifier(work.study, model.read_bytes(), model.name)
        notes.append("Stored the verifier.")
    if files["audio"]:
        with work.study.read() as session:
            release = current_release(session)
        known = detectors or ([release.detector] if release else [])
        targets = [name for detector in known for name in detector.card.target_names]
        try:
            notes += _store_audio(work, _match_labels(files, targets, all_reviewed), side)
        except ListenpostError as error:
            raise ListenpostError(" ".join([*notes, f"The audio was not stored: {error}"])) from None
    return " ".join(notes + [compare_with_current(work.study, detector) for detector in detectors]).strip()


def _match_labels(files: dict[str, list[Path]], targets: list[str], all_reviewed: bool) -> LabelledFolder:
    reviewed = next(iter(files["reviewed"]), None)
    found = label_recordings(
        files["audio"], files["labels"], targets=targets, all_reviewed=all_reviewed, reviewed_file=reviewed
    )
    # A misspelt target would otherwise turn every call into a negative.
    if not all_reviewed and not any(audio.labels for audio in found.material):
        advice = "If the recordings really hold no call, tick the box that says so."
        raise ListenpostError(" ".join(["the labels give no positives.", *found.warnings, advice]))
    return found


def _store_audio(work: Work, found: LabelledFolder, side: Side) -> list[str]:
    notes = [f"Skipped {path.name}: {cause}." for path, cause in found.unreadable.items()] + found.warnings
    if found.unlabelled:
        notes.insert(0, f"Left out {len(found.unlabelled)} recording(s) that the labels do not name.")
    stored = 0
    for done, audio in enumerate(found.material):
        work.progress(done / len(found.material))
        digest = work.study.storage.put_copy(audio.path)
        with work.study.write() as session:
            recording = store_recording(session, found.recordings[audio.path], side)
            if recording.group.side != side:
                other = "training" if side == "test" else "testing"
                notes.append(f"{audio.path.name} is kept for {other}, like the rest of its recorder's day.")
            clip = {"recording_id": recording.id, "start": 0.0, "end": recording.duration_s, "sha256": digest}
            insert_new(session, ClipRow, id=derive_id("upload", recording.id), reason="upload", **clip)
            _store_labels(session, audio, work.job.person_id)
        stored += len(audio.labels)
    if len(notes) > _NOTES_SHOWN:
        notes[_NOTES_SHOWN:] = [f"There are {len(notes) - _NOTES_SHOWN} more such notes."]
    return [f"Stored {len(found.material)} recording(s) with {stored} label(s).", *notes]


def _store_labels(session: Session, audio: LabelledAudio, author: int) -> None:
    """Uploading again adds nothing; a call that corrected labels leave out is superseded by a no."""
    source = {"recording_id": audio.recording, "origin": "upload"}
    earlier = {
        Label.model_validate(row, from_attributes=True): row
        for row in session.scalars(
            select(LabelRow).filter_by(**source).where(STANDS, LabelRow.verdict != "no")
        )
    }
    labels = dict.fromkeys(x.model_copy(update={"share": None}) for x in audio.labels if x.verdict != "no")
    for label, row in earlier.items():
        if label not in labels and any(_covers(span, label) for span in audio.reviewed):
            fields = label.model_dump(exclude={"share"}) | {"verdict": "no"}
            session.add(LabelRow(**source, **fields, author_id=author, supersedes_id=row.id))
    session.add_all(
        LabelRow(**source, **label.model_dump(exclude={"share"}), author_id=author)
        for label in labels
        if label not in earlier
    )
    spans = session.scalars(select(ReviewedSpanRow).filter_by(**source))
    known = {ReviewedSpan.model_validate(row, from_attributes=True) for row in spans}
    session.add_all(
        ReviewedSpanRow(**source, **dict(span), author_id=author)
        for span in audio.reviewed
        if span not in known
    )


def _covers(span: ReviewedSpan, label: Label) -> bool:
    is_same = (span.target, span.channel) == (label.target, label.channel)
    return is_same and span.start <= label.start < span.end


def _without_folder(message: str, folder: Path) -> str:
    """People know their files by name, not by where the server put them."""
    for kind in get_args(FileKind):
        message = message.replace(str(folder / kind / "_")[:-1], "")
    return message
