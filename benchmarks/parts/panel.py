"""Agreement, consensus and an audit's estimates, from simulated annotators."""

import numpy as np

import listenpost
from benchmarks.parts.audio import write_labels
from benchmarks.parts.steps import command
from listenpost_models.panel.ratings import VERDICTS, YES, Ratings

PANEL = 5


def simulate(units, people, fewest, most):
    """Each unit is rated by `fewest` to `most` of the people, who slip one time in ten."""
    random = np.random.default_rng(0)
    seats = np.arange(most) < random.integers(fewest, most + 1, units)[:, None]
    unit, seat = np.nonzero(seats)
    annotator = (random.integers(people, size=units)[unit] + seat) % people
    truth = YES * (random.random(units) < 0.3)
    value = np.where(random.random(len(unit)) < 0.1, random.integers(3, size=len(unit)), truth[unit])
    return Ratings(unit, annotator, value, units, people, 3)


def write_table(path, answers):
    ratings = simulate(answers // PANEL, 50, PANEL, PANEL)
    rows = zip(ratings.unit, ratings.annotator, ratings.value, strict=True)
    path.write_text("item,annotator,label\n" + "".join(f"{a},{b},{VERDICTS[c]}\n" for a, b, c in rows))
    return path


def run(bench):
    files(bench)
    audit(bench)


def files(bench):
    answers, merged = bench.size(5000), bench.folder / "merged.csv"
    table = write_table(bench.folder / "answers.csv", answers)
    with bench.step("Agreement: a table, 50 people", "command", answers, "answers"):
        command("agreement", table, "--json")
    for method in ("majority", "soft", "dawid-skene"):
        with bench.step(f"Consensus: a table, by {method}", "command", answers, "answers"):
            command("consensus", table, "-o", merged, "--method", method)
    calls = bench.size(500)
    for where, a_file in (("100 calls a file", 100), ("one long file", calls)):
        spread = [(f"{number // a_file}.wav", number % a_file * 6.1) for number in range(calls)]
        boxes = write_labels(bench.folder / "boxes.csv", spread, people=3)
        with bench.step(f"Agreement: 3 people's boxes, {where}", "Python", calls, "calls"):
            listenpost.agreement(boxes)
        with bench.step(f"Consensus: 3 people's boxes, {where}", "Python", calls, "calls"):
            listenpost.consensus(boxes, merged)


def audit(bench):
    frames, random = bench.size(2000), np.random.default_rng(0)
    rows = ["stratum,stratum_size,flagged,in_range,label,score"]
    for score in random.random(frames):
        stratum, is_call = int(10 * score), random.random() < score**2
        rows.append(
            f"{stratum},{frames * 2 ** (10 - stratum)},{score >= 0.8:d},{score >= 0.1:d},{is_call:d},{score}"
        )
    (path := bench.folder / "audit.csv").write_text("\n".join(rows))
    with bench.step("`audit estimate --precision`", "command", frames, "frames"):
        command("audit", "estimate", path, "--json", "--precision", 0.9)
