"""The figures of a campaign that simulated annotators answered."""

from benchmarks.agreement import fill_campaigns
from benchmarks.parts.hosting import hosted


def run(bench):
    answers = bench.size(2000)
    with hosted(bench.folder) as (study, client):
        for way, campaign in fill_campaigns(study, answers).items():
            for page in ("agreement", "disputes"):
                with bench.step(f"A campaign's {page}: {way}", "pages", answers, "answers"):
                    client.get(f"/campaigns/{campaign}/{page}")
            with bench.step(f"Export a campaign's consensus: {way}", "HTTP", answers, "answers"):
                client.get("/labels/export", params={"campaign": campaign, "labels": "consensus"})
