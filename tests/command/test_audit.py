import json

import pytest

from listenpost_models.audit.files import as_json, as_text, read_sample
from listenpost_proto.errors import ListenpostError
from tests.support import listenpost

HEADER = "stratum,stratum_size,flagged,in_range,label"
ROWS = (
    ["top,100,1,1,1"] * 9 + ["top,100,1,1,0"] + ["High,300,1,1,1"] * 5 + ["High,300,1,1,0"] * 5
    + ["range,2400,0,1,1"] + ["range,2400,0,1,0"] * 19 + ["rest,1000000,0,0,0"] * 10
)  # fmt: skip


@pytest.fixture
def figures(tmp_path):
    def read(lines, wanted=None):
        (tmp_path / "a.csv").write_text("\n".join(lines))
        return as_json(read_sample(tmp_path / "a.csv"), wanted, 0)

    return read


def test_the_command_weighs_the_rows_and_goes_on_past_a_bad_one(tmp_path):
    (tmp_path / "a.csv").write_text("\n".join([HEADER, *ROWS, "top,100,1,1,perhaps", "top,100,1,0,1"]))
    run = listenpost("audit", "estimate", tmp_path / "a.csv", "--json")
    found = json.loads(run.stdout)
    assert (run.returncode, 'line 52: label is "perhaps"' in run.stderr, "line 53" in run.stderr) == (
        1,
        True,
        True,
    )
    names = "precision", "unweighted_precision", "in_range_recall", "calls_in_range"
    assert [found[name] for name in names] == pytest.approx([0.6, 0.7, 2 / 3, 360])
    assert 0.35 < found["precision_low"] < 0.6 < found["precision_high"] < 0.85
    assert "In-range recall is not recall" in found["notes"][0]


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same(figures):
    rows = [row.replace(",", ";").replace("1000000", "1.000.000").replace("2400", "2 400") for row in ROWS]
    rows = [row.upper().replace(";0", ";FALSE") if place % 2 else row for place, row in enumerate(rows)]
    assert figures(
        ["Our audit", "", "Stratum;Stratum size;Flagged;In range;Label", *rows, ";;;;"]
    ) == figures([HEADER, *ROWS])


def test_uncertain_answers_count_both_ways_and_blank_ones_not_at_all(figures, tmp_path):
    found = figures([HEADER, *(f"a,100,1,1,{label}" for label in ("1", "0", "uncertain", "Uncertain", ""))])
    assert (found["precision"], found["uncertain_as_yes"]["precision"], found["labels"]) == (0.25, 0.75, 4)
    assert (found["in_range_recall"], found["in_range_recall_reason"]) == (
        None,
        "the audit range holds only flagged frames",
    )
    assert "with 2 uncertain as yes" in as_text(read_sample(tmp_path / "a.csv"), None, 0)


def test_a_mistyped_stratum_is_pointed_out(figures, tmp_path):
    figures([HEADER, *ROWS, "tpo,100,1,1,1", "Top.,100,1,1,1"])
    assert [doubt[:13] for doubt in read_sample(tmp_path / "a.csv").doubts] == ['Stratum "tpo"']


def test_scores_give_a_threshold(figures):
    rows = [f"{row},{1 - place / 100}" for place, row in enumerate(ROWS)]
    assert figures([f"{HEADER},score", *rows], 0.99)["threshold"]["score"] == pytest.approx(0.92)
    with pytest.raises(ListenpostError, match="needs a column score"):
        figures([HEADER, *ROWS], 0.9)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["stratum,label", "a,1"], "no header line"),
        ([HEADER], "no rows"),
        ([HEADER, "a,10,1,1,1", "a,11,1,1,1"], "line 3: stratum .a. has the size 11 here, and 10 above"),
        ([HEADER, "a,1,1,1,1", "a,1,1,1,0"], "has 2 rows, but a size of 1"),
        ([HEADER, "a,10,1,1,1", "a,10,1,1,3"], "labels 1 to 3"),
        ([HEADER, "a,2.000,1,1,1"], "digits only"),
        ([HEADER, "a,-4,1,1,1"], "not a count"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_its_cause(figures, lines, cause):
    with pytest.raises(ListenpostError, match=cause):
        figures(lines)
