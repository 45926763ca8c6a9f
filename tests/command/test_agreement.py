import csv
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from listenpost.cli import main
from listenpost_models.panel.files import agreement, consensus
from listenpost_proto.errors import ListenpostError

# A row for each annotator and a column for each item; a dot where they did not look.
VOTES = ("ynyyny.n", "ynnyuyyn", "yy.nuyn.")
BOXES = """file,start,end,low_hz,high_hz,label,annotator
a.wav,1,2,100,300,owl,A
a.wav,1.2,2.4,200,500,owl,B
a.wav,7,8,100,300,owl,C
a.wav,20,21,100,300,frog,A
b.wav,3,4,100,300,owl,C
"""


@pytest.fixture
def write(tmp_path):
    def written(text, name="answers.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return written


@pytest.fixture
def run(capsys):
    """In this process, which is quicker. Gives the exit code, the output and the messages."""

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return command


def table(no, uncertain, yes, votes=VOTES):
    words = {"n": no, "u": uncertain, "y": yes}
    rows = [
        f"{item},P{who},{words[x]}" for who, row in enumerate(votes) for item, x in enumerate(row) if x != "."
    ]
    return "\n".join(["item,annotator,label", *sorted(rows)])


def merged_labels(*arguments, **options):
    return [
        (x.file, x.start, x.end, x.target, x.verdict)
        for x in consensus(*arguments, **options).rows
        if x.kind == "label"
    ]


@pytest.mark.parametrize(
    ("words", "level", "merged"),
    [
        (("no", "uncertain", "yes"), "ordinal", "yes no uncertain yes uncertain yes uncertain no"),
        (("1", "2", "3"), "ordinal", "3 1 2 3 2 3 2 1"),
        (("0", "0", "1.0"), "nominal", "1 0 0 1 0 1 0 0"),
        (("FALSE", "NA", "TRUE"), "nominal", "TRUE FALSE FALSE TRUE FALSE TRUE FALSE FALSE"),
        (("Owl", "NA", "Frog"), "nominal", "Frog Owl uncertain Frog NA Frog uncertain Owl"),
    ],
)
def test_any_labels_get_their_level_and_come_back_as_they_were_spelt(write, run, words, level, merged):
    path = write(table(*words))
    code, out, _ = run("agreement", path, "--json")
    report = json.loads(out)
    assert (code, report["level"], report["alpha"]) == (0, level, report[f"alpha_{level}"])
    assert report["alpha_low"] < report["alpha"] < report["alpha_high"]
    assert report["fleiss_kappa"] is None
    assert "same number of answers" in report["undefined"]["fleiss_kappa"]
    rows = list(csv.reader(run("consensus", path, "-o", "-")[1].splitlines()))
    assert rows == [["item", "label"], *([str(item), x] for item, x in enumerate(merged.split()))]


def test_soft_labels_are_shares_with_uncertain_as_a_half(write):
    shares = [x[1] for x in consensus(write(table("no", "?", "yes")), method="soft").rows]
    assert shares == pytest.approx([1, 1 / 3, 1 / 2, 2 / 3, 1 / 3, 1, 1 / 2, 0])
    names = consensus(write(table("owl", "bat", "frog")), method="soft")
    assert (names.columns, names.rows[3:5]) == (
        ("item", "label", "share"),
        [("2", "frog", 0.5), ("2", "owl", 0.5)],
    )


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_figures(write):
    clean = table("no", "uncertain", "yes")
    header, *rows = clean.replace(",", " ; ").replace("3 ; P0 ; yes", "3 ; p0 ; YES.").splitlines()
    messy = "\r\n".join(["\ufeffOwls 2024", header.upper(), ";;", *reversed(rows), "9;P0;"])
    assert agreement(write(messy)) == agreement(write(clean))


def test_bad_rows_and_changed_answers_are_named_and_the_rest_is_done(write, run):
    path = write("item,annotator,label\n=1+1,A,0\n=1+1,A,1\n=1+1,B,1\n2,,1\n3,B,0,0\n")
    code, out, err = run("consensus", path, "-o", "-")
    assert (code, out) == (1, "item,label\n'=1+1,1\n")
    for words in ("first on line 3", "line 5: it names no annotator", "line 6: it has 4 cells"):
        assert words in err


def test_one_slip_does_not_turn_verdicts_into_names(write):
    report = agreement(write(table("no", "uncertain", "yes") + "\n7,P2,yse"))
    assert report["level"] == "ordinal"
    assert report["problems"] == ['answers.csv, line 23: the label "yse" is unlike all others']


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("who,what\n1,2", [], "columns item, annotator, label"),
        ("item,annotator,label\n", [], "There is no answer"),
        ("file,start,end,label\na.wav,1,2,owl", [], "No label names its annotator"),
        (table("a", "b", "c"), ["--level", "ordinal"], "the level must be nominal"),
        (table(0, 0, 1), ["--expert", "Z"], 'No annotator is named "Z". There are: P0, P1, P2'),
        (BOXES, ["--unit", "0"], "longer than 0"),
    ],
)
def test_misuse_names_its_cause(write, run, text, options, cause):
    code, out, err = run("agreement", write(text), *options)
    assert (code, out) == (2, "")
    assert cause in err


def test_the_input_is_never_overwritten(write):
    with pytest.raises(ListenpostError, match="is what is being read"):
        consensus(write(BOXES), write(BOXES))


def test_text_and_plot(write, run, tmp_path):
    code, out, _ = run("agreement", write(table(0, 0, 1)), "--expert", "p1", "--plot", tmp_path / "pairs.svg")
    assert code == 0
    assert "P2 3 0.667 0.500 0.571 conservative" in " ".join(out.split())
    assert "against the expert" in (tmp_path / "pairs.svg").read_text()


def test_someone_who_did_not_look_at_a_recording_has_no_vote_on_it(write):
    both = ("a.wav", 1.1, 2.2, "owl", "yes")
    assert merged_labels(write(BOXES)) == [both, ("b.wav", 3, 4, "owl", "yes")]
    assert merged_labels(write(BOXES), all_reviewed=True) == [both]
    soft = consensus(write(BOXES), method="soft").rows
    assert [(x.verdict, x.share) for x in soft[:2]] == [("yes", 0.666667), ("no", 0.333333)]
    owl = agreement(write(BOXES), unit_s=1)["targets"]["owl"]
    assert (owl["units"], [x["f1"] for x in owl["events"]]) == (21, [1, 0, 0])


def test_each_person_may_bring_a_file_of_their_own(write):
    paths = [write(f"file,start,end,label\na.wav,{start},2,owl", f"{start}.csv") for start in (0, 1)]
    assert merged_labels(paths) == [("a.wav", 0.5, 2, "owl", "yes")]


def test_an_aplose_campaign_gives_the_reference_values(shared_data):
    folder = shared_data / "annotators"
    expected = json.loads((folder / "reference-values.json").read_text())["apocado"]
    report = agreement(folder / "apocado" / "APOCADO_results.csv", target="whistle")
    assert report["alpha"] == pytest.approx(expected["sections"]["Whistle"]["alpha_nominal"], abs=1e-6)
    assert report["events"][0]["tp"] == expected["events"]["Whistle"]["matched"]
    interval = expected["whistle_alpha_interval"]["by_hour"]
    assert [report["alpha_low"], report["alpha_high"]] == pytest.approx(interval, abs=0.01)


CELLS = st.sampled_from(["", "a", "A", "0", "1", "3", "2.5", "yes", "no", "NA", "1e9", '"'])
HEADERS = st.sampled_from(["item,annotator,label,block", "file,annotator,label,start,end,verdict"])


@given(HEADERS, st.lists(st.lists(CELLS, min_size=3, max_size=6), max_size=6))
def test_any_rows_give_a_result_or_a_clear_error(tmp_path_factory, header, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join([header, *map(",".join, rows)]))
    with suppress(ListenpostError):
        assert (agreement(path, seed=0)["alpha"] or 0) <= 1
        for method in ("majority", "soft", "dawid-skene"):
            consensus(path, path.with_name("merged.csv"), method=method)
            assert path.with_name("merged.csv").read_text().startswith(("item,label", "file,start"))


def test_the_expert_decides_their_own_clips_and_not_one_that_lies_across_two_of_them(write):
    answers = [("E", "expert", start, "no") for start in (0, 2)] + [
        ("A", "panel", x, "yes") for x in range(4)
    ]
    rows = "".join(
        f"a.wav,{start},{start + 2},owl,{verdict},{kind},{name},Dawn,{purpose}\n"
        for name, purpose, start, said in answers
        for kind, verdict in (("label", said), ("reviewed", ""))
    )
    path = write(f"file,start,end,label,verdict,row_kind,annotator,campaign,purpose\n{rows}")
    assert [x.verdict for x in consensus(path).rows if x.kind == "label"] == ["no", "yes", "no", "yes"]
