"""How many labels rounds need on the `whale-clips` pool, beside random picking and van Osta's rule.

    python -m benchmarks.rounds DATA/whale-clips [--repeats 10] [--jobs 2] [--plot docs/images/rounds.png]
    python -m benchmarks.rounds DATA/whale-clips --quick

The pool is the clips without a fold, with calls thinned at random to 2%. Five of those calls start it,
and count as labels. Answers come from the published labels. The score is average precision on the 1,500
clips with a fold, which are never trained on or asked about.

Picks come from `learning.picks.pick`, as on the server. A training with the recipe `quick` takes a minute,
and this needs over 200, so the learner is that recipe's network, augmentation and fitting, from scratch every
round, but for fewer steps on spectrograms of half the size each way, and with the last network in place of
the screening of unlabelled audio. `--quick` plays one repeat, and then trains the real recipe on its 400
labels and on all.
"""

import argparse
import csv
import sys
import time
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import loky
import numpy as np
import torch
from matplotlib.figure import Figure

from listenpost_edge.pipeline.detector import Detector, to_scores
from listenpost_models.bank import load_bank
from listenpost_models.defaults import make_front_end
from listenpost_models.fitting import fit_small, small_plan
from listenpost_models.learning.picks import Pool, pick
from listenpost_models.material import LabelledAudio
from listenpost_models.networks import logits_of
from listenpost_models.ranking import curve
from listenpost_models.sources import Source
from listenpost_models.training import train_detector
from listenpost_models.unlabelled import SUSPECT_SHARE
from listenpost_proto.base import derive_id
from listenpost_proto.labels import Label, ReviewedSpan

TARGET, SECONDS, CALL_SHARE, FIRST_CALLS, ROUND = "upcall", 2.0, 0.02, 5, 50
FULL = make_front_end(SECONDS, (40, 450))
HALF = FULL.model_copy(update={"columns": 48, "bands": 32})
STEPS = 100
MARKS = (50, 100, 150, 200, 300, 400)
RULES = {"varied": "Listenpost (varied)", "van-osta": "Van Osta: all above 0.5", "random": "Random"}


@dataclass(frozen=True)
class Clips:
    paths: list[Path]
    truth: np.ndarray
    is_test: np.ndarray

    def audio(self, index, *, is_labelled=True, is_picked=False):
        key, span = derive_id(self.paths[index].name), {"target": TARGET, "start": 0, "end": SECONDS}
        known = ((Label(**span),) * int(self.truth[index]), (ReviewedSpan(**span),))
        return LabelledAudio(self.paths[index], key, key, *(known if is_labelled else ((), ())), is_picked)


@cache
def read_clips(folder):
    with (folder / "annotations.csv").open() as file:
        calls = {row["file"] for row in csv.DictReader(file)}
    with (folder / "files.csv").open() as file:
        rows = list(csv.DictReader(file))
    return Clips(
        [folder / "audio" / row["file"] for row in rows],
        np.array([row["file"] in calls for row in rows]),
        np.array([bool(row["fold"]) for row in rows]),
    )


@cache
def read_bank(folder, front_end, only_test=False):
    """One excerpt a clip, in order, with every label. `part_of` takes only what a learner may know."""
    clips = read_clips(folder)
    chosen = np.flatnonzero(clips.is_test | (not only_test))
    sources = [Source(clips.audio(index), 0, SECONDS) for index in chosen]
    bank = load_bank(sources, [TARGET], front_end, np.random.default_rng(0), max_bytes=2**34)
    assert np.array_equal(bank.edges, np.arange(len(chosen) + 1) * front_end.columns)
    return bank, bank.inputs(bank.edges[:-1])


def part_of(bank, calls, noes, presumed, are_noes_picked):
    """The bank of just those clips, with the presumed ones as negatives whatever they hold."""
    size, order = bank.front_end.columns, np.concatenate([calls, noes, presumed])
    columns = (order[:, None] * size + np.arange(size)).ravel()
    evidence, places = bank.evidence[columns], np.arange(len(order))
    evidence[len(calls) * size :] = 0
    firsts = places[: len(calls)] * size
    return replace(
        bank,
        power=bank.power[columns],
        evidence=evidence,
        edges=np.arange(len(order) + 1) * size,
        picked=(places < len(calls) + len(noes)) & are_noes_picked,
        calls=np.column_stack([0 * firsts, firsts, firsts + size, 0 * firsts + size]),
        call_bands=bank.call_bands[: len(calls)],
        negatives=places[len(calls) :] * size,
        absent=np.ones((len(order) - len(calls), 1), bool),
    )


def thin(clips, rng):
    """The pool, and the calls to start from."""
    others, calls = (np.flatnonzero(~clips.is_test & (clips.truth == kind)) for kind in (False, True))
    kept = rng.choice(calls, round(len(others) * CALL_SHARE / (1 - CALL_SHARE)), replace=False)
    return np.sort(np.concatenate([others, kept])), kept[:FIRST_CALLS]


def learn(folder, pool, labelled, scores, rng, steps=STEPS):
    """New scores of the pool's clips, by clip, and the average precision on the test clips."""
    clips, (bank, inputs) = read_clips(folder), read_bank(folder, HALF)
    rest = np.setdiff1d(pool, labelled)
    if scores is not None:
        rest = rest[np.argsort(scores[rest])[: round((1 - SUSPECT_SHARE) * len(rest))]]
    yes = clips.truth[labelled]
    torch.manual_seed(int(rng.integers(2**31)))
    known = part_of(bank, labelled[yes], labelled[~yes], rest, are_noes_picked=bool(len(rest)))
    plan = small_plan(1, steps)
    network = fit_small(known, plan._replace(shift_bands=plan.shift_bands // 2), rng, lambda share: None)
    scored, scores = np.concatenate([pool, np.flatnonzero(clips.is_test)]), np.full(len(inputs), np.nan)
    scores[scored] = to_scores(logits_of(network, inputs[scored])[:, 0])
    return scores, curve(clips.truth[clips.is_test], scores[clips.is_test]).average_precision


def play(folder, rules, steps, repeat):
    """By rule: rows of labels, share of the other calls found and score; the pool; and the labelled clips."""
    torch.set_num_threads(1)
    clips, rng = read_clips(folder), np.random.default_rng([repeat, 0])
    pool, first = thin(clips, rng)
    screening = learn(folder, pool, first, None, rng, steps)[0]
    start, hidden = learn(folder, pool, first, screening, rng, steps), clips.truth[pool].sum() - FIRST_CALLS
    results = {"all": learn(folder, pool, pool, None, rng, steps)[1]}
    for rule in rules:
        rng = np.random.default_rng([repeat, 1])
        labelled, (scores, score) = first, start
        rows = [(len(first), 0, score)]
        while len(labelled) < MARKS[-1]:
            rest = np.setdiff1d(pool, labelled)
            # Picking at random needs no network between the marks.
            goal = next(x for x in (MARKS if rule == "random" else range(0, 401, ROUND)) if x > len(labelled))
            # Every clip is a recording of its own, and no site is known.
            frames, calls = Pool(scores[rest], rest, 0 * rest), int(clips.truth[labelled].sum())
            asked = rest[pick(frames, goal - len(labelled), rule, calls, rng)]
            if not len(asked):
                break
            labelled = np.concatenate([labelled, asked])
            scores, score = learn(folder, pool, labelled, scores, rng, steps)
            rows.append((len(labelled), (clips.truth[labelled].sum() - FIRST_CALLS) / hidden, score))
        results[rule] = np.array(rows), pool, labelled
    print(f"Played repeat {repeat + 1}", file=sys.stderr)
    return results


def at_marks(results, rule, marks):
    """Shaped (repeats, marks, 3): the last state with no more labels than each mark."""
    tables = [one[rule][0] for one in results]
    return np.array([rows[np.searchsorted(rows[:, 0], marks, "right") - 1] for rows in tables])


def report(results, rules):
    whole = np.array([one["all"] for one in results])
    print(f"All labels: score {whole.mean():.3f} (sd {whole.std():.3f}) over {len(results)} repeats")
    print("rule      budget  labels  found (lowest)  score (sd)     under all (standard error)")
    for rule in rules:
        for mark, states in zip(MARKS, at_marks(results, rule, MARKS).transpose(1, 2, 0), strict=True):
            labels, found, scores = states
            gaps = whole - scores
            print(
                f"{rule:10}{mark:6}{labels.mean():8.0f}{found.mean():7.0%} ({found.min():4.0%})"
                f"{scores.mean():9.3f} ({scores.std():.3f})"
                f"{gaps.mean():+8.3f} ({gaps.std() / len(gaps) ** 0.5:.3f})"
            )


def plot(results, rules, path):
    figure = Figure(figsize=(9, 3.6), layout="constrained", facecolor="white")
    found, score = figure.subplots(1, 2)
    marks = (FIRST_CALLS, *MARKS)
    for rule, colour in zip(rules, ("#1c6b57", "#d98a00", "#566562"), strict=False):
        states = at_marks(results, rule, marks)
        for axes, values in ((found, 100 * states[..., 1]), (score, states[..., 2])):
            axes.plot(marks, values.mean(axis=0), "o-", color=colour, label=RULES[rule], markersize=4)
            axes.fill_between(marks, *np.percentile(values, [10, 90], axis=0), color=colour, alpha=0.15, lw=0)
    whole = np.mean([one["all"] for one in results])
    score.axhline(whole, color="black", linestyle="--", linewidth=1, label="All labels")
    found.set(ylabel="Calls found (%)", ylim=(0, 100))
    score.set(ylabel="Average precision on the test clips")
    score.legend(frameon=False, loc="lower right")
    for axes in (found, score):
        axes.set_xlabel("Budget of labels")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None})


def check_with_quick(folder, steps):
    """The server's own training, with 1,000 unlabelled clips as a batch would hold."""
    clips, (_, pool, labelled) = read_clips(folder), play(folder, ["varied"], steps, 0)["varied"]
    background = np.random.default_rng(0).choice(np.setdiff1d(pool, labelled), 1000, replace=False)
    for some, others in ((labelled, background), (pool, [])):
        # As picked, so that no time goes on the networks that only measure.
        material = [clips.audio(index, is_picked=True) for index in some]
        unlabelled = [clips.audio(index, is_labelled=False) for index in others]
        trained = train_detector(material, [TARGET], FULL, unlabelled=unlabelled, recipe="quick")
        detector, inputs = Detector(trained.detector), read_bank(folder, FULL, only_test=True)[1]
        logits = np.concatenate([detector.run(part)[:, 0] for part in np.array_split(inputs, 50)])
        score = curve(clips.truth[clips.is_test], logits).average_precision
        print(
            f"quick on {len(some)} labels, {clips.truth[some].sum()} of them calls: {score:.3f}", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if options.quick:
        return check_with_quick(options.folder, options.steps)
    began, work = time.perf_counter(), partial(play, options.folder, options.rules, options.steps)
    repeats = range(options.repeats)
    results = list(
        (map if options.jobs == 1 else loky.get_reusable_executor(options.jobs).map)(work, repeats)
    )
    report(results, options.rules)
    print(f"{time.perf_counter() - began:.0f} s")
    return options.plot and plot(results, options.rules, options.plot)


if __name__ == "__main__":
    main()
