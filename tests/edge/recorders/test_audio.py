import hashlib
import io
import struct

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from listenpost_edge.recorders.audio import EmptyError, open_audio
from listenpost_edge.recorders.identify import identify
from listenpost_proto.errors import UnreadableError
from tests.edge.recorders.files import chunk, comment, fmt, guano, info, marker, noise, put, wav

SOUND = noise(20_000)


def read_all(path, block=7000):
    with open_audio(path) as audio:
        samples = np.concatenate(list(audio.blocks(block)))
        assert audio.length == len(samples)
        return samples[:, 0] if audio.channels == 1 else samples, audio.recovery


def encoded(samples, container="FLAC"):
    file = io.BytesIO()
    soundfile.write(file, samples, 16000, format=container)
    return file.getvalue()


def flac_claiming(samples, length):
    data = bytearray(encoded(samples))
    data[22:26] = struct.pack(">I", length)
    return bytes(data)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"])
def test_every_encoding_reads_as_libsndfile_reads_it(tmp_path, container, subtype):
    path = tmp_path / "a.wav"
    stereo = np.random.default_rng(0).uniform(-1, 1, (3001, 2))
    soundfile.write(path, stereo, 16000, subtype, format=container)
    expected = soundfile.read(path, dtype="int16" if subtype == "PCM_16" else "float32")[0]
    samples, recovery = read_all(path)
    assert (samples.dtype, recovery) == (expected.dtype, None)
    np.testing.assert_array_equal(samples, expected)


@pytest.mark.parametrize("container", ["OGG", "MP3"])
def test_lossy_audio_reads_whole_and_says_when_it_is_cut_off(tmp_path, container):
    data = encoded(noise(200_000), container)
    samples, recovery = read_all(put(tmp_path / f"a.{container}", data))
    assert (len(samples), recovery) == (200_000, None)
    samples, recovery = read_all(
        put(tmp_path / f"b.{container}", data[:30_000] + bytes(9000) + data[39_000:])
    )
    assert "can be decoded" in recovery


@pytest.mark.parametrize(
    ("content", "expected", "recovery"),
    [
        (wav(SOUND, claimed=0), SOUND, "never finished"),
        (wav(np.r_[SOUND, 7, [0] * 9000], claimed=44), np.r_[SOUND, 7], "more audio"),
        (wav(SOUND, claimed=40_044), SOUND, None),
        (wav(SOUND)[:20_045], SOUND[:10_000], "50% of the audio"),
        (wav(SOUND, claimed=8000), SOUND, "more audio"),
        (wav(SOUND, after=bytes(9000)), SOUND, None),
        (wav(SOUND, after=b"TAG" + b"x" * 125), SOUND, None),
        (wav(SOUND, after=chunk(b"bext", b"x" * 9001)), SOUND, None),
        (wav(SOUND, after=guano("Note:" + "x" * 9000))[:-10], SOUND, None),
        (wav(SOUND, before=chunk(b"odd ", b"x")), SOUND, None),
        (wav(SOUND, before=chunk(b"odd ", b"x") + b"\0"), SOUND, None),
        (flac_claiming(SOUND, 40_000), SOUND, "claims 2.5 s, but only 1.2 s"),
        (flac_claiming(SOUND, 0), SOUND, "never finished"),
        (encoded(SOUND)[:-3000], SOUND[:16384], "only 1.0 s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_header_loses_no_audio_and_adds_none(tmp_path, content, expected, recovery):
    path = put(tmp_path / "a.wav", content)
    samples, note = read_all(path)
    np.testing.assert_array_equal(samples, expected)
    assert recovery in note if recovery else note is None
    with open_audio(path) as audio:
        assert len(audio.read(30_000, 30_010)) == 0
        np.testing.assert_array_equal(audio.read(len(expected) - 9, 10**9)[:, 0], expected[-9:])
        assert audio.length == len(expected)


def test_damage_within_a_flac_costs_only_the_damaged_blocks(tmp_path):
    sound = noise(200_000)
    data = encoded(sound)
    path = put(tmp_path / "a.flac", data[:100_000] + bytes(9000) + data[109_000:])
    samples, recovery = read_all(path)
    lost = samples == 0
    assert 0 < lost.sum() <= 3 * 4096
    np.testing.assert_array_equal(samples[~lost], sound[~lost])
    assert f"first at {lost.argmax() / 16000:.1f} s" in recovery
    with open_audio(path) as audio:
        for start in (190_000, lost.argmax() + 100, lost.argmax() - 100, 0):
            np.testing.assert_array_equal(audio.read(start, start + 20_000)[:, 0], samples[start:][:20_000])


@pytest.mark.parametrize("trailer", [b"", guano("Serial:42")])
def test_a_wav_over_4_gib_is_read_to_its_end(tmp_path, trailer):
    path = put(tmp_path / "long.wav", wav(SOUND))
    with path.open("r+b") as file:
        # Sparse on most file systems.
        file.seek(44 + 2**32)
        file.write(SOUND.tobytes() + trailer)
    with open_audio(path) as audio:
        assert audio.length == 2**31 + len(SOUND)
        np.testing.assert_array_equal(audio.read(2**31, 2**32)[:, 0], SOUND)
        assert "over 4 GiB" in audio.recovery
    path.unlink()


def test_a_real_triggered_recording_expands_as_the_makers_tool_expands_it(shared_data):
    samples, _ = read_all(shared_data / "recorders/audiomoth/20240903_202615T.WAV", block=100_003)
    assert np.flatnonzero(samples)[0] == 196364
    assert hashlib.sha256(samples.tobytes()).hexdigest().startswith("0d2725e98a1beca3aff7501b7b03e62a")


@given(
    parts=st.lists(st.tuples(st.integers(0, 2100), st.integers(1, 5000)), max_size=4),
    form=st.sampled_from(["named", "renamed", "unfinished", "saved again", "flac"]),
    start=st.integers(0, 10**6),
)
def test_markers_expand_to_true_time(tmp_path_factory, parts, form, start):
    stored, true = [noise(12)], [noise(12)]
    for seed, (sound, silence) in enumerate(parts):
        stored += [noise(sound * 256, seed), marker(silence)]
        true += [stored[-2], np.zeros(silence * 256, np.int16)]
    stored, true = np.concatenate([*stored, SOUND[:100]]), np.concatenate([*true, SOUND[:100]])
    header = info(comment(rest="Amplitude threshold was 160."))
    name, content = {
        "named": ("20240903_202615T.WAV", lambda: wav(stored, before=info(""), after=guano())),
        "renamed": ("bats.wav", lambda: wav(stored, before=header)),
        "unfinished": ("bats.wav", lambda: wav(stored, before=header, claimed=0)),
        "saved again": ("bats.wav", lambda: wav(stored, after=header)),
        "flac": ("20240903_202615T.flac", lambda: encoded(stored)),
    }[form]
    path = put(tmp_path_factory.getbasetemp() / "markers" / name, content())
    assert np.array_equal(read_all(path, block=300_001)[0], true)
    with open_audio(path) as audio:
        assert np.array_equal(audio.read(start, start + 9000)[:, 0], true[start : start + 9000])


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("plain.WAV", [noise(12), marker(9), SOUND]),
        ("offT.WAV", [noise(13), marker(9), SOUND]),
        ("zeroT.WAV", [noise(12), marker(0), SOUND]),
        ("shortT.WAV", [noise(12), marker(9)[:200]]),
    ],
)
def test_what_only_resembles_a_marker_is_audio(tmp_path, name, stored):
    stored = np.concatenate(stored)
    np.testing.assert_array_equal(read_all(put(tmp_path / name, wav(stored, before=info(""))))[0], stored)


def test_bare_samples_are_read_at_the_rate_of_the_cards_config(tmp_path):
    path = put(tmp_path / "20210501" / "20210501_233200.WAV", bytes(488) + SOUND.tobytes())
    with pytest.raises(UnreadableError, match=r"no WAV header.*CONFIG\.TXT"):
        read_all(path)
    put(tmp_path / "CONFIG.TXT", "Device ID : 243B1F075C7A37BE\r\nSample rate (Hz) : 32000\r\n")
    samples, recovery = read_all(path)
    np.testing.assert_array_equal(samples, SOUND)
    assert "32000 Hz" in recovery


def test_time_expanded_audio_has_its_true_rate(tmp_path):
    with open_audio(put(tmp_path / "a.wav", wav(SOUND, 38400, after=guano("TE: 10")))) as audio:
        assert audio.sample_rate == 384000


def test_an_interrupted_bar_recording_is_salvaged(tmp_path):
    samples, recovery = read_all(put(tmp_path / "data", flac_claiming(SOUND, 0) + SOUND.tobytes()))
    np.testing.assert_array_equal(samples, SOUND)
    assert "interrupted" in recovery


def test_damaged_floats_become_zeros(tmp_path):
    soundfile.write(tmp_path / "a.wav", [0.5, np.nan, np.inf, -1e38], 16000, "FLOAT")
    assert read_all(tmp_path / "a.wav")[0].tolist() == [0.5, 0, 0, 0]


@pytest.mark.parametrize(
    "content", [b"", bytes(5000), wav(SOUND)[:44], wav(SOUND)[:153], wav(SOUND[:0], after=guano())], ids=len
)
def test_files_without_audio_are_empty(tmp_path, content):
    with pytest.raises(EmptyError):
        read_all(put(tmp_path / "a.flac", content))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"not audio at all", "cannot be read as audio"),
        (wav(SOUND)[:30], "no format chunk"),
        (chunk(b"RIFF", b"WAVE" + fmt()), "no data chunk"),
        (wav(SOUND, rate=0), "at 0 Hz"),
        (encoded(SOUND)[:300], "none of its audio"),
        (wav(np.append(noise(12), marker(2**31)), before=info("")), "over 7 days"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_says_why(tmp_path, content, cause):
    with pytest.raises(UnreadableError, match=cause) as error:
        read_all(put(tmp_path / "aT.wav", content))
    assert not isinstance(error.value, EmptyError)


def test_a_recording_is_known_by_its_samples(tmp_path):
    forms = [wav(SOUND), wav(SOUND, claimed=0), encoded(SOUND), wav(SOUND[:12_000]), wav(noise(20_000, 1))]
    whole, unfinished, flac, cut, other = (identify(put(tmp_path / "a.wav", form)) for form in forms)
    assert whole.id == unfinished.id == flac.id != other.id
    assert cut.marks == whole.marks[:2] != other.marks[:2]


def test_24_bits_in_four_bytes_are_not_read_as_three(tmp_path):
    layout = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 16000, 64000, 4, 24))
    stored = (SOUND.astype("<i4") - 1500) << 8
    path = put(tmp_path / "a.wav", chunk(b"RIFF", b"WAVE" + layout + chunk(b"data", stored.tobytes())))
    np.testing.assert_array_equal(read_all(path)[0], stored / 2**31)


@pytest.mark.parametrize(("name", "added"), [("forest.flac", 0), ("20240903_202615t.flac", 8 * 256)])
def test_only_a_triggered_name_is_searched_for_markers(tmp_path, name, added):
    stored = np.concatenate([noise(12), marker(9), SOUND])
    assert len(read_all(put(tmp_path / name, encoded(stored)))[0]) == len(stored) + added
