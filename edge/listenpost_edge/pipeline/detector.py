"""A detector file, opened and ready to score frames."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from listenpost_proto.base import ID_LENGTH, sha256
from listenpost_proto.card import CARD_KEY, MAX_DETECTOR_BYTES, parse_card
from listenpost_proto.errors import ListenpostError

from .framing import to_inputs
from .frontend import Floats

# The graph maps "frames" (n, columns, bands) to "logits" (n, targets).
INPUT_NAME = "frames"
OUTPUT_NAME = "logits"
# Frames a call: more would push the layers' outputs out of the processor's cache.
_BATCH = 18

Scores = NDArray[np.float64]


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    """One thread: cores are better spent on separate recordings, and idle threads spin."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def to_scores(logits: Scores | Floats) -> Scores:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.exp(-np.logaddexp(0, -logits)))


class Detector:
    """Opening one tries it, so a detector that exists can run here."""

    def __init__(self, model: bytes, name: str = "The detector") -> None:
        self.model = model
        self.id = sha256(model)[:ID_LENGTH]
        try:
            self._session = open_session(model)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ListenpostError(f"{name} is not an ONNX file that can run here: {error}"[:400]) from None
        card = self._session.get_modelmeta().custom_metadata_map.get(CARD_KEY)
        if card is None:
            raise ListenpostError(f"{name} has no card. Detectors come from `listenpost train`.")
        try:
            self.card = parse_card(card)
            self._try_out()
        except ListenpostError as error:
            raise ListenpostError(f"{name} cannot be used: {error}") from None

    @classmethod
    def load(cls, path: Path) -> Detector:
        try:
            if path.stat().st_size > MAX_DETECTOR_BYTES:
                raise ListenpostError(
                    f"{path} is over the limit of {MAX_DETECTOR_BYTES >> 20} MB for detectors"
                )
            return cls(path.read_bytes(), str(path))
        except OSError as error:
            raise ListenpostError(f"Cannot read the detector {path}: {error.strerror}") from None

    def score(self, frames: Floats) -> Scores:
        """Scores (n, targets) of a framer's frames. Double precision keeps confident frames in order."""
        logits = np.empty((len(frames), len(self.card.targets)))
        for first in range(0, len(frames), _BATCH):
            inputs = to_inputs(frames[first : first + _BATCH], self.card.front_end)
            logits[first : first + _BATCH] = self.run(inputs)
        return to_scores(logits)

    def run(self, inputs: Floats) -> Floats:
        logits: Floats = self._session.run([OUTPUT_NAME], {INPUT_NAME: inputs})[0]
        return logits

    def _try_out(self) -> None:
        shape = (2, self.card.front_end.columns, self.card.front_end.bands)
        try:
            logits = self.run(np.sin(np.arange(np.prod(shape), dtype=np.float32)).reshape(shape))
        except Exception as error:
            raise ListenpostError(
                f"its network does not take what its card describes: {error}"[:400]
            ) from None
        if logits.shape != (2, len(self.card.targets)) or not np.isfinite(logits).all():
            raise ListenpostError("its network does not give one finite score for each target on its card")
