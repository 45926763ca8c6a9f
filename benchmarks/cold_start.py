"""Reviews needed to find ten calls in distinct clips, as a share of those that random review needs.

    python -m benchmarks.cold_start DATA [--tries 20]

DATA holds `whale-clips` and `birds`. A simulated annotator answers the grids of the Explore page from the
published labels. An example is one published label, and its clip is left out of what is searched.
"""

import argparse
import csv
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from listenpost_edge.recorders.audio import open_audio
from listenpost_models.defaults import make_front_end, whole_band
from listenpost_models.search.examples import Example, describe_example, suit_example, usual_frame_s
from listenpost_models.search.picking import Atlas, grid_size, search_order, visiting_order
from listenpost_models.search.sounds import NO_SOUNDS, PIECE_FRAMES, SOUND, Answers, Piece, describe_piece

CALLS = 10
WHALE_SHARE = 0.02
BIRDS = "Pasdom_call Parate_song Erirub_song Lularb_song Oriori_song Sylcan_song Parcae_call Siteur_song"


@dataclass(frozen=True)
class Task:
    folder: str
    targets: tuple[str, ...]
    frame_s: float
    band: tuple[float, float]
    rate: int
    clip_s: float


TASKS = (
    Task("whale-clips", ("upcall",), 2.0, (40, 450), 2000, 2),
    Task("birds", tuple(BIRDS.split()), 1.8, (800, 10_000), 44_100, 5),
)


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@cache
def material(folder):
    """The clips, which for whales are those outside the folds, and each target's labels by clip."""
    is_pool = folder.name == "whale-clips"
    clips = [row["file"] for row in read(folder / "files.csv") if not (is_pool and row["fold"])]
    labels, known = defaultdict(lambda: defaultdict(list)), set(clips)
    for row in read(folder / "annotations.csv"):
        if row["file"] in known:
            labels[row["label"]][row["file"]].append((float(row["start"]), float(row["end"])))
    return clips, labels


@cache
def all_sounds(folder, front_end):
    pieces = (Piece(folder / "audio" / clip, 0, PIECE_FRAMES, 0, clip) for clip in material(folder)[0])
    return np.concatenate([describe_piece(front_end, piece) for piece in pieces])


def holds_call(sounds, labels, frame_s):
    """A fifth of a label, or of the frame if that is shorter, lies in the frame."""
    return np.array(
        [
            any(
                min(end, at + frame_s) - max(start, at) >= 0.2 * max(1e-6, min(end - start, frame_s))
                for start, end in labels.get(clip.decode(), ())
            )
            for clip, at in zip(sounds["recording"].tolist(), sounds["start"].tolist(), strict=True)
        ]
    )


def reviews_needed(atlas, is_call, order_of, examples=NO_SOUNDS):
    """Counted up to the tenth call. Answers change the order only between grids. Failing costs them all."""
    seen, found = [], set()
    while True:
        judged = atlas.sounds[seen]
        answers = Answers(
            np.concatenate([examples, judged[is_call[seen]]]), judged[~is_call[seen]], NO_SOUNDS
        )
        if not (grid := list(islice(order_of(atlas, answers), grid_size(answers)))):
            return len(atlas.sounds)
        for index in grid:
            seen.append(index)
            found |= {atlas.sounds["recording"][index]} if is_call[index] else set()
            if len(found) == CALLS:
                return len(seen)


def random_reviews(sounds, is_call, random):
    """The median of many shuffles of the same frames."""

    def needed(order):
        calls = np.flatnonzero(is_call[order])
        firsts = np.sort(calls[np.unique(sounds["recording"][order[calls]], return_index=True)[1]])
        return firsts[CALLS - 1] + 1

    return np.median([needed(random.permutation(len(sounds))) for _ in range(101)])


def one_try(data, task, seed, is_told):
    """Each way's share. Unless it `is_told` the task's frame and band, the product chooses them."""
    random, folder = np.random.default_rng(seed), data / task.folder
    clips, labels = material(folder)[0], material(folder)[1][task.targets[seed % len(task.targets)]]
    own, *others = random.permutation(sorted(labels))
    without = [clip for clip in clips if clip not in labels]
    if task.folder == "whale-clips":
        others = others[: round(len(without) * WHALE_SHARE / (1 - WHALE_SHARE))]
    example = Example(labels[own][random.integers(len(labels[own]))])

    def shares(frame_s, band, ways, with_example):
        front_end = make_front_end(frame_s, band)
        sounds = all_sounds(folder, front_end)
        sounds = random.permutation(sounds[np.isin(sounds["recording"], np.array([*without, *others], "S"))])
        sounds["lot"] = np.arange(len(sounds))
        examples = np.zeros(int(with_example), SOUND)
        with open_audio(folder / "audio" / own) as audio:
            examples["descriptor"], examples["lot"] = describe_example(audio, example, front_end), -1
        atlas, is_call = Atlas(sounds, frame_s), holds_call(sounds, labels, frame_s)
        at_random = random_reviews(sounds, is_call, random)
        return [reviews_needed(atlas, is_call, way, examples) / at_random for way in ways]

    plain = suited = task.frame_s, task.band
    if not is_told:
        band = whole_band(task.rate)
        plain, suited = (usual_frame_s(band, task.clip_s), band), suit_example(example, band, task.clip_s)
    return shares(*plain, [visiting_order, search_order], False) + shares(*suited, [search_order], True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the first try")
    options = parser.parse_args()
    print(f"{'median (quartiles)':38}{'clusters alone':20}{'no example':20}one example")
    for task in TASKS:
        for is_told in (True, False):
            seeds = range(options.seed, options.seed + options.tries)
            tries = [one_try(options.data, task, seed, is_told) for seed in seeds]
            cells = ("{:.3f} ({:.2f}-{:.2f})".format(*one) for one in np.percentile(tries, [50, 25, 75], 0).T)
            title = f"{task.folder}, frame and band {'given' if is_told else 'chosen'}"
            print(f"{title:38}" + "".join(f"{cell:20}" for cell in cells), flush=True)
