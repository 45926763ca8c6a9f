"""The files that releases name, and handing them out."""

from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path

from sqlalchemy import select, union

from listenpost_proto.base import sha256
from listenpost_proto.release import CHUNK_BYTES, Chunk, Pull, ReleaseFile
from listenpost_proto.wire import MalformedError

from ..study import Study
from ..training.tables import DetectorRow
from .tables import Release, Rollout


@cache
def speech_model_path() -> Path:
    # Found without importing its package, which would import torch.
    return Path(str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")))


@cache
def speech_file() -> ReleaseFile:
    model = speech_model_path().read_bytes()
    return ReleaseFile(sha256=sha256(model), size=len(model))


def read_chunk(study: Study, pull: Pull) -> Chunk:
    if pull.sha256 == speech_file().sha256:
        with speech_model_path().open("rb") as file:
            file.seek(min(pull.offset, speech_file().size))
            return Chunk(**dict(pull), data=file.read(CHUNK_BYTES))
    offset = min(pull.offset, _released_size(study, pull.sha256))
    return Chunk(**dict(pull), data=study.storage.read(pull.sha256, offset, CHUNK_BYTES))


@lru_cache(maxsize=32)
def _released_size(study: Study, digest: str) -> int:
    """Storage also holds clips, so only detectors that went out may be pulled. A refusal is not cached."""
    went_out = union(select(Release.detector_id), select(Rollout.detector_id))
    with study.read() as session:
        size = session.scalar(
            select(DetectorRow.size).filter_by(sha256=digest).where(DetectorRow.id.in_(went_out))
        )
    if size is None:
        raise MalformedError("it asked for a file that is in no release")
    return size
