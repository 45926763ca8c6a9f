"""Telling whether a clip holds human speech, with the Silero voice activity model from the release."""

from collections.abc import Iterator

import numpy as np
import soxr

from listenpost_proto.errors import ListenpostError
from listenpost_proto.spans import Span

from .clips import Source
from .detector import open_session
from .frontend import Floats

_RATE = 16000
_WINDOW = 512
_CONTEXT = 64
_WINDOWS_A_BLOCK = 64
# A word that the clip cuts short is judged whole.
MARGIN_S = 0.5
_HIGH_PASS_HZ = 150
_LEVEL = 0.05
# Single windows fire on whales and birds; speech lasts. Eight windows are 256 ms.
_RUN = 8
_THRESHOLD = 0.5


class SpeechFilter:
    def __init__(self, model: bytes) -> None:
        try:
            self._session = open_session(model)
            self._is_speech(np.zeros(_RATE, np.float32))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ListenpostError(f"its speech model cannot run here: {error}"[:400]) from None

    def holds_speech(self, source: Source, channel: int, span: Span) -> bool:
        first, stop = (
            round(max(0, time) * source.sample_rate) for time in (span[0] - MARGIN_S, span[1] + MARGIN_S)
        )
        samples = source.read(first, stop)[:, channel].astype(np.float32)
        return self._is_speech(_prepare(soxr.resample(samples, source.sample_rate, _RATE)))

    def _is_speech(self, samples: Floats) -> bool:
        run = 0
        for chance in self._chances(samples):
            run = run + 1 if chance > _THRESHOLD else 0
            if run == _RUN:
                return True
        return False

    def _chances(self, samples: Floats) -> Iterator[float]:
        """Of speech, in each whole window. The model's state is carried from one block to the next."""
        starts = np.arange(len(samples) // _WINDOW) * _WINDOW
        samples = np.pad(samples, (_CONTEXT, 0))
        hidden = cell = np.zeros((1, 1, 128), np.float32)
        for first in range(0, len(starts), _WINDOWS_A_BLOCK):
            windows = samples[starts[first : first + _WINDOWS_A_BLOCK, None] + np.arange(_CONTEXT + _WINDOW)]
            chances, hidden, cell = self._session.run(None, {"input": windows, "h": hidden, "c": cell})
            yield from chances.ravel().tolist()


def _prepare(samples: Floats) -> Floats:
    """Without rumble and at one level, so that neither wind nor gain decides."""
    size = (len(samples) // 4096 + 2) * 4096
    ratio = (np.fft.rfftfreq(size, 1 / _RATE) / _HIGH_PASS_HZ) ** 8
    filtered = np.fft.irfft(np.fft.rfft(samples - samples.mean(), size) * ratio / (1 + ratio), size)
    filtered = filtered[: len(samples)]
    return np.asarray(filtered * _LEVEL / max(filtered.std(), 1e-12), np.float32)
