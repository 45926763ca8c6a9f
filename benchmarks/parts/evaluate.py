"""A detector's report, on audio that three simulated people labelled."""

import listenpost
from benchmarks.parts.audio import card, write_labels
from benchmarks.parts.steps import command


def run(bench):
    files, audio, model = bench.size(15), bench.folder / "audio", bench.options.detector("default")
    labels = write_labels(bench.folder / "labels.csv", card(audio, files), people=3)
    with bench.step("Evaluate: the report's page", "command", files, "min"):
        command(
            "evaluate", "--audio", audio, "--labels", labels, "--model", model, "-o", bench.folder / "it.html"
        )
    with bench.step("Evaluate: its figures", "Python", files, "min"):
        assert listenpost.evaluate(audio, labels, model, warn=lambda text: None).report.targets
