"""The studies of Dubus et al. 2024."""

from pathlib import Path

import numpy as np
import pytest

from listenpost_models.documents.pages import study_page
from listenpost_models.evaluation.units import Piece, lay_out
from listenpost_models.panel.ratings import MISSING, from_matrix
from listenpost_models.studies import bench, frames
from listenpost_models.studies.plans import Plan, draw_panel
from listenpost_models.studies.running import run_study
from listenpost_proto.errors import ListenpostError
from tests.models.material import FRONT_END, boxed, known, rng
from tests.models.simulated import EXPERT, WHALE_FRONT_END, whale_clips


def by_expert(audio):
    return Piece(audio, {"Expert": audio})


def test_panels_of_simulated_annotators_overtake_their_members_on_real_audio(shared_data):
    """A small version of benchmarks/studies.py, with annotators careless enough for it to show."""
    plan, pieces = Plan("panel-size", panels=2, largest=5), whale_clips(shared_data, 900, 5, 1.5)
    result, aliases = run_study(plan, pieces, "upcall", EXPERT, WHALE_FRONT_END)
    alone, _, *panels, _ = (row.scores[bench.AP] for row in result.rows)
    assert [len(one.each) for one in (alone, *panels)] == [5, 2, 2, 2]
    assert np.mean([one.difference.value for one in panels]) > 0.01
    assert EXPERT in aliases.values()
    assert EXPERT not in study_page(result)


def test_soft_and_hard_labels_come_from_the_same_panels_and_the_same_seeds(shared_data, monkeypatch):
    fits = []

    def note(frames, targets, steps, seed):
        fits.append((targets, seed))
        return frames.truth + np.random.default_rng(seed).normal(size=len(frames.truth))

    monkeypatch.setattr(bench, "learn_and_score", note)
    plan = Plan("soft", panels=3, largest=3)
    result, _ = run_study(plan, whale_clips(shared_data, 150, 9), "upcall", EXPERT, WHALE_FRONT_END)
    assert len(fits) == plan.models(9)
    for (hard, seed), (soft, same) in zip(fits[3:6], fits[6:], strict=True):
        assert (seed, hard.tolist(), len(set(soft))) == (same, (soft > 0.5).tolist(), 4)
    assert fits[3][0].tolist() != fits[4][0].tolist()
    # Both sides scored alike, and only a paired comparison can be sure of that.
    gap = result.rows[1].scores[bench.AP].difference
    assert (gap.low, gap.high) == (0, 0)
    assert "no clear difference" in study_page(result)


def test_a_panel_takes_the_next_in_line_where_a_member_did_not_look():
    matrix = np.array([[0, MISSING, 0], [1, 1, MISSING], [2, 2, MISSING], [0, 1, MISSING]])
    panel = draw_panel(from_matrix(matrix, 3), 2, rng(), first=0)
    assert (panel.votes.tolist(), panel.by(0).tolist()) == ([2, 2, 1], [0, MISSING, 0])
    assert len(set(panel.annotator)) == 3


@pytest.mark.parametrize(
    ("groups", "parts"), [("abc", "recorder-days"), ("aaa", "recordings"), ("a", "one-minute blocks")]
)
def test_no_held_out_frame_shares_audio_with_a_training_frame(groups, parts):
    calls = [(start, start + 0.3) for start in range(5, 1200, 20)]
    pieces = [by_expert(known(Path(str(at)), calls, [(0, 1200)], group=x)) for at, x in enumerate(groups)]
    training, test, found = frames.hold_out(lay_out(pieces, "beep", 1), 0, rng())
    times = (training.piece * 1e4 + training.start)[training.ratings.unit]
    held = (test.piece * 1e4 + test.start)[test.is_known]
    assert (found, np.abs(times[:, None] - held).min() >= 1) == (parts, True)
    assert 0.25 < len(held) / len(test.start) < 0.5

    with pytest.raises(ListenpostError, match="too few calls"):
        frames.hold_out(lay_out([by_expert(known(Path("a"), calls[:12], [(0, 1200)]))], "beep", 1), 0, rng())


def test_too_many_frames_are_thinned_and_the_test_is_weighted_to_match(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "MOST_TRAINING", 80)
    monkeypatch.setattr(frames, "MOST_TEST", 60)
    units = lay_out([by_expert(boxed(tmp_path / "a.wav", 60, np.arange(2.1, 60, 5)))], "beep", 1)
    loaded = frames.load_frames(units, units, FRONT_END, rng())
    assert (len(loaded.training), len(loaded.test), loaded.truth.sum()) == (80, 60, 24)
    assert loaded.weights.sum() == pytest.approx(119)
    peaks = loaded.training.max(axis=(1, 2))
    assert peaks[loaded.ratings.by(0) > 0].min() > peaks[loaded.ratings.by(0) == 0].max()
