import pickle

import pytest

from listenpost_edge.recorders.deployments import read_field_notes
from listenpost_edge.recorders.describe import describe
from listenpost_proto.errors import ListenpostError
from tests.edge.recorders.files import SERIAL, comment, guano, info, noise, put, wav

NAME = "S4A03895_20240503_060000.wav"


@pytest.fixture
def look_up(tmp_path):
    def described(table, name=NAME, header=b"", timezone=None):
        notes = read_field_notes(timezone, put(tmp_path / "deployments.csv", table))
        return describe(
            put(tmp_path / name, wav(noise(100), after=header)), pickle.loads(pickle.dumps(notes))
        )

    return described


@pytest.mark.parametrize(
    "table",
    [
        "recorder,site,latitude,longitude,from,to,zone\nS4A03895,Étang,-27.5,152.25,2024-05-01,2024-05-03,+10:00",
        "Survey\r\n\r\nSerial;Site;Lat;Lon;From;To;Time zone\r\n"
        "s4a03895;Étang;-27,5;152,25;01.05.2024;04.05.2024;10",
        "recorder,site,position,from,to,zone\n"
        'S4A03895,Étang,"27.5 S, 152.25 E",1/5/24 6:00 PM,25/5/24,10:00:00',
        "recorder,site,position,from,to,zone\nS4A03895,Étang,-27.5+152.25,5/1/2024,5/25/2024,Australia/Brisbane",
        "recorder,site,position,from,to,zone\nS4A03895,Étang,-27.5 152.25,1-May-24,3 May 2024 06:01,'GMT+10",
        "recorder,site,lat,lon,start date,start time,tz\nS4A03895,Étang,-2.75E+01,152.25,2024-05-03,05:59,10",
    ],
)
def test_a_table_reads_however_it_was_typed(look_up, table):
    found = look_up(table)
    assert (found.site, found.position, found.warnings) == ("Étang", (-27.5, 152.25), ())
    assert found.start.isoformat() == "2024-05-03T06:00:00+10:00"


@pytest.mark.parametrize(
    ("name", "site"),
    [
        ("S4A03895_20240503_115959.wav", "Pond"),
        ("S4A03895_20240503_120000.wav", "Ridge"),
        ("S4A03895_20240430_120000.wav", None),
        ("8537_20240503T120000+1000_Rec.wav", "Creek"),
        ("north/card 1/day/undated.wav", "North"),
        ("north/card 12/undated.wav", None),
    ],
)
def test_a_recording_finds_its_site_by_recorder_or_folder_and_time(look_up, name, site):
    table = """recorder,folder,site,from,to
        S4A03895,,Pond,2024-05-01,2024-05-03 12:00
        S4A03895,,Ridge,2024-05-03 12:00,
        00008537,,Creek,,
        ,North\\Card 1,North,,"""
    found = look_up(table, name)
    assert found.site == site
    assert found.warnings == (() if site else ("no row of the deployment table covers it",))


def test_rows_that_disagree_decide_nothing(look_up):
    found = look_up(
        "recorder,site,from,to,zone\nS4A03895,Pond,,2024-05-03,UTC\nS4A03895,Ridge,2024-05-03,,UTC"
    )
    assert (found.site, found.start.isoformat()) == (None, "2024-05-03T06:00:00+00:00")
    assert "lines 2 and 3" in found.warnings[0]


def test_the_table_beats_a_headers_position_but_not_its_offset(look_up):
    header = guano("Loc Position:19.2 152.8") + b"\0" + info(comment("20:26:15 03/09/2024 (UTC)"))
    found = look_up(f"recorder,position,from,zone\n{SERIAL},-19.2 152.8,2024-09-04,UTC+10", "a.wav", header)
    assert (found.position, found.start.isoformat()) == ((-19.2, 152.8), "2024-09-03T20:26:15+00:00")


@pytest.mark.parametrize(
    ("correction", "time"),
    [("-90", "05:58:30"), ("+2 h", "08:00:00"), ("-1:30:00", "04:30:00"), ("5 mins", "06:05:00")],
)
def test_a_clock_correction_is_added(look_up, correction, time):
    found = look_up(f"recorder,clock correction\nS4A03895,{correction}", timezone="UTC")
    assert found.start.isoformat() == f"2024-05-03T{time}+00:00"
    assert "corrected" in found.start_source


def test_a_recorder_keeps_the_offset_it_was_set_to(look_up):
    winter = look_up("recorder,from,zone\nS4A03895,2024-02-01,Europe/London")
    assert winter.start.isoformat() == "2024-05-03T06:00:00+00:00"
    summer = look_up("recorder,from\nS4A03895,2024-04-01", timezone="Europe/London")
    assert summer.start.isoformat() == "2024-05-03T06:00:00+01:00"
    unknown = look_up("recorder,site\nS4A03895,Pond", timezone="Europe/London")
    assert (unknown.start, "by season" in unknown.warnings[0]) == (None, True)
    with pytest.raises(ListenpostError, match=r"UTC or UTC\+01:00 by season"):
        read_field_notes("Europe/London", None)


@pytest.mark.parametrize(
    ("columns", "cells", "problem"),
    [
        ("from", "01/02/2024", "day or the month first"),
        ("from,to", "25/02/2024,03/25/2024", "day or the month first"),
        ("from", "45413", "not a date"),
        ("from", "May 2024", "not a date"),
        ("from", "2024-13-05", "not a date"),
        ("from", "2024-05-01 10:00 EST", "not a date"),
        ("from,to", "2024-05-02,2024-05-01", "not after"),
        ("zone", "EST", "not a time zone"),
        ("zone", "5.30", "not a time zone"),
        ("zone", "Europe/London", "by season"),
        ("lat,lon", "152.2,-27.5", "decimal degrees"),
        ("lat,lon", "27.5,", "decimal degrees"),
        ("correction", "1:30", "hours:minutes:seconds"),
        ("correction", "3.600", "as seconds"),
        ("correction", "500 ms", "as seconds"),
    ],
)
def test_what_would_be_a_guess_is_refused_with_its_line(look_up, columns, cells, problem):
    with pytest.raises(ListenpostError, match=f"deployments.csv, line 2: .*{problem}"):
        look_up(f"recorder,{columns}\nS4A03895,{cells}")


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("site,zone\nPond,UTC", "recorder or folder"),
        ("recorder,site\n,Pond", "neither"),
        ("recorder,site\n2.43E+15,Pond", "type it again as text"),
        ("recorder,Clock drift (s)\nS4A03895,5", "none called clock_correction"),
        ("recorder,site\n", "no deployments"),
    ],
)
def test_a_table_that_names_no_recorder_is_refused(look_up, table, problem):
    with pytest.raises(ListenpostError, match=problem):
        look_up(table)


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("recorder,site,latitude,longitude\nS4A03895,Pond,52,15,4,47", "line 2: it has 6 cells"),
        ('folder,site\nnorth,"Pond\nsouth,Ridge', "quotation mark on line 2"),
    ],
)
def test_cells_that_are_not_under_their_headings_are_refused(look_up, table, problem):
    with pytest.raises(ListenpostError, match=problem):
        look_up(table)
