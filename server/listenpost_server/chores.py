"""Small things that the server does now and then. Anything that takes much work is a job."""

import logging
import threading
from collections.abc import Callable

from .audits.drift import watch_for_drift
from .fleet.alerts import send_alerts
from .fleet.rollouts import advance_rollouts
from .operations.copies import trim_copies
from .operations.retention import remove_old_clips
from .review.bounding import trim_device_tasks
from .rounds.advancing import advance_rounds
from .study import Study

log = logging.getLogger(__name__)

_EVERY_S: dict[Callable[[Study], object], float] = {
    advance_rounds: 10,
    advance_rollouts: 2,
    send_alerts: 10,
    trim_device_tasks: 10,
    trim_copies: 60,
    watch_for_drift: 300,
    remove_old_clips: 6 * 3600,
}


def run_chores(study: Study, stop: threading.Event) -> None:
    """Each has a thread, so that a slow mail server holds up no release. A stop does not wait for them."""
    for chore, every_s in _EVERY_S.items():
        arguments = (chore, every_s, study, stop)
        threading.Thread(target=_repeat, args=arguments, name=chore.__name__, daemon=True).start()
    stop.wait()


def _repeat(chore: Callable[[Study], object], every_s: float, study: Study, stop: threading.Event) -> None:
    rest_s = 0.5
    while not stop.wait(rest_s):
        try:
            chore(study)
            rest_s = every_s
        except Exception:
            log.exception("%s failed, and will be tried again.", chore.__name__)
            rest_s = min(max(every_s, 10), 300)
