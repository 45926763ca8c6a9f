"""The job that runs a study on one campaign's answers, or on imported labels."""

from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.defaults import choose_frame_and_band, make_front_end
from listenpost_models.documents.pages import as_json, study_page
from listenpost_models.evaluation.units import Judged, Piece, people_of
from listenpost_models.material import LabelledAudio
from listenpost_models.studies import running
from listenpost_models.studies.plans import Plan
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError
from listenpost_proto.labels import Label
from listenpost_proto.records import Recording

from ..database.base import Json
from ..jobs.queue import Work
from ..people.tables import Person
from ..results.recordings import as_record
from ..results.tables import ClipRow
from ..review.tables import Campaign
from ..training.evidence import fair_evidence
from .making import keep
from .people import Said, add_answers, add_imports, get_clips, has_simulated
from .sample import as_pieces


def run_study(work: Work, campaign: str, target: str, expert: int, plan: dict[str, Any]) -> str:
    """With no `campaign`, it studies the imported labels."""
    study, chosen = work.study, Plan(**plan)
    trains = chosen.kind != "panel-labels"
    with study.read() as session:
        name, source = session.get_one(Person, expert).name, session.get(Campaign, campaign)
        said, clips = _read(session, campaign, target)
        # Test audio is never trained on, not even by a model that is thrown away.
        clips = [x for x in clips if x.sha256 and not (trains and x.recording.group.side == "test")]
        digests = [clip.sha256 or "" for clip in clips]
        if trains:
            study.storage.fetch(digests)
        paths = [study.storage.path(digest) if trains else Path(digest) for digest in digests]
        pieces = [_piece(path, said, clip, name) for path, clip in zip(paths, clips, strict=True)]
        test = as_pieces(session, fair_evidence(study, session, []), [target]) if trains else []
        is_simulated = has_simulated(session, people_of(pieces))
    view = (source and source.front_end) or next((clip.front_end for clip in clips if clip.front_end), None)
    recordings = {path: as_record(clip.recording) for path, clip in zip(paths, clips, strict=True)}
    front_end = _front_end(pieces, recordings, target, name, view)
    result, aliases = running.run_study(
        chosen, pieces, target, name, front_end, test=test, progress=work.progress
    )
    result = replace(result, is_simulated=is_simulated)
    title = f"{result.title}: {target} in {source.name if source else 'imported labels'}"
    keep(work, title, [result.finding], aliases, study_page(result), as_json(result))
    return result.finding


def _read(session: Session, campaign: str, target: str) -> tuple[Said, list[ClipRow]]:
    said = Said()
    if campaign:
        add_answers(said, session, target, campaign)
        clips = get_clips(session, said.clips)
    else:
        clips = get_clips(session, session.scalars(select(ClipRow.id).filter_by(reason="import")))
        add_imports(said, session, target, {clip.recording_id for clip in clips.values()})
    return said, sorted(clips.values(), key=lambda clip: (clip.recording_id, clip.start, clip.id))


def _piece(path: Path, said: Said, clip: ClipRow, expert: str) -> Piece:
    """All that anyone judged is laid out. The study then takes the expert's answers as the reference."""
    audio = LabelledAudio(path, clip.recording_id, clip.recording.group_id)
    marks = said.marks(clip, audio)
    judged = [Judged(*frame, its.get(expert, "no"), its) for frame, its in said.answers(clip).items()]
    reviewed = tuple({span for own in marks.values() for span in own.reviewed})
    return Piece(replace(audio, reviewed=reviewed), marks, judged, clip.start)


def _front_end(
    pieces: list[Piece], recordings: dict[Path, Recording], target: str, expert: str, view: Json | None
) -> FrontEnd:
    """The frame that people judged and the band that they saw, or else what suits the expert's boxes."""
    called = []
    for piece in pieces:
        labels = [Label(target=target, start=x.start, end=x.end, verdict=x.verdict) for x in piece.judged]
        labels += piece.marks[expert].labels if expert in piece.marks else ()
        if any(label.verdict == "yes" for label in labels):
            called.append(replace(piece.audio, labels=tuple(labels)))
    if not called:
        raise ListenpostError(f'{expert} has said yes to no "{target}" that this study may use.')
    lengths = [frame.end - frame.start for piece in pieces for frame in piece.judged]
    frame_s, band = choose_frame_and_band(
        called,
        recordings,
        round(median(lengths), 4) if lengths else None,
        (view["low_hz"], view["high_hz"]) if view else None,
    )
    return make_front_end(frame_s, band)
