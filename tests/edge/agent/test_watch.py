import os

import pytest

from listenpost_edge.agent.watch import Watcher
from listenpost_edge.recorders.signature import file_signature


class Watched:
    def __init__(self, folder):
        self.now = 0
        self.watcher = Watcher(folder, 5, lambda: self.now)

    def after(self, seconds):
        self.now += seconds
        return [name.rpartition(os.sep)[2] for name in self.watcher.poll()]


@pytest.fixture
def watched(tmp_path):
    return Watched(tmp_path / "card")


def write(path, content=b"audio"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(content)
    return path


def test_a_file_is_handed_out_once_it_has_stopped_changing_and_again_if_it_changes(watched, tmp_path):
    assert watched.after(0) == []
    path = write(tmp_path / "card" / "day" / "a.WAV")
    write(tmp_path / "card" / "notes.txt")
    assert watched.after(60) == watched.after(4) == []
    write(path)
    assert watched.after(4) == watched.after(4) == []
    assert watched.watcher.unsettled == 1
    assert (watched.after(1), watched.after(60), watched.watcher.unsettled) == (["a.WAV"], [], 0)
    assert watched.watcher.is_unchanged(path)
    write(path)
    assert not watched.watcher.is_unchanged(path)
    assert (watched.after(0), watched.after(5)) == ([], ["a.WAV"])


def test_a_card_that_comes_back_and_a_forgotten_file_are_handed_out_again(watched, tmp_path):
    path = write(tmp_path / "card" / "a.wav")
    assert (watched.after(0), watched.after(5)) == ([], ["a.wav"])
    (tmp_path / "card").rename(tmp_path / "pocket")
    assert (watched.after(5), watched.watcher.is_there) == ([], False)
    (tmp_path / "pocket").rename(tmp_path / "card")
    assert (watched.after(0), watched.after(5)) == ([], ["a.wav"])
    watched.watcher.forget(path)
    assert (watched.after(0), watched.after(5)) == ([], ["a.wav"])


def test_files_alike_in_name_size_and_time_are_told_apart(tmp_path):
    paths = [
        write(tmp_path / str(number) / "a.wav", bytes(20_000) + end)
        for number, end in enumerate([b"x", b"x", b"y"])
    ]
    for path in paths:
        os.utime(path, (0, 0))
    first, copy, other = map(file_signature, paths)
    assert first == copy != other


def test_a_named_pipe_does_not_hang_the_agent(tmp_path):
    os.mkfifo(tmp_path / "a.wav")
    with pytest.raises(OSError, match="seek"):
        file_signature(tmp_path / "a.wav")
