"""What a file's header says: AudioMoth's comment, GUANO, Song Meter's `wamd` and the BAR's FLAC tags."""

import re
import struct
from dataclasses import replace
from datetime import UTC
from typing import BinaryIO

from tinytag import TinyTag, TinyTagException

from . import riff
from .clues import (
    AUDIOMOTH,
    BAR,
    Clues,
    clean_name,
    group,
    parse_number,
    parse_offset,
    parse_position,
    parse_time,
)

_GAINS = ("low", "low-medium", "medium", "medium-high", "high")
_RECORDED = re.compile(r"Recorded at (\d\d:\d\d:\d\d) (\d\d)/(\d\d)/(\d{4})(?: \(([^)]{0,20})\))?", re.ASCII)
_BATTERY = r"battery (?:state )?was (?:<|>|less than|greater than)? ?(\d{1,2}\.\d{1,3})V"
_WAMD_MODEL, _WAMD_SERIAL, _WAMD_TIME, _WAMD_POSITION, _WAMD_EXPANSION = 1, 2, 5, 6, 15
_MAX_TIME_EXPANSION = 100


def read_header(file: BinaryIO) -> list[Clues]:
    """The best source first. A damaged header gives fewer clues, never an error."""
    file.seek(0)
    magic = file.read(4)
    if magic in riff.MAGIC:
        return wav_clues(riff.read_wav(file))
    if not magic.startswith((b"fLaC", b"OggS", b"ID3")):
        return []
    file.seek(0)
    try:
        fields = TinyTag.get(file_obj=file, duration=False).as_dict()
    except TinyTagException, MemoryError:
        return []
    tags = {key.lower(): str(value[0]) for key, value in fields.items() if isinstance(value, list) and value}
    return [parse_bar_tags(tags), parse_comment(tags.get("comment", ""), tags.get("artist", ""))]


def wav_clues(wav: riff.Wav) -> list[Clues]:
    text = {name: _text(chunk) for name, chunk in wav.chunks.items()}
    clues = [parse_guano(text[b"guan"])] if b"guan" in text else []
    if b"ICMT" in text or b"IART" in text:
        clues.append(parse_comment(text.get(b"ICMT", ""), text.get(b"IART", "")))
    if b"wamd" in text:
        clues.append(parse_wamd(wav.chunks[b"wamd"]))
    return clues


def parse_comment(comment: str, artist: str = "") -> Clues:
    """Each field is searched for on its own: clauses vary with the firmware, and editors wrap the text."""
    device_id = group(r"AudioMoth (\w{16})\b", f"{comment} {artist}") or None
    clues = Clues("AudioMoth comment", AUDIOMOTH if device_id else None, device_id)
    recorded = _RECORDED.search(comment)
    if not recorded:
        return clues
    clock, day, month, year, zone_text = recorded.groups()
    time = parse_time(f"{year}-{month}-{day}T{clock}")
    # Firmware 1.0 knew only UTC and did not say so.
    zone = UTC if zone_text is None else parse_offset(zone_text)
    gain_number = group(r"at gain setting ([0-4])\b", comment)
    return replace(
        clues,
        recorder=AUDIOMOTH,
        deployment_id=group(r"during deployment (\w{16})\b", comment) or None,
        time=time and time.replace(tzinfo=zone),
        time_suspect=bool(gain_number and zone and zone.utcoffset(None).seconds % 3600),
        gain=_GAINS[int(gain_number)] if gain_number else group(r"at ([a-z-]{3,11}) gain", comment) or None,
        battery_v=parse_number(group(_BATTERY, comment)),
        temperature_c=parse_number(group(r"temperature was (-?\d{1,3}\.\d)C", comment)),
        triggered="threshold was" in comment,
        stop_reason=group(r"Recording (?:stopped|cancelled)[a-z ]{1,19}(?:due to|by) ([\w ]{1,60})", comment)
        or None,
    )


def parse_guano(text: str) -> Clues:
    lines = (line.partition(":") for line in text.splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}
    return Clues(
        "GUANO",
        recorder=_song_meter(fields.get("Model") or fields.get("Make", "")),
        device_id=clean_name(fields.get("Serial", "")),
        deployment_id=clean_name(fields.get("OAD|Deployment ID", "")),
        time=parse_time(fields.get("Timestamp", "")),
        position=parse_position(fields.get("Loc Position", "")),
        battery_v=parse_number(fields.get("OAD|Battery Voltage", "")),
        temperature_c=parse_number(fields.get("Temperature Int") or fields.get("Temperature Ext", "")),
        triggered=fields.get("Original Filename", "").upper().endswith("T.WAV"),
        time_expansion=_expansion(parse_number(fields.get("TE", "")) or 1),
    )


def parse_wamd(chunk: bytes) -> Clues:
    """Entries of a 16-bit id, a 32-bit size and a value."""
    fields, position = {}, 0
    while position + 6 <= len(chunk):
        key, size = struct.unpack_from("<HI", chunk, position)
        fields[key] = chunk[position + 6 : position + 6 + min(size, 200)]
        position += 6 + size
    text = {key: _text(value) for key, value in fields.items()}
    # "WGS84, 27.3, S, 152.8, E", or signed numbers without the letters.
    place = text.get(_WAMD_POSITION, "").partition(",")[2]
    place = re.sub(r"([\d.]+) *, *([NSEW])", lambda m: ("-" if m[2] in "SW" else "") + m[1], place)
    return Clues(
        "wamd",
        recorder=_song_meter(text.get(_WAMD_MODEL, "")),
        device_id=clean_name(text.get(_WAMD_SERIAL, "")),
        time=parse_time(text.get(_WAMD_TIME, "")),
        position=parse_position(place),
        time_expansion=_expansion(int.from_bytes(fields.get(_WAMD_EXPANSION, b"")[:2], "little")),
    )


def parse_bar_tags(tags: dict[str, str]) -> Clues:
    known = {key: value.strip("\0 ") for key, value in tags.items() if "unknown" not in value.lower()}
    serial = known.get("sensoruid", "")
    return Clues(
        "BAR header",
        recorder=BAR if {"sensoruid", "sensorfirmwareversion"} & tags.keys() else None,
        device_id=None if serial.startswith("-") else clean_name(serial),
        time=parse_time(known.get("recordingstart", "")),
        position=parse_position(known.get("sensorlocation", "")),
        battery_v=parse_number(group(r"(\d{1,2}\.\d{1,3}) ?V", known.get("batterylevel", ""))),
    )


def _text(chunk: bytes) -> str:
    return chunk.decode(errors="replace").strip("\0 ")


def _song_meter(model: str) -> str | None:
    return clean_name(f"Song Meter {model}" if re.match(r"SM\d", model) else model)


def _expansion(factor: float) -> int:
    return round(factor) if 1 <= factor <= _MAX_TIME_EXPANSION else 1
