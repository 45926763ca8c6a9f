from datetime import UTC

import pytest

from listenpost_edge.pipeline.detections import merge_frames
from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_edge.recorders.deployments import FieldNotes
from listenpost_models.defaults import make_dubus_front_end, make_van_osta_front_end
from listenpost_server.results.tables import ClipRow, DetectionRow
from tests.server.messages import rows
from tests.support import beeps, tone_detector, write_audio


@pytest.mark.parametrize(
    ("make_front_end", "bias"), [(make_van_osta_front_end, -4), (make_dubus_front_end, -2)]
)
def test_a_device_scores_with_a_published_front_end_as_a_scan_does(field, make_front_end, bias):
    # These front ends are relative to the loudest sound, so the detector says yes where there is no beep.
    model = tone_detector({"beep": 2400}, make_front_end(1.0, (1000, 2500)), bias)
    field.release(model, uncertain_clips=2)
    field.watch(FieldNotes(UTC))
    samples = beeps(12, [5.1], level=0.9)
    write_audio(field.card / "20240501_060000.wav", samples)
    field.run(3)
    field.contact()
    detector = Detector(model)
    expected = merge_frames(score_blocks(detector, 16000, [samples])[0], detector.card, 12)
    stored = sorted(rows(field.study, DetectionRow), key=lambda row: row.start)
    assert 0 < expected[0].end < 6
    assert [(x.start, x.end, x.score) for x in stored] == [
        (x.start, x.end, pytest.approx(x.score)) for x in expected
    ]
    assert {clip.front_end["version"] for clip in rows(field.study, ClipRow)} == {
        detector.card.front_end.version
    }
