import pytest

from tests.support import tone_detector


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "detector.onnx"
    path.write_bytes(tone_detector())
    return path


@pytest.fixture
def card(tmp_path):
    return tmp_path / "card"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
