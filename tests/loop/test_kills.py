import random
import time
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta

import psutil

from listenpost_server.results.tables import ClipRow, DetectionRow, Effort, ReportRow
from tests.support import beeps, tone_detector, wait_until, write_audio

KILLS_EACH = 4
CALLS = [2.1, 7.1, 14.1]


def test_after_kills_at_random_moments_every_report_is_stored_exactly_once(server):
    server.release(tone_detector(), uncertain_clips=2, best_clips=1, audit_clips=0)
    agent = server.add_agent().start()
    chance = random.Random(1)
    written = 0

    def keep_busy():
        """Each recording is another day's, and so brings three clips."""
        nonlocal written
        for _ in range(6):
            name = f"{date(2020, 1, 1) + timedelta(written):%Y%m%d}_060000.wav"
            write_audio(agent.watched / name, beeps(20, at=CALLS, seed=written))
            written += 1

    def stored():
        return server.count(ReportRow) + server.count(ClipRow)

    for victim in chance.sample(["agent", "broker", "server"] * KILLS_EACH, 3 * KILLS_EACH):
        # Strike while messages are flowing, not while everyone is waiting to reconnect.
        before = stored()
        keep_busy()
        wait_until(lambda before=before: stored() > before, 120)
        time.sleep(chance.uniform(0, 0.3))
        if victim == "broker":
            with suppress(psutil.NoSuchProcess):
                wait_until(server.broker).kill()
        else:
            command = agent if victim == "agent" else server
            command.kill()
            command.start()

    wait_until(lambda: stored() >= 4 * written and agent.metric("outbox_messages") == 0, 180)
    assert server.count(ReportRow) == written
    assert Counter(effort.end - effort.start for effort in server.rows(Effort)) == {20: written}
    assert Counter(found.start for found in server.rows(DetectionRow)) == {
        1.5: written,
        6.5: written,
        13.5: written,
    }
    clips = server.rows(ClipRow)
    assert list(Counter(clip.recording_id for clip in clips).values()) == [3] * written
    assert all(server.study.storage.path(clip.sha256).exists() for clip in clips)
