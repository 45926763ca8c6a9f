import pytest

from listenpost_proto.errors import ListenpostError
from listenpost_proto.tables import as_text, read_table

COLUMNS = {"site": ("place",), "height_m": ()}
PLAIN = "site,height_m\nMühlbach,1.5\nNA,1200\n"


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "sites.csv"
    path.write_bytes(text.encode(encoding))
    return [(row.text("site"), row.number("height_m")) for row in read_table(path, COLUMNS, list(COLUMNS))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", "\t").replace("\n", "\t\n"),
        "sep=;\nSite;Height (m)\nMühlbach;1,5\n;\nNA;1200\n",
        'Survey of 2024\n\nnote,HEIGHT M, Place\n"a, b","1,5", Mühlbach \n\n,1.2e3,NA',
        "site,height_m,note\nMühlbach,1.5\nsite,height_m,note\nNA,1200,,\n",
    ],
)
def test_tables_read_alike_however_they_were_saved(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == [("Mühlbach", 1.5), ("NA", 1200)]


@pytest.mark.parametrize("cell", ["", "nan", "inf", "#DIV/0!", "1.234,5", "3 m"])
def test_a_bad_number_is_named_with_its_line(tmp_path, cell):
    with pytest.raises(ListenpostError, match=f'sites.csv, line 3: height_m is "{cell}", which is not'):
        read(tmp_path, f"site;height_m\na;1\nb;{cell}\n")


@pytest.mark.parametrize("rows", ["a;2.5\nb;1,200\n", "a;2,5\nb;1.200\n"])
def test_a_thousands_separator_is_not_taken_for_a_decimal_mark(tmp_path, rows):
    with pytest.raises(ListenpostError, match=r"line 3: .* no thousands separator"):
        read(tmp_path, f"site;height_m\n{rows}")


def test_three_decimals_after_a_comma_are_decimals_where_nothing_says_otherwise(tmp_path):
    assert read(tmp_path, "site;height_m\na;1,200\n") == [("a", 1.2)]


def test_text_is_read_as_it_looks(tmp_path):
    assert read(tmp_path, "site,height_m\nMu\u0308hl\u00a0 bach,1\n") == [("Mühl bach", 1)]


@pytest.mark.parametrize("name", ["=1+1", "-north", "@home", "'s Gravenhage", "plain"])
def test_a_cell_is_written_as_no_formula_and_read_back_unchanged(tmp_path, name):
    assert as_text(name)[0] not in "=+-@"
    assert read(tmp_path, f"site,height_m\n{as_text(name)},1\n") == [(name, 1)]


def test_files_that_are_no_such_table_say_why(tmp_path):
    with pytest.raises(ListenpostError, match="no header line with the columns site, height_m"):
        read(tmp_path, "site,depth\na,1\n")
    with pytest.raises(ListenpostError, match="Cannot read"):
        read_table(tmp_path / "absent.csv", COLUMNS, ["site"])
    (tmp_path / "book.xlsx").write_bytes(bytes(range(256)) * 9 + b"\x81")
    with pytest.raises(ListenpostError, match="Save it as CSV"):
        read_table(tmp_path / "book.xlsx", COLUMNS, ["site"])


def test_short_utf8_text_is_not_taken_for_another_encoding(tmp_path):
    (tmp_path / "sites.csv").write_text("site,lat\n\u00c9tang,\u221227.5\n", encoding="utf-8")
    assert read_table(tmp_path / "sites.csv", {}, ["site"])[0]["site"] == "\u00c9tang"


def test_a_decimal_comma_that_splits_a_cell_is_refused(tmp_path):
    with pytest.raises(ListenpostError, match="line 2: it has 3 cells"):
        read(tmp_path, "site,height_m\nPond,1,5\n")
