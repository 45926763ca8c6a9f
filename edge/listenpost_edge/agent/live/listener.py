"""Listening to a microphone: turning its stream into recordings, and its silences into gaps."""

import logging
import math
import secrets
from collections import deque
from datetime import datetime, timedelta, tzinfo

import numpy as np

from listenpost_proto.base import ID_LENGTH
from listenpost_proto.records import Recording

from ...pipeline.frontend import Samples
from ...recorders.deployments import FieldNotes
from ..clock import live_hour, live_name
from ..health.levels import Sound
from ..parts import Parts
from ..probation import DetectorError, cause_of
from ..reporting import Findings
from ..schedule import Schedule
from ..trial import Stretch
from ..updates import Running
from .ledger import Ledger
from .microphone import Block, Input, MicrophoneError, RateError
from .recording import LiveRecording

log = logging.getLogger(__name__)

_HOUR_S = 3600
_REST_S = 0.5
_RETRY_S = 2.0
# Samples that are this much later than their count says were lost, though the driver did not tell.
_LATE_S = 2.0
# A sound card's crystal is not the host's. Up to here, one recording simply follows the last.
_DRIFT_S = 0.1
_LEVELS_S = 2
_COMPARED_S = 60


class LiveListener:
    def __init__(
        self, parts: Parts, source: Input, schedule: Schedule, zone: tzinfo, notes: FieldNotes
    ) -> None:
        self.backlog = 0
        self.fault: str | None = None
        self._parts = parts
        self._source = source
        self._schedule = schedule
        self._zone = zone
        self._notes = notes
        self._ledger = Ledger(parts)
        self._rate: int | None = None
        self._current: LiveRecording | None = None
        # The one before, while the frames across the join are still coming.
        self._closing: LiveRecording | None = None
        # On the steady clock: when the current recording began, and the earliest that the next one can.
        self._began = self._floor = -math.inf
        # How late the latest blocks came. The least of these is drift; the rest is the host being busy.
        self._lateness: deque[float] = deque(maxlen=40)
        self._unmeasured: list[Samples] = []
        self._is_off_schedule = False
        self._compared: Stretch | None = None

    def health(self) -> dict[str, bool]:
        return {"off_schedule": self._is_off_schedule, "microphone_missing": self.fault is not None}

    def step(self) -> float:
        parts, rest_s = self._parts, 0.0
        running = parts.updater.running
        cause = self._reason_to_wait(running)
        self._is_off_schedule = cause == "off schedule"
        if cause:
            self.fault = None
            rest_s = self._wait(cause, _RETRY_S if cause == "disk full" else _REST_S)
        elif running:
            try:
                self._listen(running)
            except MicrophoneError as error:
                if self.fault != str(error):
                    log.error("%s", error)
                self.fault = str(error)
                if isinstance(error, RateError):
                    parts.updater.go_back(running, error, only_to_another=True)
                rest_s = self._wait("no microphone", _RETRY_S)
            except (DetectorError, MemoryError) as error:
                self._drop(running, error)
        self._ledger.save()
        parts.tidy(has_backlog=False)
        return rest_s

    def close(self) -> None:
        self._stop("stopped")
        self._ledger.close()
        self._ledger.save()

    def _reason_to_wait(self, running: Running | None) -> str | None:
        clock = self._parts.clock
        if self._ledger.has_unsaved:
            return "disk full"
        if self._parts.is_outbox_full:
            return "outbox full"
        if running is None:
            return "no detector"
        # A clock that is known to be wrong cannot keep a schedule, and listening too much loses nothing.
        schedule = self._schedule.or_else(running.settings.listen, running.settings)
        return None if clock.current().is_impossible or schedule.is_on(clock.now()) else "off schedule"

    def _drop(self, running: Running, error: Exception) -> None:
        """What the detector has not yet reported cannot be scored, and becomes a gap."""
        log.error("The detector failed: %s", cause_of(error))
        self._current = self._closing = self._compared = None
        self._ledger.interrupt("detector failed")
        self._parts.updater.go_back(running, error)

    def _wait(self, cause: str, rest_s: float) -> float:
        self._stop(cause)
        self._ledger.wait(cause)
        self._floor = self._parts.clock.steady()
        return rest_s

    def _listen(self, running: Running) -> None:
        lowest_rate = 2 * running.detector.card.front_end.high_hz
        if self._rate is not None and self._rate < lowest_rate:
            self._stop("new detector")
        if self._rate is None:
            try:
                self._rate = self._source.open(lowest_rate)
            finally:
                self._parts.updater.note_rate(self._source.fixed_rate, is_certain=True)
            log.info("Listening at %d Hz", self._rate)
        if block := self._source.read():
            self.fault = None
            self._note_levels(block.samples, self._rate)
            self._hear(block, running, self._rate)
            running.detector.check_pace()
            self._compare(block.samples, running, self._rate)

    def _compare(self, samples: Samples, running: Running, rate: int) -> None:
        """A trial gives way whenever listening falls behind."""
        trial, compared = running.trial, self._compared
        is_late = bool(self._lateness) and self._lateness[-1] > _LATE_S / 2
        if compared and (compared.trial is not trial or compared.seconds >= _COMPARED_S or is_late):
            self._end_comparing()
        if trial and trial.is_on and not is_late:
            self._compared = self._compared or Stretch(trial, running.detector, rate, is_live=True)
            self._compared.feed(samples[:, 0])

    def _end_comparing(self) -> None:
        compared, self._compared = self._compared, None
        if compared:
            compared.finish()

    def _hear(self, block: Block, running: Running, rate: int) -> None:
        samples = block.samples
        if current := self._current:
            self._lateness.append(block.arrived - self._began - (current.samples + len(samples)) / rate)
            if block.overran or self._lateness[-1] > _LATE_S:
                log.warning("Audio was lost: the input overran")
                self._break("overrun")
        if (current := self._current) is None:
            current = self._begin(running, rate, max(self._floor, block.arrived - len(samples) / rate))
            self._ledger.begin(current.start)
        elif not self._closing and (
            running is not current.running or self._parts.clock.current().id != current.start.clock
        ):
            current.limit = current.samples
        if self._closing:
            self._closing.feed(samples)
        inside = current.limit - current.samples
        current.feed(samples)
        if inside < len(samples):
            self._settle_closing(by_force=True)
            drift_s = min(self._lateness, default=0.0)
            began = self._began + current.limit / rate + (drift_s if abs(drift_s) > _DRIFT_S else 0)
            self._closing = current
            self._begin(running, rate, began).feed(samples[inside:])
        self._settle_closing()
        if self._current and not self._closing:
            self._add(self._current, self._current.piece())

    def _settle_closing(self, by_force: bool = False) -> None:
        """The next recording reports nothing until this one has said which detections carry on in it."""
        closing, current = self._closing, self._current
        if closing and current:
            if by_force or (closing.is_complete and current.frames >= 2):
                self._add(closing, closing.finish(current))
                self._ledger.begin(current.start)
                self._closing = None
            else:
                self._add(closing, closing.piece())

    def _begin(self, running: Running, rate: int, began: float) -> LiveRecording:
        """It ends with the hour on the clock, so that none spans two days."""
        identity = self._parts.identity
        moment = self._parts.clock.current().at(began)
        start = datetime.fromtimestamp(moment.time, self._zone)
        hour = live_hour(start)
        rows = (row for row in self._notes.deployments if row.recorder)
        recording = Recording(
            id=secrets.token_hex(ID_LENGTH // 2),
            name=live_name(start),
            recorder=identity.device,
            start=start,
            day=hour.date(),
            site=next(
                (row.site for row in rows if row.covers("", [identity.name, identity.device], start)), None
            ),
            duration_s=0,
            sample_rate=rate,
            clock=moment.clock,
        )
        limit = round(min(_HOUR_S, (hour + timedelta(hours=1) - start).total_seconds()) * rate)
        self._began, self._current = began, LiveRecording(self._parts, running, recording, moment, limit)
        self._lateness.clear()
        return self._current

    def _break(self, cause: str) -> None:
        self._end_comparing()
        if current := self._current:
            self._floor = min(self._began + current.samples / current.rate, self._parts.clock.steady())
            try:
                self._settle_closing(by_force=True)
                self._add(current, current.finish())
            except DetectorError as error:
                self._drop(current.running, error)
            self._current = None
            self._ledger.interrupt(cause)

    def _stop(self, cause: str) -> None:
        self._break(cause)
        if self._rate is not None:
            # First, since closing an input that has failed can hang until the watchdog bites.
            self._ledger.save()
            self._rate = None
            self._source.close()

    def _add(self, recording: LiveRecording, findings: Findings | None) -> None:
        if findings:
            self._ledger.add(findings, recording.accounted)

    def _note_levels(self, samples: Samples, rate: int) -> None:
        self._parts.levels.note_audio()
        self._unmeasured.append(samples[:, 0])
        if sum(map(len, self._unmeasured)) >= _LEVELS_S * rate:
            sound = Sound()
            sound.add(np.concatenate(self._unmeasured))
            self._parts.levels.note([sound])
            self._unmeasured.clear()
