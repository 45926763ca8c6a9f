"""`scan` and `info`."""

import listenpost
from benchmarks.parts.audio import RATE, long_file
from benchmarks.parts.steps import command
from benchmarks.scan_scale import add_small_files


def run(bench):
    long_files(bench)
    short_files(bench)


def long_files(bench):
    def scan(work, audio, minutes, detector="default", *options):
        output = bench.folder / f"results {work}"
        with bench.step(f"Scan: {work}", "command", minutes, "min"):
            command("scan", audio, "--model", bench.options.detector(detector), "-o", output, *options)

    def recording(usual_minutes, rate=RATE, suffix="wav", subtype="PCM_16"):
        minutes = bench.size(usual_minutes)
        return long_file(bench.folder / f"long.{suffix}", 60 * minutes, rate, subtype), minutes

    wav, minutes = recording(10)
    scan("one WAV file, 32 kHz", wav, minutes)
    with bench.step("Scan: one WAV file, 32 kHz", "Python", minutes, "min"):
        assert listenpost.scan(wav, bench.options.detector("default")).detections
    scan("20 targets", wav, minutes, "twenty")
    scores = "--scores", bench.folder / "scores.csv"
    scan("`--scores`", wav, minutes, "default", *scores)
    scan("`--scores`, 20 targets", wav, minutes, "twenty", *scores)
    scan("`--clips --format raven`", wav, minutes, "default", "--clips", "--format", "raven")
    scan("24-bit WAV, 48 kHz", *recording(3, 48000, subtype="PCM_24"))
    scan("FLAC, 44.1 kHz", *recording(3, 44100, "flac"))
    scan("2 kHz, 50-800 Hz, frames of 4 s", *recording(30, 2000), "low")
    fast = recording(1, 384_000)
    scan("384 kHz, 1.5-5 kHz", *fast)
    scan("384 kHz, 20-120 kHz, frames of 0.5 s", *fast, "ultrasonic")


def short_files(bench):
    files, folder = bench.size(200), bench.folder / "short"
    folder.mkdir()
    add_small_files(folder, 0, files)
    arguments = "scan", folder, "--model", bench.options.detector("default"), "--jobs", 1
    for work in ("files of 1.8 s", "those again, to resume"):
        with bench.step(f"Scan: {work}", "command", files, "files"):
            command(*arguments, "-o", bench.folder / "short results")
    with bench.step("`info`", "command", files, "files"):
        assert command("info", folder, "--json").count("\n") == files
