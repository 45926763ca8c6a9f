"""All that `listenpost info` says about a file."""

from pathlib import Path
from typing import Any

from listenpost_proto.errors import UnreadableError

from .audio import EmptyError, open_audio
from .deployments import FieldNotes
from .describe import describe


def survey(path: Path, notes: FieldNotes) -> dict[str, Any]:
    """Plain values, ready for JSON. `note` says why the status is not ok."""
    sample_rate = channels = duration_s = None
    try:
        with open_audio(path) as audio:
            duration_s, note = audio.length / audio.sample_rate, audio.recovery
            sample_rate, channels = audio.sample_rate, audio.channels
            status = "recovered" if note else "ok"
    except EmptyError as error:
        status, note, duration_s = "empty", str(error), 0.0
    except UnreadableError as error:
        status, note = "unreadable", str(error)
    found = describe(path, notes)
    latitude, longitude = found.position or (None, None)
    return {
        "path": str(path),
        "recorder": found.recorder,
        "device_id": found.device_id,
        "start": found.start and found.start.isoformat(),
        "sample_rate": sample_rate,
        "channels": channels,
        "duration_s": duration_s,
        "status": status,
        "note": note,
        "start_source": found.start_source,
        "clock": found.clock and found.clock.isoformat(),
        "recorder_id": found.recorder_id,
        "site": found.site,
        "latitude": latitude,
        "longitude": longitude,
        "gain": found.gain,
        "battery_v": found.battery_v,
        "temperature_c": found.temperature_c,
        "warnings": list(found.warnings),
    }
