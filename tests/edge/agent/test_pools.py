from collections import Counter
from datetime import UTC, date, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from listenpost_edge.agent.choice import rank_frames
from listenpost_edge.agent.outbox import Outbox
from listenpost_edge.agent.pools import DAY_S, Pools, day_pool
from listenpost_edge.agent.state import State
from listenpost_proto import wire
from listenpost_proto.card import Target
from listenpost_proto.records import Clip, Recording, audit_stratum
from listenpost_proto.settings import DeviceSettings
from tests.support import FRONT_END

MIDNIGHT = datetime(2024, 5, 1, tzinfo=UTC).timestamp()
SETTINGS = DeviceSettings(uncertain_clips=8, best_clips=3, audit_clips=2)
RECORDING = Recording(id="0" * 24, duration_s=3600, sample_rate=8000)


class Day:
    """Feeds a pool as the agent does. A clip's frame starts at its place among all of the day's frames."""

    def __init__(self, state, recorder="one"):
        self._state, self._recorder = state, recorder
        self._pools = Pools(state, Outbox(state, lambda: 0))
        self._random = np.random.default_rng(list(recorder.encode()))
        self._frames = 0

    def hear(self, scores, hour):
        now = MIDNIGHT + hour * 3600
        pool = day_pool("device", self._recorder, "0" * 24, date(2024, 5, 1), UTC, now)
        self._pools.note_recording(pool, now)
        for ranking in rank_frames(np.array(scores, float), Target(name="beep"), self._random):
            count = self._pools.winners(pool, ranking, SETTINGS)
            for frame, rank in zip(ranking.frames[:count].tolist(), ranking.ranks, strict=False):
                span = self._frames + frame, self._frames + frame + 1
                clip = Clip(
                    **{"recording": RECORDING, "detector": "0" * 24, "audit_pool": pool.id, "target": "beep"},
                    **{"frame": span, "span": span, "front_end": FRONT_END, "audio": None},
                    reason=ranking.slot.reason,
                    score=scores[frame],
                )
                self._pools.add(pool, ranking.slot, rank, clip, SETTINGS)
        self._frames += len(scores)
        return self.sent_by(hour)

    def sent_by(self, hour):
        self._pools.send_due(SETTINGS, MIDNIGHT + hour * 3600)
        return [wire.decode(Clip, body) for (body,) in self._state.execute("SELECT body FROM outbox")]


def of(reason, clips):
    return [clip for clip in clips if clip.reason == reason]


@given(
    st.lists(st.tuples(st.lists(st.floats(0, 1), min_size=1, max_size=40), st.integers(0, 60)), max_size=8)
)
def test_no_budget_is_ever_exceeded_even_by_recordings_that_come_after_the_day_has_closed(
    tmp_path_factory, recordings
):
    state = State(tmp_path_factory.mktemp("state"))
    state.execute("PRAGMA synchronous=OFF")
    day = Day(state)
    for scores, hour in recordings:
        day.hear(scores, hour)
        day.sent_by(hour + 1)
    clips = day.sent_by(200)
    assert len(of("uncertain", clips)) <= 8
    assert len(of("best", clips)) <= 3
    assert max(Counter(audit_stratum(clip.score) for clip in of("audit", clips)).values(), default=0) <= 2
    assert not state.value("SELECT count(body) FROM candidates")
    state.close()


def test_a_quiet_day_still_fills_the_uncertain_quota(state):
    day, random = Day(state), np.random.default_rng(0)
    for hour in range(1, 25):
        day.hear(random.uniform(0, 0.01, 50), hour)
    assert len(of("uncertain", day.sent_by(28))) == 8


def test_the_morning_cannot_spend_the_evenings_share(state):
    day = Day(state)
    assert len(of("uncertain", day.hear([0.3, 0] * 50, hour=6))) == 2
    clips = day.hear([0.5, 0] * 50 + [0.9, 0, 0.99, 0, 0.95, 0, 0.85], hour=24)
    assert [clip.score for clip in of("uncertain", clips)] == [0.3] * 2 + [0.5] * 6
    assert [clip.score for clip in of("best", clips)] == [0.99, 0.95, 0.9]


def test_the_audit_sample_waits_for_late_recordings_and_a_future_day_still_closes(state):
    day = Day(state)
    assert not of("audit", day.hear([0.1] * 5, hour=24) + day.sent_by(26))
    assert len(of("audit", day.sent_by(27.1))) == 2
    state.execute("DELETE FROM outbox")
    future = Day(state, "two")
    assert not of("audit", future.hear([0.1] * 5, hour=-9000))
    assert len(of("audit", future.sent_by(-9000 + DAY_S / 3600 + 1))) == 2


def test_the_audit_sample_is_uniform_within_strata_across_a_days_recordings(state):
    # Recordings of very different lengths, so that sampling by recording would show.
    recordings = [[0.01, 0.6] * 1, [0.01, 0.6] * 7, [0.01, 0.6] * 2]
    drawn = Counter()
    for trial in range(200):
        day = Day(state, str(trial))
        for hour, scores in enumerate(recordings):
            day.hear(scores, 8 * hour)
        drawn.update(int(clip.frame[0]) for clip in of("audit", day.sent_by(28)))
        state.execute("DELETE FROM outbox")
    for first in (0, 1):
        counts = [drawn[frame] for frame in range(first, 20, 2)]
        assert sum(counts) == 400
        assert chisquare(counts).pvalue > 0.01


@pytest.mark.parametrize("hour", [12, 28])
def test_an_abandoned_day_sends_no_audit_sample_rather_than_one_with_holes(state, outbox, hour):
    day = Day(state)
    day.hear([0.1] * 5, hour=1)
    assert Pools(state, outbox).shed(1) == outbox.dropped_clips() == 2
    assert not of("audit", day.sent_by(hour))
