"""Simulated annotators, on real clips or on nothing but a known truth."""

import csv
from pathlib import Path

import numpy as np

from listenpost_models.defaults import make_front_end
from listenpost_models.evaluation.units import Judged, Piece, lay_out
from listenpost_models.material import LabelledAudio
from listenpost_models.panel.ratings import YES

EXPERT = "Published labels"
WHALE_FRONT_END = make_front_end(2, (40, 450))


def simulate_answers(truth, people, carelessness):
    """A row for each annotator. Each has a skill and a leaning, and some frames mislead them all alike."""
    rng = np.random.default_rng(0)
    heard = np.where(truth, 1, -1) + rng.normal(0, 0.4, len(truth))
    noise, leaning = rng.uniform(0.8, 1.8, (people, 1)), rng.uniform(-0.3, 0.7, (people, 1))
    return heard + carelessness * noise * rng.normal(size=(people, len(truth))) > leaning


def whale_clips(shared_data, clips, people, carelessness=1):
    """Real clips, with their published labels as the expert's and simulated annotators as the panel."""
    folder = shared_data / "whale-clips"
    names, called = (
        [row["file"] for row in csv.DictReader((folder / table).read_text().splitlines())]
        for table in ("files.csv", "annotations.csv")
    )
    names = sorted(names)[:clips]
    truth = np.isin(names, called)
    who = [EXPERT, *(f"Simulated {number:02}" for number in range(1, people + 1))]
    said = np.where([truth, *simulate_answers(truth, people, carelessness)], "yes", "no").T.tolist()
    return [
        Piece(
            LabelledAudio(folder / "audio" / name, name, name),
            judged=[Judged("upcall", 0, 0, 2, its[0], dict(zip(who, its, strict=True)))],
        )
        for name, its in zip(names, said, strict=True)
    ]


def simulated_trial(calls, detector_noise, seed, people=2):
    """Frames that people judged, a tenth of them calls, and the verdicts of a detector that errs as they do.

    People's noise is 0.45.
    """
    rng = np.random.default_rng(seed)
    truth = rng.permutation(10 * calls) < calls
    noise = np.array([detector_noise, *[0.45] * people])[:, None]
    detector, *said = np.where(truth, 1, -1) + noise * rng.normal(size=(1 + people, len(truth))) > 0.1
    frames = [
        Judged(
            "call",
            0,
            60 * at,
            60 * at + 1,
            "yes" if truth[at] else "no",
            dict(zip("ABCDEF", its, strict=False)),
        )
        for at, its in enumerate(np.where(said, "yes", "no").T.tolist())
    ]
    return lay_out([Piece(LabelledAudio(Path(), "", ""), judged=frames)], "call", 1), detector * YES
