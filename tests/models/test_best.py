"""The default recipe, its verifier, and the files that it leaves."""

import csv
import shutil

import numpy as np
import onnx
import pytest

import listenpost as api
from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.verification import second_opinions
from listenpost_models import pretrained
from tests.support import beeps, listenpost, tone_detector, write_audio

CALLS = np.arange(1.1, 40, 5)
STEPS = 60


def read(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One call has no label, and one label has no call."""
    folder = tmp_path_factory.mktemp("best")
    rows = ["file,start,end,label"]
    for seed in range(3):
        write_audio(folder / "audio" / f"={seed}&b.wav", beeps(42, CALLS, seed=seed))
        rows += [f"={seed}&b.wav,{start},{start + 0.3},beep" for start in CALLS]
    rows[1] = "=0&b.wav,3.6,3.9,beep"
    (folder / "labels.csv").write_text("\n".join(rows))
    write_audio(folder / "more" / "a.wav", beeps(20, [5.1], seed=9))
    options = {"frame": 1, "band": (1000, 3500), "unlabelled": folder / "more", "steps": STEPS, "seed": 3}
    return folder, api.train(folder / "audio", folder / "labels.csv", folder / "m.onnx", **options)


def test_it_writes_a_small_detector_that_names_its_verifier(study):
    folder, trained = study
    verifier = Detector.load(folder / "m.verifier.onnx")
    assert (trained.card.verifier, verifier.card.is_verifier) == (verifier.id, True)
    assert trained.path.stat().st_size < 10**6
    names = "timm/resnet18.a1_in1k", "timm/convnext_atto.d2_in1k"
    assert trained.card.training.weights == pretrained.joint_hash(
        pretrained.find_pretrained(x, None) for x in names
    )
    # Gates must know that the unlabelled recording was trained on.
    assert len(trained.card.training.recordings) == 4


def test_the_wrong_labels_come_first_in_the_list_and_the_report(study):
    folder, trained = study
    missed, mistaken = read(folder / "m.doubts.csv")[:2]
    assert (missed["labelled"], mistaken["labelled"], mistaken["start"]) == ("no", "yes", "3.6")
    assert float(missed["start"]) <= 1.1 < float(missed["end"])
    assert missed["file"].endswith("=0&b.wav")
    assert "=0&amp;b.wav, 3.6" in trained.report.read_text("utf-8")


def test_verifying_scores_only_the_highest_frames_again(study, tmp_path):
    _, trained = study
    audio = write_audio(tmp_path / "a.wav", beeps(30, [10.1], seed=20))
    scores = {}
    for name, model, verify in (
        ("own", trained.path, False),
        ("its", trained.verifier, False),
        ("both", trained.path, True),
    ):
        found = api.scan(audio, model, tmp_path / "out", scores=tmp_path / "s.csv", verify=verify).detections
        scores[name] = np.array([float(row["score"]) for row in read(tmp_path / "s.csv")])
        assert [(x.start, x.end) for x in found] == [(9.5, 11)]
    is_high = scores["own"] >= trained.card.targets[0].no_below / 4
    assert not np.allclose(scores["own"], scores["its"], atol=1e-5)
    expected = second_opinions(
        np.where(is_high, scores["its"], scores["own"]), Detector.load(trained.verifier)
    )
    np.testing.assert_allclose(scores["both"], expected, atol=1e-6)


def test_a_missing_or_foreign_verifier_is_refused(study, tmp_path):
    folder, trained = study
    shutil.copy(trained.path, tmp_path)
    (tmp_path / "tone.onnx").write_bytes(tone_detector())
    for name, message in (("tone", "has no verifier"), ("m", "keep them together")):
        with pytest.raises(api.ListenpostError, match=message):
            api.scan(folder / "more", tmp_path / f"{name}.onnx", verify=True)
    (tmp_path / "m.verifier.onnx").write_bytes(tone_detector())
    result = listenpost("scan", folder / "more", "--model", tmp_path / "m.onnx", "--verify", "-o", "-")
    assert (result.returncode, "was not trained with" in result.stderr) == (2, True)


@pytest.mark.thorough
def test_a_card_is_enough_to_train_the_same_weights_again(study, tmp_path):
    folder, trained = study
    warnings = []
    again = api.train(
        *(folder / "audio", folder / "labels.csv", tmp_path / "again.onnx"),
        like=trained.path,
        unlabelled=folder / "more",
        warn=warnings.append,
    )
    assert warnings == []
    for first, second in ((trained.path, again.path), (trained.verifier, again.verifier)):
        assert onnx.load(first).graph.initializer == onnx.load(second).graph.initializer


def test_weights_come_from_a_folder_and_no_link_gives_advice(tmp_path, monkeypatch):
    name = "timm/resnet18.a1_in1k"
    (tmp_path / "resnet18.a1_in1k").mkdir()
    shutil.copy(pretrained._download(name), tmp_path / "resnet18.a1_in1k" / "model.safetensors")
    assert (
        pretrained.find_pretrained(name, str(tmp_path)).sha256
        == pretrained.find_pretrained(name, None).sha256
    )
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(api.ListenpostError, match=r"Cannot download the pretrained weights.*--weights"):
        pretrained.find_pretrained(name, None)
