"""`labels convert`."""

from datetime import UTC, datetime, timedelta

from benchmarks.parts.steps import command
from listenpost_proto.label_files import FORMATS, Entry, Facts, Layout

DAWN = datetime(2024, 5, 1, tzinfo=UTC)
A_RECORDING, TARGETS = 100, 20


def write(path, form, count):
    """In recordings of ten minutes."""
    recordings = {f"{n:06}.wav": Facts(None, 600, 48000) for n in range(count // A_RECORDING + 1)}
    entries = (
        Entry(
            *(f"{file:06}.wav", place * 5.125, place * 5.125 + 1.5, 2000.0 + n % 7, 8000.0),
            f"species {n % TARGETS}",
            start_time=DAWN + timedelta(seconds=6 * n),
            end_time=DAWN + timedelta(seconds=6 * n + 1.5),
        )
        for n in range(count)
        for file, place in [divmod(n, A_RECORDING)]
    )
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(FORMATS[form].write(entries, Layout(["low_hz"], recordings=recordings)))
    return path


def run(bench):
    count, output = bench.size(2000), bench.folder / "converted.csv"
    for form in FORMATS:
        source = write(bench.folder / f"{form}.txt", form, count)
        with bench.step(f"Convert labels: {form} to csv", "command", count, "rows"):
            command("labels", "convert", source, "-o", output)
            assert output.read_bytes().count(b"\n") == count + 1
    with bench.step("Convert labels: csv to raven", "command", count, "rows"):
        command("labels", "convert", bench.folder / "csv.txt", "-o", bench.folder / "raven", "--to", "raven")
