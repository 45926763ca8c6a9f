"""Times alpha, the two commands and the agreement page, on simulated annotators.

python -m benchmarks.agreement [--size 100000]
"""

import argparse
import secrets
import tempfile
import time
from pathlib import Path

import numpy as np
from sqlalchemy import insert

from benchmarks.parts.hosting import hosted
from benchmarks.parts.panel import PANEL, simulate, write_table
from listenpost_models.panel import files
from listenpost_models.panel.alpha import alpha
from listenpost_models.panel.bootstrap import estimate
from listenpost_models.panel.ratings import VERDICTS
from listenpost_server.agreement.consensus import consensus
from listenpost_server.people import logins
from listenpost_server.results.tables import ClipRow, Group, RecordingRow
from listenpost_server.review.campaigns import create_campaign
from listenpost_server.review.tables import EVERY_TARGET, LabelRow, ReviewedSpanRow, Task


def timed(title, work, repeats=3):
    spent = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        spent.append((time.perf_counter() - wall, time.process_time() - cpu))
    print(
        f"{title:72}{np.median(spent, axis=0)[0]:7.2f} s{np.median(spent, axis=0)[1]:7.2f} s of CPU",
        flush=True,
    )


def time_alpha(units):
    for people, fewest, most in ((3, 3, 3), (500, 1, 20)):
        ratings = simulate(units, people, fewest, most)
        for blocks in (100, 10_000, units):
            title = (
                f"ordinal alpha, {units:,} units, {people} people, {fewest}-{most} a unit, {blocks:,} blocks"
            )
            block = np.arange(units) * blocks // units
            timed(
                title,
                lambda given=ratings, block=block: estimate(alpha(given.on(block >= 0), "ordinal"), block),
            )


def time_files(answers, folder):
    path = write_table(folder / "answers.csv", answers)
    timed(f"agreement, a table of {answers:,} rows", lambda: files.agreement(path), 1)
    for method in ("majority", "dawid-skene"):
        timed(
            f"consensus by {method}",
            lambda method=method: files.consensus(path, folder / "out.csv", method=method),
            1,
        )


def fill(session, way, answers, people):
    """Twenty tasks a recording. Where people draw, each who hears a call draws one box."""
    ratings, jitter = simulate(answers // PANEL, len(people), PANEL, PANEL), np.random.default_rng(1)
    campaign = create_campaign(session, way, ["owl"], way=way, panel_size=PANEL)
    keys = [secrets.token_hex(12) for _ in range(ratings.units // 20 + 1)]
    session.add(Group(id=way, side="train"))
    session.flush()
    audio = {"group_id": way, "duration_s": 600, "sample_rate": 16000, "channels": 1, "marks": []}
    session.execute(insert(RecordingRow), [{"id": key, "name": key, **audio} for key in keys])
    session.execute(
        insert(ClipRow),
        [{"id": x, "recording_id": x, "reason": "best", "start": 0, "end": 600} for x in keys],
    )
    common = {"campaign_id": campaign.id, "channel": 0, "target": "owl"}
    spans = [
        common | {"recording_id": keys[unit // 20], "start": unit % 20 * 30.0, "end": unit % 20 * 30 + 30.0}
        for unit in range(ratings.units)
    ]
    asked = {"is_open": False, "target": EVERY_TARGET if way == "boxes" else "owl"}
    ids = [secrets.token_hex(12) for _ in spans]
    session.execute(
        insert(Task),
        [x | asked | {"id": key, "clip_id": x["recording_id"]} for x, key in zip(spans, ids, strict=True)],
    )
    reviewed, labels = [], []
    for unit, who, value in zip(
        *(x.tolist() for x in (ratings.unit, ratings.annotator, ratings.value)), strict=True
    ):
        reviewed.append(spans[unit] | {"task_id": ids[unit], "author_id": people[who], "origin": "simulated"})
        label = reviewed[-1] | {"verdict": VERDICTS[value]}
        start = label["start"] + 10 + jitter.random() / 4
        box = {"start": start, "end": start + 1, "low_hz": 500, "high_hz": 900}
        labels += [label | box] * bool(value) if way == "boxes" else [label]
    session.connection().execute(insert(ReviewedSpanRow), reviewed)
    session.connection().execute(insert(LabelRow), labels)
    return campaign.id


def fill_campaigns(study, answers):
    """The id of one for each way of asking."""
    with study.write() as session:
        people = [
            logins.add_person(session, f"Annotator {n}", "annotator", simulated=True).id for n in range(50)
        ]
        return {way: fill(session, way, answers, people) for way in ("clip", "boxes")}


def time_server(answers, folder):
    with hosted(folder) as (study, client):
        for way, key in fill_campaigns(study, answers).items():
            for page in ("agreement", "disputes"):
                path = f"/campaigns/{key}/{page}"
                timed(
                    f"{page} page, {answers:,} answers ({way})",
                    lambda path=path: client.get(path).raise_for_status(),
                )
            with study.read() as session:
                timed(
                    f"consensus of that campaign ({way})",
                    lambda key=key: consensus(session, campaign_id=key),
                    1,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="units for alpha, and answers for the rest")
    parser.add_argument("--only", choices=["alpha", "files", "server"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "alpha"):
            time_alpha(options.size)
        for name, part in (("files", time_files), ("server", time_server)):
            if options.only in (None, name):
                part(options.size, Path(folder))


if __name__ == "__main__":
    main()
