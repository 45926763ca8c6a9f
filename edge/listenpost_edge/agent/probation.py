"""Watching a new detector at work, so that the device can give up one that it cannot run."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from listenpost_proto.base import ID_LENGTH, sha256
from listenpost_proto.errors import ListenpostError, UnreadableError

from ..pipeline.detector import Detector
from ..pipeline.frontend import Floats

# After this much audio, a fault is more likely the recording's than the detector's.
_PROVEN_AFTER_S = 3600
_MOST_DEATHS = 3
_TIMED_AFTER_S = 20
# The link may open a detector that the listener is running, and must not take that for a death.
_MARKING = threading.Lock()


class DetectorError(UnreadableError):
    """The detector failed on sound input."""


def cause_of(error: Exception) -> str:
    return "it needs more memory than there is" if isinstance(error, MemoryError) else str(error)


class Watched(Detector):
    """Raises if it cannot be opened, or has ended the agent too often.

    A crash or a hang leaves no chance to take notes. So until it is proven, a file holds the number of
    deaths so far, and has another name while the network runs.
    """

    def __init__(self, model: bytes, folder: Path) -> None:
        key = sha256(model)[:ID_LENGTH]
        self._idle, self._busy, self._proven = (folder / f"{key}.{end}" for end in ("idle", "busy", "proven"))
        self.is_proven = self._proven.exists()
        self._frames, self._spent_s, self._is_open = 0, 0.0, False
        self._count_deaths()
        with self._at_risk():
            super().__init__(model, "its detector")
        self._is_open = True

    @property
    def pace(self) -> float:
        """The network's processor time for each second of audio."""
        return self._spent_s / self._heard_s if self._frames else 0.0

    def check_pace(self) -> None:
        """For live audio, which does not wait."""
        if not self.is_proven and self._heard_s >= _TIMED_AFTER_S and self.pace > 1:
            raise DetectorError(f"it is too slow here, at {self.pace:.1f} s for each second of audio")

    def set_thresholds(self, thresholds: Mapping[str, tuple[float, float]]) -> None:
        targets = tuple(
            target.model_copy(
                update=dict(zip(("no_below", "yes_from"), thresholds[target.name], strict=True))
            )
            if target.name in thresholds
            else target
            for target in self.card.targets
        )
        self.card = self.card.model_copy(update={"targets": targets})

    def run(self, inputs: Floats) -> Floats:
        if not self._is_open:
            return super().run(inputs)
        began = time.thread_time()
        try:
            with self._at_risk():
                logits = super().run(inputs)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise DetectorError(f"its network failed: {error}"[:300]) from None
        # Further on, such a score would pass for digital silence.
        if np.isnan(logits).any() and np.isfinite(inputs).all():
            raise DetectorError("its network gave a score that is not a number")
        self._frames, self._spent_s = self._frames + len(inputs), self._spent_s + time.thread_time() - began
        if not self.is_proven and self._heard_s >= _PROVEN_AFTER_S:
            self.is_proven = True
            with suppress(OSError):
                self._idle.replace(self._proven)
        return logits

    @property
    def _heard_s(self) -> float:
        return self._frames * self.card.front_end.hop_s

    def _count_deaths(self) -> None:
        """Each is a byte of the file."""
        deaths = 0
        with _MARKING, suppress(OSError):
            if self._busy.exists():
                self._busy.replace(self._idle)
                with self._idle.open("ab") as file:
                    file.write(b"x")
            elif not self.is_proven:
                self._idle.touch()
            deaths = self._idle.stat().st_size
        if deaths >= _MOST_DEATHS and not self.is_proven:
            self._idle.unlink()
            raise ListenpostError(
                f"the agent ended {deaths} times while running it, perhaps for lack of memory"
            )

    @contextmanager
    def _at_risk(self) -> Iterator[None]:
        if self.is_proven:
            yield
            return
        with _MARKING:
            with suppress(OSError):
                self._idle.replace(self._busy)
            try:
                yield
            finally:
                with suppress(OSError):
                    self._busy.replace(self._idle)
