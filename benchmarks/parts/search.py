"""`search`. Clustering is in the part `archive`."""

import listenpost
from benchmarks.parts.audio import card, long_file
from benchmarks.parts.steps import command
from benchmarks.scan_speed import CALL_S


def run(bench):
    minutes, audio = bench.size(10), bench.folder / "audio"
    name, start = card(audio, minutes)[0]
    like, at = audio / name, (start, start + CALL_S)
    with bench.step("Search: files of a minute", "command", minutes, "min"):
        command(
            "search",
            audio,
            "--like",
            like,
            "--at",
            "{}-{}".format(*at),
            "-o",
            bench.folder / "found.csv",
            "--jobs",
            1,
        )
    long = long_file(bench.folder / "long.wav", 60 * minutes, 12000)
    with bench.step("Search: one long file", "Python", minutes, "min"):
        assert listenpost.search(long, like, at=at, jobs=1).matches
