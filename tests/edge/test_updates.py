import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from listenpost_edge.agent.enrolment import Identity
from listenpost_edge.agent.state import State
from listenpost_edge.agent.updates import Updater
from listenpost_proto.base import sha256
from listenpost_proto.release import Chunk, Manifest, ReleaseFile, key_id, sign
from listenpost_proto.settings import DeviceSettings
from tests.support import tone_detector

KEY = Ed25519PrivateKey.generate()
PUBLIC = KEY.public_key().public_bytes_raw()
STUDY = "5" * 24
IDENTITY = Identity(
    study=STUDY,
    device="a",
    name="a",
    broker_port=1,
    signing_keys={key_id(PUBLIC): PUBLIC.hex()},
    host="",
    secret="",
)
FIRST, SECOND = tone_detector(), tone_detector(bias=-7)


def signed(model, sequence, key=KEY, study=STUDY, withhold_speech=False):
    files = {"detector": ReleaseFile(sha256=sha256(model), size=len(model))}
    settings = DeviceSettings(withhold_speech=withhold_speech)
    return sign(Manifest(study=study, sequence=sequence, files=files, settings=settings), key)


def start(folder):
    return Updater(IDENTITY, State(folder), folder / "releases")


def deliver(updater, release, content, chunks=1000):
    """Each chunk arrives twice, as after a repeated request. Returns the offsets asked for."""
    updater.offer(release)
    offsets = []
    while len(offsets) < chunks and (pull := updater.next_pull()):
        offsets.append(pull.offset)
        for _ in range(2):
            updater.receive(Chunk(**dict(pull), data=content[pull.offset :][:200]))
    return offsets


@pytest.fixture
def updater(tmp_path):
    updater = start(tmp_path)
    deliver(updater, signed(FIRST, 5), FIRST)
    return updater


def test_a_download_resumes_after_a_restart_while_the_old_detector_runs(updater, tmp_path):
    assert deliver(updater, signed(SECOND, 6), SECOND, chunks=2) == [0, 200]
    updater = start(tmp_path)
    assert (updater.sequence, updater.running.detector.id) == (5, sha256(FIRST)[:24])
    assert deliver(updater, signed(SECOND, 6), SECOND)[0] == 400
    assert (start(tmp_path).sequence, updater.running.detector.id) == (6, sha256(SECOND)[:24])


def edited(release):
    return release.model_copy(update={"manifest": release.manifest.replace(b"sequence\x06", b"sequence\x07")})


@pytest.mark.parametrize(
    ("release", "content", "cause"),
    [
        (edited(signed(SECOND, 6)), SECOND, "altered after signing"),
        (signed(SECOND, 6, key=Ed25519PrivateKey.generate()), SECOND, "key that this device does not trust"),
        (signed(SECOND, 6, study="6" * 24), SECOND, "another study"),
        (signed(SECOND, 4), SECOND, "it is number 4, and this device has run 5"),
        (signed(SECOND, 6), tone_detector(bias=-8), "not the one that was signed"),
        (signed(SECOND, 6), SECOND[:300], "not the one that was signed"),
        (signed(b"signed, but no network", 6), b"signed, but no network", "not an ONNX file"),
        (signed(SECOND, 6, withhold_speech=True), SECOND, "speech model"),
    ],
    ids=["edited", "key", "study", "replayed", "swapped file", "cut file", "cannot run", "no speech model"],
)
def test_a_bad_release_is_refused_with_its_cause_and_a_good_one_still_taken(
    updater, tmp_path, release, content, cause
):
    deliver(updater, release, content)
    assert cause in updater.refusal
    assert (updater.sequence, start(tmp_path).sequence) == (5, 5)
    assert deliver(updater, release, content) == [], "a refused file is not fetched over and over"
    deliver(updater, signed(SECOND, 8), SECOND)
    assert (updater.sequence, updater.refusal) == (8, None)


def test_a_file_that_rotted_on_the_device_is_fetched_again(updater, tmp_path):
    (tmp_path / "releases" / sha256(FIRST)).write_bytes(b"rot")
    updater = start(tmp_path)
    assert updater.running is None
    deliver(updater, signed(FIRST, 5), FIRST)
    assert updater.sequence == 5
