"""Storing what the workers found, through the same functions as a device's messages."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from listenpost_edge.agent.edges import stream_place
from listenpost_edge.recorders.describe import Description
from listenpost_edge.scan.pools import Failure
from listenpost_proto.base import derive_id
from listenpost_proto.records import Report

from ..results.clock import DAY_S
from ..results.recordings import correct_recording, store_recording
from ..results.reports import make_current, store_report
from ..results.sites.placing import site_named
from ..results.tables import RecordingRow
from .examining import Examined, FileTask, Findings, JoinTask, Pick
from .tables import IS_READ, Archive, ArchiveFile, Candidate


class Store:
    """For one scan. Frames compete for the places of their recorder-day, and only winners are ever cut."""

    def __init__(self, session: Session, archive: Archive) -> None:
        self._archive = archive
        undated = select(func.sum(RecordingRow.duration_s)).join(ArchiveFile).where(IS_READ)
        undated = undated.filter_by(archive_id=archive.id, detector_id=archive.detector_id)
        self._undated_s = session.scalar(undated.where(RecordingRow.day.is_(None))) or 0.0
        self._entries: dict[tuple[str, int], list[dict[str, Any]]] = defaultdict(list)

    def file(self, session: Session, task: FileTask, outcome: Examined | Failure) -> None:
        file = session.get_one(ArchiveFile, task.id)
        found = Examined("unreadable", outcome.cause) if isinstance(outcome, Failure) else outcome
        is_renoted = file.notes_id not in (None, self._archive.notes_id)
        row = None
        if recording := found.recording:
            is_renoted = is_renoted and file.recording_id == recording.id
            row = store_recording(session, recording)
            file.recording_id, file.mark, file.signature = recording.id, found.mark, found.signature
            file.detector_id, file.ends, file.next_id = self._archive.detector_id, found.ends, None
            self._undated_s += 0 if recording.day else recording.duration_s
        if found.status:
            file.status, file.note = found.status, found.note
        if found.description and file.recording_id:
            row = row or session.get_one(RecordingRow, file.recording_id)
            if is_renoted:
                correct_recording(session, row, found.description)
            self._describe(session, file, row, found.description, is_renoted)
        self._reports(session, file, found.findings)

    def join(self, session: Session, task: JoinTask, findings: list[Findings]) -> None:
        file = session.get_one(ArchiveFile, task.id)
        file.next_id = task.next_id
        self._reports(session, file, findings)

    def _reports(self, session: Session, file: ArchiveFile, findings: Sequence[Findings]) -> None:
        for one in findings:
            recording = one.report.recording
            row = session.get_one(RecordingRow, recording.id)
            # Recordings with no date share their places as if they came one after another.
            when = recording.day.isoformat() if recording.day else int(self._undated_s // DAY_S)
            who = recording.recorder or recording.site or file.stream or ""
            day = derive_id("archive", self._archive.id, who, when, one.report.detector)
            report = one.report.model_copy(update={"audit_pool": derive_id(day, self._archive.draw)})
            # What a device or another archive has reported has had its clips.
            if not store_report(session, None, report):
                make_current(session, report)
            elif not row.replaced_by:
                for pick in one.picks:
                    self._enter(day, report, pick)

    def settle(self, session: Session) -> None:
        """Call before each commit."""
        query = select(Candidate.slot, Candidate.id, Candidate.rank, Candidate.is_cut)
        holders = defaultdict(list)
        for holder in session.execute(query.where(Candidate.slot.in_([slot for slot, _ in self._entries]))):
            holders[holder.slot].append(holder)
        for (slot, quota), entries in self._entries.items():
            held = holders[slot]
            places = max(0, quota - sum(one.is_cut for one in held))
            rivals: list[tuple[float, Any]] = [(one.rank, one.id) for one in held if not one.is_cut]
            rivals = sorted([*rivals, *((one["rank"], one) for one in entries)], key=lambda pair: pair[0])
            if beaten := [one for _, one in rivals[places:] if isinstance(one, int)]:
                session.execute(delete(Candidate).where(Candidate.id.in_(beaten)))
            if winners := [one for _, one in rivals[:places] if isinstance(one, dict)]:
                session.connection().execute(insert(Candidate), winners)
        self._entries.clear()

    def _enter(self, day: str, report: Report, pick: Pick) -> None:
        pool = report.audit_pool if pick.slot.reason == "audit" else day
        slot = derive_id(pool or "", pick.slot.target, pick.slot.reason, pick.slot.stratum)
        self._entries[slot, pick.slot.quota(self._archive.budget)].append(
            {
                "archive_id": self._archive.id,
                "slot": slot,
                "rank": pick.rank,
                "recording_id": report.recording.id,
                "channel": report.channel,
                "detector_id": report.detector,
                "audit_pool": report.audit_pool,
                "target": pick.slot.target,
                "reason": pick.slot.reason,
                "frame": pick.frame,
                "score": pick.score,
                "detection_id": pick.detection_id,
            }
        )

    def _describe(
        self, session: Session, file: ArchiveFile, row: RecordingRow, found: Description, is_renoted: bool
    ) -> None:
        file.notes_id, file.warning = self._archive.notes_id, "; ".join(found.warnings)[:2000] or None
        file.stream, file.clock_s = stream_place(row, file.path, found.clock) if found.clock else (None, None)
        if found.site and found.position:
            site = site_named(session, found.site)
            if site.latitude is None or is_renoted:
                site.latitude, site.longitude = found.position
