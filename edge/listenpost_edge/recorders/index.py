"""Finding the recordings that label files are about."""

from collections.abc import Iterable
from pathlib import Path

from listenpost_proto.errors import UnreadableError
from listenpost_proto.label_files import AudioIndex, Facts

from .audio import open_audio
from .deployments import FieldNotes
from .describe import NO_NOTES, describe


def index_audio(paths: Iterable[Path], notes: FieldNotes = NO_NOTES) -> AudioIndex:
    def facts(path: Path) -> Facts | None:
        try:
            with open_audio(path) as audio:
                return Facts(describe(path, notes).start, audio.length / audio.sample_rate, audio.sample_rate)
        except UnreadableError:
            return None

    return AudioIndex(paths, facts, Path.resolve)
