import numpy as np
import pytest

import listenpost as api
from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.scorer import score_blocks
from tests.support import beeps, listenpost, write_audio

HEADER = "file,start,end,low_hz,high_hz,label\n"


def rows(name, label, at, hz):
    return "".join(f"{name},{start},{start + 0.3},{0.8 * hz},{1.2 * hz},{label}\n" for start in at)


def test_the_command_trains_on_a_mixed_card_and_names_what_it_left_out(tmp_path):
    audio, low, high = tmp_path / "audio", (1, 7, 13), (4, 10, 16)
    labels = {"low": HEADER, "high": HEADER}
    for seed, (name, rate) in enumerate({"a.wav": 16000, "b.flac": 44100, "slow.wav": 4000}.items()):
        samples = beeps(18, low, rate, 1500, seed=seed) + beeps(18, high, rate, 3000, seed=seed + 5)
        write_audio(audio / name, np.stack([samples, 0 * samples], axis=1) if seed == 1 else samples, rate)
        labels["low"] += rows(name, "low", low, 1500)
        labels["high"] += rows(name, "high", high, 3000)
    write_audio(audio / "unlabelled.wav", beeps(5, seed=9))
    (audio / "broken.wav").write_text("not audio")
    (audio / "empty.wav").touch()
    for name, text in labels.items():
        (tmp_path / f"{name}.csv").write_text(text)

    model = tmp_path / "new" / "model.onnx"
    result = listenpost(
        *("train", "--audio", audio, "-o", model, "--unlabelled", audio, "--recipe", "quick", "--steps", 150),
        *("--labels", tmp_path / "low.csv", "--labels", tmp_path / "high.csv"),
    )
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    for text in (
        "broken.wav: ",
        "slow.wav: its sample rate of 4000 Hz",
        "Frames of 0.6 s, band 600-4200 Hz",
        "1 recording(s) have no labels",
        "low: 6 call(s); 0.0095 hours taken as negative",
        "low: cannot tell",
    ):
        assert result.stderr.count(text) == 1, result.stderr
    assert "empty.wav" not in result.stderr
    assert sorted(path.name[6:] for path in model.parent.iterdir()) == ["doubts.csv", "onnx", "report.html"]

    detector = Detector.load(model)
    fresh = beeps(6, [1.05], 32000, 1500, seed=20) + beeps(6, [4.05], 32000, 3000, seed=21)
    scores = score_blocks(detector, 32000, [fresh])[0]
    assert detector.card.target_names == ["high", "low"]
    assert (scores[[3, 13]] > 0.5).tolist() == [[False, True], [True, False]]


@pytest.mark.parametrize(("rate", "hz", "band"), [(2000, 200, (40, 450)), (384_000, 110_000, None)])
def test_python_trains_from_hydrophones_to_bat_detectors(tmp_path, rate, hz, band):
    path = write_audio(tmp_path / "a.wav", beeps(12, (1, 5, 9), rate, hz), rate)
    (tmp_path / "a.csv").write_text(
        HEADER + rows("a.wav", "call", (1, 5, 9), hz) + rows("a.wav", "x", [3], hz)
    )
    trained = api.train(
        str(path),
        [tmp_path / "a.csv"],
        str(tmp_path / "m.onnx"),
        targets="call",
        frame=1,
        band=band,
        recipe="quick",
        steps=80,
    )
    assert (trained.card.target_names, trained.unreadable) == (["call"], {})
    scores = score_blocks(Detector.load(trained.path), rate, [beeps(5, [2.1], rate, hz, seed=1)])[0]
    assert np.flatnonzero(scores > 0.5).tolist() == [3, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "slow"}, 'no recipe "slow". The recipes are: best, quick'),
        ({"preset": "wren"}, 'no preset "wren". The presets are: finch'),
        ({"settings": {"epochs": 3}}, 'best has no setting "epochs". It has: steps'),
        ({"recipe": "dubus", "settings": {"batch": 0}}, "setting cannot be used .batch"),
        ({"weights": "absent"}, "Cannot read the weights absent"),
        ({"weights": "a.csv"}, "not a safetensors file. Save https://huggingface.co/timm/resnet18"),
        ({"like": "a.csv"}, "not an ONNX file"),
        ({"recipe": "dubus"}, "needs calls and negatives both to train on and to validate on"),
        ({"targets": "robin"}, '"robin" has no positives'),
        ({"audio": "absent"}, "no file or folder absent"),
        ({"labels": "absent.csv"}, "Cannot read absent.csv"),
        ({"labels": "empty.csv"}, "hold no labels"),
        ({"labels": "other.csv"}, "match no audio"),
        ({"band": (9000, 12000)}, "no labelled audio that can be used"),
        ({"band": (3000, 1000)}, "from a low to a higher frequency"),
        ({"frame": 0}, "frame must be from"),
        ({"output": "."}, "Name a file"),
        ({"output": "a.wav/m.onnx"}, "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_training(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "a.wav", beeps(5, [1]))
    for name, text in {"a": rows("a.wav", "wren", [1], 2000), "other": "b.wav\n", "empty": ""}.items():
        (tmp_path / f"{name}.csv").write_text(HEADER + text)
    (tmp_path / "m.onnx").write_text("the older detector")
    with pytest.raises(api.ListenpostError, match=message):
        api.train(**{"audio": "a.wav", "labels": "a.csv", "output": "m.onnx"} | options, progress=pytest.fail)
    assert (tmp_path / "m.onnx").read_text() == "the older detector"


@pytest.mark.parametrize(("option", "message"), [("--band=2k", "1500-5000"), ("--set=steps", "epochs=10,20")])
def test_misuse_exits_with_2(tmp_path, option, message):
    result = listenpost("train", "--audio", tmp_path, "--labels", tmp_path, "-o", tmp_path / "m.onnx", option)
    assert result.returncode == 2
    assert message in result.stderr
