"""Importing and exporting labels on the server, on SQLite: python -m benchmarks.label_exchange [--rows N]

The recordings have no audio, so the time of cutting clips is left out.
"""

import argparse
import tempfile
import time
import tracemalloc
from pathlib import Path

from benchmarks.label_files import write
from listenpost_proto.base import derive_id
from listenpost_proto.records import Recording
from listenpost_server.exchange.exporting import export_labels
from listenpost_server.exchange.importing import import_labels
from listenpost_server.exchange.preview import make_preview
from listenpost_server.exchange.tables import Import
from listenpost_server.exchange.understanding import label_folder
from listenpost_server.jobs.queue import Work, enqueue
from listenpost_server.people.logins import add_person
from listenpost_server.results.recordings import store_recording
from listenpost_server.settings import Settings
from listenpost_server.study import Study


def measure(study, rows):
    label_folder(study, "key").mkdir(parents=True)
    write(label_folder(study, "key") / "labels.txt", "raven", rows)
    with study.write() as session:
        person = add_person(session, "Lead", "lead")
        session.add(Import(id="key", name="labels.txt", person_id=person.id))
        work = Work(study, enqueue(session, "import", person))
        for n in range(rows // 100):
            store_recording(
                session, Recording(id=derive_id(n), name=f"{n:06}.wav", duration_s=600, sample_rate=48000)
            )
    choices = {"targets": {f"species {n}": f"species {n}" for n in range(20)}, "is_reviewed": True}

    def export():
        return sum(chunk.count(b"\n") for chunk in export_labels(study, "csv", "", False).content)

    steps = {
        "preview": lambda: make_preview(study, "key"),
        "import": lambda: import_labels(work, "key", choices),
        "export": export,
    }
    for name, step in steps.items():
        began = time.process_time()
        result = step()
        print(f"{rows} labels, {name}: {time.process_time() - began:.1f} CPU s. {result or ''}", flush=True)
    tracemalloc.start()
    export()
    print(f"{rows} labels, export: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at most")
    tracemalloc.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    most = parser.parse_args().rows
    for rows in (most // 10, most):
        with tempfile.TemporaryDirectory() as folder:
            study = Study.prepared(Settings(data=Path(folder)))
            measure(study, rows)
            study.engine.dispose()


if __name__ == "__main__":
    main()
