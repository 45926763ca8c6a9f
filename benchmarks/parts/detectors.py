"""The detectors that parts scan with. Only the default one learns its task: weights do not change speed."""

import tempfile
import traceback
from pathlib import Path

import listenpost
from benchmarks.parts.audio import card, write_labels

USUAL = {"recipe": "quick", "steps": 2, "frame": 1.8, "band": (1500, 5000), "weights": "none"}
# The audio for `card`, the number of targets, and the options of `train`.
_DETECTORS = {
    "default": ({"files": 12}, 1, USUAL | {"steps": 80}),
    "twenty": ({"files": 7}, 20, USUAL),
    "low": ({"files": 2, "rate": 2000}, 1, USUAL | {"frame": 4, "band": (50, 800)}),
    "ultrasonic": (
        {"files": 2, "seconds": 20, "rate": 384_000},
        1,
        USUAL | {"frame": 0.5, "band": (20_000, 120_000)},
    ),
    "verified": ({"files": 2}, 1, USUAL | {"recipe": "best"}),
    "van-osta": (
        {"files": 1, "seconds": 20},
        1,
        {"preset": "finch", "weights": "none", "settings": {"epochs": 1, "batch": 4, "rate": 1e-4}},
    ),
}


def train_all(names, options):
    """In one process, which imports torch once. One that fails is missed by the steps that need it."""
    options.detectors.mkdir(parents=True, exist_ok=True)
    for name in names:
        audio, targets, choices = _DETECTORS[name]
        with tempfile.TemporaryDirectory() as folder:
            labels = write_labels(
                Path(folder, "labels.csv"), card(Path(folder, "audio"), first=0, **audio), targets
            )
            try:
                listenpost.train(
                    Path(folder, "audio"), labels, options.detector(name), warn=lambda text: None, **choices
                )
            except Exception:
                traceback.print_exc()
