"""An audit of real hydrophone audio, set against its full published labels, and the report on it."""

import csv
import os
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from listenpost_edge.recorders.identify import identify
from listenpost_proto.card import FrontEnd
from listenpost_server.training.detectors import add_detector
from tests.server.auditing import (
    answer_campaign,
    draw,
    figures,
    fitted_detector,
    from_calls,
    holds_call,
    scan_archive,
    scores_of,
    without_speech_filter,
)
from tests.server.campaigning import sqlite_only
from tests.server.reporting import assert_report_is_made

FRONT_END = FrontEnd(frame_s=3, low_hz=40, high_hz=450, window_s=0.128)


@sqlite_only
def test_the_estimate_agrees_with_the_full_labels(study, client_of, shared_data, tmp_path, monkeypatch):
    """LISTENPOST_WHALE_DETECTOR may name a detector trained on 1 April, to audit in place of a crude one."""
    whales, calls = shared_data / "whale-continuous", defaultdict(list)
    with (whales / "annotations.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            calls[row["file"]].append((float(row["start"]), float(row["end"])))
    # Only these two days are labelled in full.
    seen, unseen = (sorted(whales.glob(f"audio/NOPP6_EST_{day}_*")) for day in (20090401, 20090328))
    (card := tmp_path / "card").mkdir()
    for path in seen + unseen:
        shutil.copy(path, card)
    if named := os.environ.get("LISTENPOST_WHALE_DETECTOR"):
        model = Path(named).read_bytes()
    else:
        without_speech_filter(monkeypatch)
        learnt = {path: calls[path.name] for path in seen}
        model = fitted_detector(learnt, "upcall", FRONT_END, [identify(path).id for path in seen])
    admin, detector = client_of("admin"), add_detector(study, model, "whales")
    scan_archive(study, admin, card, detector)
    audit = draw(study, admin, archive=1, labels=200, seed=0)
    answer_campaign(study, audit.campaign_id, from_calls(calls))

    by_file = {path.name: scores_of(model, path)[:, 0] for path in unseen}
    scores = np.concatenate(list(by_file.values()))
    truth = np.array(
        [
            holds_call(calls[name], 1.5 * k, 1.5 * k + 3)
            for name, own in by_file.items()
            for k in range(len(own))
        ]
    )
    assert sum(one["size"] for one in audit.strata) == len(scores), "the day that it trained on is left out"
    flagged, in_range = truth[scores >= audit.threshold], truth[scores >= audit.range_from]
    full = {
        "precision": flagged.mean(),
        "in_range_recall": flagged.sum() / in_range.sum(),
        "calls_in_range": in_range.sum(),
    }
    found = figures(study, audit).uncertain_as_no.whole
    print(full, f"recall {flagged.sum() / truth.sum()}", len(scores), found, sep="\n")
    for name, true in full.items():
        assert getattr(found, name).low - 1e-9 <= true <= getattr(found, name).high + 1e-9, name
    assert found.precision.high - found.precision.low < 0.3
    report = assert_report_is_made(study, admin, detector.id)
    print(report["accuracy"]["average_precision"], average_precision_score(truth, scores))
    assert report["sample"]["is_stratified"]
    assert report["accuracy"]["average_precision"]["value"] > 2 * truth.mean()
