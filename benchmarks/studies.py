"""The studies that train, on real right whale clips with simulated annotators.

python -m benchmarks.studies DATA [--kind panel-size] [--clips 2400] [--people 13] [--pages DIR]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from listenpost_models.documents.pages import study_page
from listenpost_models.studies.plans import Plan
from listenpost_models.studies.results import TITLES, in_words
from listenpost_models.studies.running import run_study
from tests.models.simulated import EXPERT, WHALE_FRONT_END, whale_clips


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds whale-clips")
    parser.add_argument("--kind", choices=TITLES, action="append")
    parser.add_argument("--clips", type=int, default=2400)
    parser.add_argument("--people", type=int, default=13)
    parser.add_argument("--pages", type=Path, help="a folder to write each study's page to")
    options = parser.parse_args()
    pieces = whale_clips(options.data, options.clips, options.people)
    for kind in options.kind or ["panel-size"]:
        plan, began = Plan(kind), time.process_time()
        result, _ = run_study(plan, pieces, "upcall", EXPERT, WHALE_FRONT_END)
        print(
            f"{result.title}: {plan.models(options.people)} models, {time.process_time() - began:.0f} s "
            f"of CPU (users are told {plan.seconds(options.people):.0f} s)\n{result.finding}"
        )
        for row in result.rows:
            score = next(iter(row.scores.values()))
            gap = in_words(score.difference) if score.difference else ""
            print(f"  {row.name:24} {score.mean.value:.3f}, at worst {min(score.each):.3f}  {gap}")
        if options.pages:
            page = study_page(replace(result, is_simulated=True))
            (options.pages / f"{kind}.html").write_text(page, "utf-8")


if __name__ == "__main__":
    main()
