"""Small things that the server does now and then. Anything slow is a job."""

import logging
import threading
import time

from .audits.drift import watch_for_drift
from .fleet.alerts import send_alerts
from .fleet.rollouts import advance_rollouts
from .operations.retention import remove_old_clips
from .rounds.advancing import advance_rounds
from .study import Study

log = logging.getLogger(__name__)

_EVERY_S = {
    advance_rounds: 2,
    advance_rollouts: 2,
    send_alerts: 10,
    watch_for_drift: 300,
    remove_old_clips: 3600,
}


def run_chores(study: Study, stop: threading.Event) -> None:
    due = dict.fromkeys(_EVERY_S, 0.0)
    while not stop.wait(0.5):
        for chore, every_s in _EVERY_S.items():
            if time.monotonic() >= due[chore]:
                try:
                    chore(study)
                except Exception:
                    log.exception("%s failed, and will be tried again.", chore.__name__)
                due[chore] = time.monotonic() + every_s
