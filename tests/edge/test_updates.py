import random
import shutil

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from listenpost_edge.agent.enrolment import Identity
from listenpost_edge.agent.state import State
from listenpost_edge.agent.updates import Updater
from listenpost_edge.pipeline.detector import Detector
from listenpost_proto import wire
from listenpost_proto.base import derive_id, sha256
from listenpost_proto.release import Chunk, Manifest, ReleaseFile, SignedRelease, hand_over, sign
from listenpost_proto.settings import DeviceSettings
from tests.support import FRONT_END, tone_detector

KEY, STUDY = Ed25519PrivateKey.generate(), "5" * 24
FIRST, SECOND = tone_detector(), tone_detector(bias=-7)


def public(key):
    return key.public_key().public_bytes_raw()


IDENTITY = Identity(
    **{"study": STUDY, "device": "a", "name": "a", "host": "localhost", "broker_port": 1, "uses_tls": False},
    **{"password": "", "authority": "", "signing_key": public(KEY).hex()},
)


def signed(model, number, key=KEY, study=STUDY, device="a", **settings):
    files = {"detector": ReleaseFile(sha256=sha256(model), size=len(model))}
    numbers = {"serial": number, "sequence": number, "id": derive_id(number)}
    settings = DeviceSettings(**{"withhold_speech": False, **settings})
    return sign(Manifest(study=study, device=device, **numbers, files=files, settings=settings), key)


def start(folder):
    state = State(folder)
    state.execute("PRAGMA synchronous=OFF")
    return Updater(IDENTITY, state, folder / "releases")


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
    assert updater.report().fetched == round(400 / len(SECOND), 2)
    updater = start(tmp_path)
    assert (updater.sequence, updater.running.detector.id) == (5, sha256(FIRST)[:24])
    assert deliver(updater, signed(SECOND, 7), SECOND)[0] == 400
    assert (start(tmp_path).sequence, updater.running.detector.id) == (7, sha256(SECOND)[:24])


def edited(release):
    return release.model_copy(update={"manifest": release.manifest.replace(b"sequence\x06", b"sequence\x07")})


@pytest.mark.parametrize(
    ("release", "content", "cause"),
    [
        (signed(SECOND, 6).model_copy(update={"signature": b""}), SECOND, "signature does not match"),
        (edited(signed(SECOND, 6)), SECOND, "altered after signing"),
        (signed(SECOND, 6, key=Ed25519PrivateKey.generate()), SECOND, "key that this device does not trust"),
        (signed(SECOND, 6, study="6" * 24), SECOND, "another study"),
        (signed(SECOND, 6, device="b"), SECOND, "another device"),
        (signed(SECOND, 4), SECOND, "a replay"),
        (signed(SECOND, 6), tone_detector(bias=-8), "not the one that was signed"),
        (signed(SECOND, 6), SECOND[:300], "not the one that was signed"),
        (signed(b"signed, but no network", 6), b"signed, but no network", "not an ONNX file"),
        (signed(SECOND, 6, withhold_speech=True), SECOND, "speech model"),
        (signed(SECOND, 6, listen="05:00..06:00", timezone="Not/Here"), SECOND, "not a time zone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_release_is_refused_with_its_cause_and_a_good_one_still_taken(
    updater, tmp_path, release, content, cause
):
    deliver(updater, release, content)
    assert cause in (updater.refusal or updater.report().failure)
    assert (updater.sequence, start(tmp_path).sequence) == (5, 5)
    assert deliver(updater, release, content) == [], "a refused file is not fetched over and over"
    deliver(updater, signed(SECOND, 8), SECOND)
    assert (updater.sequence, updater.refusal) == (8, None)


def test_no_change_to_a_signed_release_gets_it_taken(updater):
    packet, chance = wire.encode(signed(SECOND, 6)), random.Random(0)
    for place in range(len(packet)):
        changed = bytearray(packet)
        changed[place] ^= 1 << chance.randrange(8)
        try:
            updater.offer(wire.decode(SignedRelease, changed))
        except wire.MalformedError:
            continue
        assert (updater.next_pull(), updater.report().serial) == (None, 5)


def test_a_release_that_was_called_off_in_mid_download_cannot_be_replayed_later(updater, tmp_path):
    deliver(updater, signed(SECOND, 6), SECOND, chunks=1)
    deliver(updater, signed(FIRST, 7), FIRST)
    updater = start(tmp_path)
    assert deliver(updater, signed(SECOND, 6), SECOND) == []
    assert "a replay" in updater.refusal


def test_losing_its_state_lets_no_replay_in(updater, tmp_path):
    start(tmp_path)._state.execute("DELETE FROM notes")
    updater = start(tmp_path)
    deliver(updater, signed(FIRST, 5), FIRST)
    assert (updater.running, "a replay" in updater.refusal) == (None, True)


def test_a_raised_cap_holds_before_its_release_has_been_pulled(updater):
    deliver(updater, signed(FIRST, 6, monthly_cap_mb=1), FIRST)
    updater.offer(signed(SECOND, 7, monthly_cap_mb=50, best_clips=0))
    assert (updater.sequence, updater.settings.monthly_cap_mb, updater.settings.best_clips) == (6, 50, 5)


def test_a_file_that_rotted_on_the_device_is_fetched_again(updater, tmp_path):
    (tmp_path / "releases" / sha256(FIRST)).write_bytes(b"rot")
    updater = start(tmp_path)
    assert updater.running is None
    deliver(updater, signed(FIRST, 6), FIRST)
    assert updater.sequence == 6


def test_only_the_trusted_key_can_hand_over_and_is_then_refused(updater, tmp_path):
    second, third, stranger = (Ed25519PrivateKey.generate() for _ in range(3))
    forged = hand_over(KEY, public(second)).model_copy(update={"new": public(stranger)})
    updater.follow([forged, hand_over(stranger, public(stranger)), hand_over(second, public(third))])
    assert deliver(updater, signed(SECOND, 6, stranger), SECOND) == []
    updater.follow([hand_over(KEY, public(second)), hand_over(second, public(third))])
    updater = start(tmp_path)
    assert updater.sequence == 5, "what the old key signed runs on"
    updater.follow([hand_over(KEY, public(stranger))])
    for refused in (KEY, second, stranger):
        assert deliver(updater, signed(SECOND, 6, refused), SECOND) == []
    deliver(updater, signed(SECOND, 6, third), SECOND)
    assert updater.sequence == 6


def test_a_detector_that_keeps_ending_the_agent_is_given_up_but_its_settings_stay(
    updater, tmp_path, monkeypatch
):
    deliver(updater, signed(SECOND, 6, best_clips=1), SECOND)
    frames, folder, run = (
        np.zeros((1, FRONT_END.columns, FRONT_END.bands), np.float32),
        tmp_path,
        Detector.run,
    )
    for _ in range(4):
        assert start(folder).sequence == 6, "a restart while it is idle is no fault of its own"
    for death in range(3):
        assert updater.sequence == 6
        at_death = tmp_path.with_name(f"{tmp_path.name}-{death}")

        def copy_the_disk(self, inputs, source=folder, copy=at_death):
            shutil.copytree(source, copy)
            return run(self, inputs)

        with monkeypatch.context() as patch:
            patch.setattr(Detector, "run", copy_the_disk)
            updater.running.detector.run(frames)
        updater, folder = start(at_death), at_death
    for one in (updater, start(folder)):
        assert (one.sequence, one.running.detector.id, one.settings.best_clips) == (5, sha256(FIRST)[:24], 1)
        assert "the agent ended 3 times" in one.report().failure
