"""`scan --verify`. Apart from `scan`, as a verifier stays loaded and would count in other steps."""

from benchmarks.parts.audio import long_file
from benchmarks.parts.steps import command


def run(bench):
    """The detector is all but untrained, so it doubts every frame: the worst case."""
    seconds, model = bench.size(40), bench.options.detector("verified")
    audio = long_file(bench.folder / "long.wav", seconds)
    with bench.step("Scan: `--verify`, of every frame", "command", seconds, "s"):
        command("scan", audio, "--model", model, "-o", bench.folder / "results", "--verify")
