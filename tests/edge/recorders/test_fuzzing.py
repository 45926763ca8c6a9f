"""Seeded damage to headers, names and sidecars, in a process whose memory is capped."""

import io
import random
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from listenpost_edge.recorders.audio import open_audio
from listenpost_edge.recorders.deployments import read_field_notes
from listenpost_edge.recorders.describe import describe
from listenpost_edge.recorders.survey import survey
from listenpost_proto.errors import ListenpostError, UnreadableError
from listenpost_proto.records import Recording
from tests.edge.recorders.files import SERIAL, chunk, comment, guano, info, marker, noise, put, wav

HEADROOM_BYTES = 200 * 2**20
NAMES = [
    f"{SERIAL}_20240903_202615T.WAV",
    "8537_20210622T160000.25-0300_Rec [+44.72053-062.80072].wav",
    "67416073.210610033655.wav",
    "5B07C752.WAV",
    "a_2359-01012015_180801_1630.wav",
]
SIDECARS = {
    "CONFIG.TXT": f"Device ID : {SERIAL}\nDevice time : 2024-09-03 18:00:00 (UTC+1)\nSample rate (Hz) : 8000",
    "logfile.txt": " Serial Number: 00008537\n2021-06-22 09:48:40 clock to local time 09:48:40 (UTC-03:00)\n",
    "Reclog.csv": "22/06/2021 ,16:00:00 ,+10:00,0:/a.flac",
    "GPS_log.csv": "-27.618218,+152.781110,12:41:15,22/06/2021",
    "67416073.210610033655.log.xml": 'SamplingStartTimeUTC="2021-06-10T03:36:54"',
}
TABLE = (
    f"recorder,position,from,to,zone,correction\n{SERIAL},1 2,2024-01-01 10:00+01,31/12/2024,+9.5,-1:00:00"
)


def originals():
    samples = np.concatenate([noise(12), marker(3), noise(700)])
    trailer = guano("Timestamp:2024-09-03T20:26:15+01:00", "TE:1", "Loc Position:1 2", "Temperature Int:9")
    yield wav(samples, before=info(comment(rest="threshold was 4%")), after=trailer)
    yield wav(
        samples[:50], before=chunk(b"wamd", b"\5\0\x13\0\0\0" + b"2019-05-22 04:00:00\6\0\7\0\0\0W,1,N,2")
    )
    for container in ("FLAC", "OGG", "RF64"):
        file = io.BytesIO()
        with soundfile.SoundFile(file, "w", 16000, 1, format=container) as sound:
            sound.comment = comment()
            sound.write(samples)
        yield file.getvalue()


def mutate(chance, data):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        # Mostly near the two ends, where the headers are.
        at = chance.choice([60, 600, -150, len(data)])
        at = chance.randint(0, at) if at >= 0 else max(0, len(data) + chance.randint(at, 0))
        patch = chance.choice(
            [b"\xff" * 4, b"\xff\xff\xff\x7f", bytes(4), b"9999", b"0", chance.randbytes(2)]
        )
        data[at : at + chance.choice([len(patch)] * 6 + [0, 10**6])] = patch
    return bytes(data)


def check_description(path, notes):
    found = describe(path, notes)
    # What is found must fit the record that carries it to the server.
    Recording(id="0" * 24, recorder=found.recorder_id, start=found.start, duration_s=1, sample_rate=1)


def cap_memory():
    # Only Linux enforces a cap; elsewhere the fuzzing still finds crashes.
    if sys.platform == "linux":
        import resource

        import psutil

        limit = psutil.Process().memory_info().vms + HEADROOM_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def fuzz(folder, rounds, seed=0):
    chance, files, statuses = random.Random(seed), list(originals()), Counter()
    notes = read_field_notes("UTC+10", None)
    cap_memory()
    for _ in range(rounds):
        sidecar = chance.choice(list(SIDECARS))
        put(folder / sidecar, mutate(chance, SIDECARS[sidecar].encode()))
        with suppress(ListenpostError):
            notes = read_field_notes("UTC+10", put(folder / "table.csv", mutate(chance, TABLE.encode())))
        path = put(folder / chance.choice(NAMES), mutate(chance, chance.choice(files)))
        statuses[survey(path, notes)["status"]] += 1
        check_description(path, notes)
        with suppress(UnreadableError), open_audio(path) as audio:
            assert np.isfinite(next(audio.blocks())).all()
        for name in NAMES:
            check_description(folder / mutate(chance, name.encode()).decode(errors="surrogateescape"), notes)
    assert min(statuses[status] for status in ("ok", "recovered", "unreadable")) > rounds / 50, statuses


def test_parsers_survive_damaged_input(tmp_path):
    code = f"from tests.edge.recorders.test_fuzzing import *; fuzz(Path({str(tmp_path)!r}), 1500)"
    root = Path(__file__).parents[3]
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=root, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr[-3000:]
