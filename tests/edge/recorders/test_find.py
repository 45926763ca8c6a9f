import os

import pytest

from listenpost_edge.recorders.find import find_recordings
from tests.edge.recorders.files import put


def found(*paths):
    return [path.relative_to(paths[0]).as_posix() for path in find_recordings(paths)]


def test_recordings_are_found_in_order_and_litter_is_not(tmp_path):
    wanted = ["a [1.4 116.9].WAV", "b.Flac", "day/c.mp3", "day/data"]
    for name in [*wanted, "._a.WAV", "CONFIG.TXT", ".Trashes/a.wav", "$RECYCLE.BIN/a.wav", "wav"]:
        put(tmp_path / name, b"RIFF")
    put(tmp_path / "data", b"a table")
    assert found(tmp_path) == wanted
    assert found(tmp_path, tmp_path / "day") == wanted


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_links_are_followed_but_not_in_circles(tmp_path):
    put(tmp_path / "elsewhere/a.wav")
    (tmp_path / "card").mkdir()
    (tmp_path / "card/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "card")
    assert found(tmp_path / "card") == ["link/a.wav"]


def test_a_folder_that_cannot_be_listed_is_not_passed_over(tmp_path, monkeypatch):
    put(tmp_path / "locked/a.wav")
    scandir = os.scandir

    # Permissions would not stop root, as whom CI runs.
    def refuse(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    assert found(tmp_path) == ["locked"]
