import base64
import json
import re
import shutil

import pytest

import listenpost
from listenpost.cli import main
from listenpost_edge.recorders.identify import identify
from listenpost_proto.errors import ListenpostError
from tests.support import FRONT_END, beeps, tone_detector, write_audio

STARTS = (2.1, 6.1, 10.1, 14.1)
NAMES = [f"secret-ridge-{number:02}.wav" for number in range(11)]


def table(path, rows, header="file,start,end,label"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def calls(names=NAMES, starts=STARTS):
    return [(name, start, start + 0.3, "beep") for name in names for start in starts]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The good detector trained on the first recording."""
    folder = tmp_path_factory.mktemp("evaluate")
    for seed, name in enumerate(NAMES):
        write_audio(folder / "audio" / name, beeps(18, STARTS, 8000, seed=seed), 8000)
    first, second = (identify(folder / "audio" / name).id for name in NAMES[:2])
    longer = FRONT_END.model_copy(update={"frame_s": 2.0})
    (folder / "good.onnx").write_bytes(tone_detector(recordings=[first]))
    (folder / "deaf.onnx").write_bytes(tone_detector({"beep": 3300}, longer))
    (folder / "cheat.onnx").write_bytes(tone_detector(recordings=[second]))
    table(folder / "Hidden One.csv", calls())
    table(folder / "Hidden Two.csv", calls()[:-2])
    return folder


def evaluate(folder, labels=None, model="good.onnx", **options):
    return listenpost.evaluate(folder / "audio", labels, folder / model, **options).report


def test_the_report_is_one_file_that_names_nothing_and_ends_in_its_answer(folder, tmp_path, capsys):
    shutil.copytree(folder / "audio", tmp_path / "audio")
    (tmp_path / "audio" / "broken.wav").write_bytes(b"RIFF junk" * 99)
    groups = [(name, "<i>Wet" if place % 2 else "dry") for place, name in enumerate(NAMES)]
    arguments = [
        *("evaluate", "--audio", tmp_path / "audio", "--model", folder / "good.onnx", "--all-reviewed"),
        *("--annotator", folder / "Hidden One.csv", "--annotator", folder / "Hidden Two.csv"),
        *("--earlier", folder / "deaf.onnx", "--earlier", folder / "cheat.onnx"),
        *("--expert", "hidden one", "--trainer", "Hidden One", "--json", "-o", tmp_path / "report.html"),
        *("--subgroups", table(tmp_path / "groups.csv", groups, "file,subgroup")),
    ]
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    printed = capsys.readouterr()
    assert (ended.value.code, "broken.wav" in printed.err) == (1, True)
    assert "Annotator 2 is Hidden Two" in printed.err
    report = json.loads(printed.out)
    [found] = report["targets"]
    assert (found["sample"]["recordings"], found["sample"]["calls"]) == (10, 40)
    assert [one["name"] for one in found["rounds"]] == ["Round 1", "Round 3"]
    assert found["rounds"][1]["change"]["high"] < -0.5
    assert found["accuracy"]["calls_found"]["value"] == 1
    assert [(one["name"], one["calls"]) for one in found["subgroups"]] == [("<i>Wet", 20), ("dry", 20)]
    assert found["answer"]["verdict"] == "yes"

    page = (tmp_path / "report.html").read_text("utf-8")
    pictures = [base64.b64decode(one).decode() for one in re.findall(r'base64,([^"]+)', page)]
    assert len(pictures) == 4
    for secret in ("secret", "Hidden", "good.onnx", tmp_path.name, "<i>Wet", "<script"):
        assert secret not in "".join([page, *pictures, printed.out.replace("<i>", "")])
    assert {one[:5] for one in re.findall(r'(?:src|href)="([^"]+)', page)} == {"data:", "#answ"}
    assert found["sample"]["sha256"] in page
    assert "beep: yes." in page.rpartition("Is it as good as our people?")[2]


def test_the_figures_and_the_hash_follow_the_content_and_not_the_names(folder, tmp_path):
    for name in NAMES:
        shutil.copy(
            folder / "audio" / name, write_audio(tmp_path / "audio" / name[::-1][4:] / "x.wav", [0.0])
        )
    moved = table(
        tmp_path / "moved.csv", [(f"{name[::-1][4:]}/x.wav", *rest) for name, *rest in calls()[::-1]]
    )
    [first], [changed] = (evaluate(folder, folder / f"Hidden {x}.csv").targets for x in ("One", "Two"))
    assert listenpost.evaluate(tmp_path / "audio", moved, folder / "good.onnx").report.targets == [first]
    assert changed.sample.sha256 != first.sample.sha256
    assert changed.accuracy.false_alarms_per_hour.value == pytest.approx(2 / (10 * 18 / 3600))


def test_labels_that_name_nobody_are_the_reference_unless_they_lie_among_those_that_do(folder, tmp_path):
    two = folder / "Hidden Two.csv"
    assert evaluate(folder, two, annotators=folder / "Hidden One.csv").targets[0].sample.calls == 38
    rows = [*((*row, "Annotator 1") for row in calls()), (NAMES[1], 16, 16.3, "beep", "")]
    mixed = table(tmp_path / "mixed.csv", rows, "file,start,end,label,annotator")
    assert evaluate(folder, mixed).targets[0].sample.calls == 41


def test_single_frames_count_only_with_the_weights_of_a_random_draw(folder, tmp_path):
    # The frame at 4 s is said to hold a call that the detector cannot hear, and stands for nine.
    frames = [(2, "yes", 1), (4, "yes", 9), (7.5, "no", 25), (8, "no", 25)]
    rows = [
        (name, at, at + 1, "beep", said, "audit", weight) for name in NAMES for at, said, weight in frames
    ]
    header = "file,start,end,label,verdict,campaign,"
    [found] = evaluate(folder, table(tmp_path / "drawn.csv", rows, header + "Weight")).targets
    assert (found.sample.frames, found.accuracy.recall.value) == (40, pytest.approx(0.1))
    assert "cannot bound recall" in " ".join(found.caveats)
    negatives = [row for row in rows if row[4] == "no"]
    with pytest.raises(ListenpostError, match="a detector may have chosen them"):
        evaluate(folder, table(tmp_path / "picked.csv", negatives, header + "note"))
    for weight, cause in [("", "each frame needs one weight"), ('"1,250"', "read in two ways")]:
        with pytest.raises(ListenpostError, match=cause):
            evaluate(
                folder, table(tmp_path / "bad.csv", [*rows[1:], (*rows[0][:-1], weight)], header + "weight")
            )


def test_audio_without_calls_gives_false_alarms_and_no_other_figure(folder, tmp_path):
    report = evaluate(folder, all_reviewed=True, output=tmp_path / "report.html")
    accuracy = report.targets[0].accuracy
    assert accuracy.false_alarms_per_hour.value == pytest.approx(4 / 18 * 3600)
    assert (accuracy.average_precision.value, report.targets[0].answer.verdict) == (None, "cannot tell")


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (calls(NAMES[:1]), {}, "1 recording left out: it trained on"),
        ([(NAMES[1], 2, 3, "bleep")], {}, "none of the detector's targets"),
        (calls(), {"targets": "bleep"}, 'No target is named "bleep"'),
        (calls(), {"expert": "Nobody"}, 'No annotator is named "Nobody"'),
        (calls(), {"output": "labels.csv"}, "such as report.html"),
    ],
)
def test_what_cannot_be_tested_says_why(folder, tmp_path, rows, options, cause):
    with pytest.raises(ListenpostError, match=cause):
        evaluate(folder, table(tmp_path / "labels.csv", rows), **options)
