"""The README's and the tutorial's blocks of code, run as they stand on the practice cards."""

import csv
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from listenpost import cli
from listenpost_server.archives.tables import Archive
from tests.manual.pages import DOCS, ROOT, blocks, shell_lines, table
from tests.stack import Server
from tests.support import tone_detector

# The only change to any command. What a whole training achieves is for other tests to show.
BRIEFLY = ["--steps", "8"]


def read(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def overlap(row, call):
    starts, ends = ([float(one[edge]) for one in (row, call)] for edge in ("start", "end"))
    return Path(row["file"]).match(call["file"]) and max(starts) < min(ends)


class Terminal(ExitStack):
    """Runs commands in this process, so that torch is imported once; but the server in its own."""

    def __init__(self):
        super().__init__()
        self.done = []

    def follow(self, page):
        for language, text in blocks(page):
            if language == "python":
                exec(text, {})
            elif language == "sh" and "pip install" not in text:
                for words in shell_lines(text):
                    # The README repeats some of the tutorial's lines, word for word.
                    if words not in self.done:
                        self.run(words)
                        self.done.append(words)

    def run(self, words):
        match words:
            case ["cd", folder]:
                os.chdir(folder)
            case ["listenpost", "serve"]:
                self.serve()
            case ["listenpost", *arguments]:
                with pytest.raises(SystemExit) as end:
                    cli.main(arguments + BRIEFLY * (arguments[0] == "train"))
                assert not end.value.code, words
            case _:
                # Tests cannot run themselves.
                assert words == ["make", "test"]

    def serve(self):
        """Then does by HTTP what the reader does on the pages, with a detector that needs no training."""
        here = Path.cwd()
        server = self.enter_context(Server(here, data=here / "listenpost-data")).log_in()
        detector = server.release(tone_detector({"whistler": 2800}), withhold_speech=False).detector_id
        form = {"folder": str(here / "cards"), "detector": detector}
        sites = {"table": ("deployments.csv", Path("deployments.csv").read_bytes())}
        server.admin.post("/archives", data=form, files=sites).raise_for_status()
        assert server.finished_job(server.rows(Archive)[0].job_id).state == "done"


def test_the_tutorial_and_then_the_readme(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with Terminal() as terminal:
        terminal.follow(DOCS / "tutorial.md")
        assert Path("whistler.report.html").exists()
        assert {row["site"] for row in read("results/effort.csv")} == {"Creek", "Marsh", "Paddock", "Ridge"}
        terminal.follow(ROOT / "README.md")
    assert f"\n{len(read('results/detections.csv'))} detections\n" in capsys.readouterr().out

    calls = read("truth.csv")
    assert sum(any(overlap(match, call) for call in calls) for match in read("like.csv")[:10]) >= 5

    # Nobody has confirmed anything here: test_in_browser.py goes on to the table's ones and zeros.
    rows = read("occupancy.csv")
    days = [name.removeprefix("y.") for name in rows[0] if name.startswith("y.")]
    shown = table(DOCS / "tutorial.md", "site", *[f"y.{day}" for day in days])
    unheard = [[row["site"], *[float(row[f"hours.{day}"]) == 0 for day in days]] for row in rows]
    assert unheard == [[site, *[cell == "NA" for cell in cells]] for site, *cells in shown]
