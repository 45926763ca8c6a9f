"""`scan` beside other detectors: one core each, the start of the same recording, and start-up left out.

BirdNET needs what `benchmarks.scan_speed` names. OpenSoundscape needs torchvision and so a torch of its own:

    python -m venv DIR && DIR/bin/pip install opensoundscape
    python -m benchmarks peers --opensoundscape DIR/bin/python
"""

import json
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from benchmarks.parts.costs import measured

FRAME_S, BAND = 1.8, (1500, 5000)
_WARM_UP_S = 3


def run(options):
    from benchmarks.parts.audio import long_file
    from benchmarks.parts.steps import row

    has_birdnet = find_spec("birdnetlib") and find_spec("ai_edge_litert")
    other = options.opensoundscape
    # The slower, the less audio, so that each takes a few seconds.
    peers = {
        "Listenpost, the default network": (sys.executable, 120, "ours", options.detector("default")),
        "BirdNET 2.4 in LiteRT, 3 s frames, no overlap": (has_birdnet and sys.executable, 4, "birdnet", ""),
        "OpenSoundscape, ResNet-18, its default picture": (other, 1, "opensoundscape", ""),
        "OpenSoundscape, ResNet-18, band-passed": (other, 2, "opensoundscape", "band"),
        "Van Osta's ResNet-34, the preset `finch`, in `scan`": (
            sys.executable,
            1,
            "ours",
            options.detector("van-osta"),
        ),
    }
    print("\n| Detector | Minutes of 32 kHz WAV | Times real time | The first row is faster by | Peak, MB |")
    print("|---|--:|--:|--:|--:|", flush=True)
    brief, ours, has_failed = long_file(options.shared / "brief.wav", _WARM_UP_S), float("nan"), False
    for place, (title, (python, minutes, peer, choice)) in enumerate(peers.items()):
        if not python:
            row(title, "", "not run: not installed", "", "")
            continue
        audio = long_file(options.shared / "peers.wav", 60 * minutes)
        try:
            command = [python, "-m", __name__, peer, str(choice), brief, audio]
            done = subprocess.run(
                command, capture_output=True, text=True, check=True, cwd=Path(__file__).parents[2]
            )
        except (OSError, subprocess.CalledProcessError) as error:
            print(getattr(error, "stderr", error), file=sys.stderr)
            row(title, "", "**failed**", "", "")
            has_failed = True
            continue
        speed, peak_mb = json.loads(done.stdout.splitlines()[-1])
        ours = ours if place else speed
        row(title, minutes, f"{speed:,.0f}", f"{ours / speed:,.1f}", f"{peak_mb:,.0f}")
    return has_failed


def ours(model):
    from benchmarks.parts.steps import command

    def score(path, seconds):
        with tempfile.TemporaryDirectory() as output:
            command("scan", path, "--model", model, "-o", output)

    return score


def birdnet(_):
    from benchmarks.scan_speed import birdnet_speed

    return birdnet_speed


def opensoundscape(band):
    import torch
    from opensoundscape import CNN

    torch.set_num_threads(1)
    model = CNN(
        "resnet18",
        ["whistle"],
        FRAME_S,
        32000,
        arch_weights=None,
        device="cpu",
        bandpass_range=BAND if band else None,
    )

    def score(path, seconds):
        scores = model.predict([path], overlap_fraction=0.5, batch_size=16, num_workers=0, progress_bar=False)
        assert len(scores) >= seconds / FRAME_S * 2 - 2
        assert scores.notna().all(axis=None)

    return score


def time_peer(peer, choice, brief, audio):
    """A brief file's time is taken off, as it is nearly all the loading of the network."""
    import soundfile

    score = {"ours": ours, "birdnet": birdnet, "opensoundscape": opensoundscape}[peer](choice)
    seconds = round(soundfile.info(audio).duration)
    score(brief, _WARM_UP_S)
    with measured() as fixed:
        score(brief, _WARM_UP_S)
    with measured() as whole:
        score(audio, seconds)
    return (seconds - _WARM_UP_S) / (whole.seconds - fixed.seconds), whole.peak_mb


if __name__ == "__main__":
    print(json.dumps(time_peer(*sys.argv[1:])))
