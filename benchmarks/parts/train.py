"""Training for very few steps, so that what is left is the work that grows with audio and labels."""

import listenpost
from benchmarks.parts.audio import card, write_labels
from benchmarks.parts.detectors import USUAL
from benchmarks.parts.steps import command

WARM_UP = 0.2


def run(bench):
    files, audio, model = bench.size(10), bench.folder / "audio", bench.folder / "it.onnx"
    calls = card(audio, files)
    labels = write_labels(bench.folder / "labels.csv", calls)
    with bench.step("Train: `quick`, 2 steps, 3 labels a minute", "Python", files, "min"):
        listenpost.train(audio, labels, model, warn=lambda text: None, **USUAL)
    if bench.is_warming_up:
        return
    # The first half alone is labelled, and the frame and band are left for it to choose.
    write_labels(labels, calls[: len(calls) // 2])
    with bench.step("Train: `best`, 2 steps, half of it unlabelled", "command", files, "min"):
        command("train", "--audio", audio, "--labels", labels, "-o", model, "--steps", 2, "--weights", "none")
