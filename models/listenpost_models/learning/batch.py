"""A batch: a frozen list of clips and labels, and the ZIP file in which it leaves the server."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import ValidationError

from listenpost_proto.base import ID_LENGTH, Id, Name, Record, Sha256, sha256
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError, explain
from listenpost_proto.files import Pipe
from listenpost_proto.labels import Label, ReviewedSpan

from ..catalogue import RECIPES, Setting
from ..material import LabelledAudio

VERSION = 1
_LIST, _AUDIO = "batch.json", "audio"
_MAX_LIST_BYTES = 2**30
_PIECE_BYTES = 2**20


class Files(Protocol):
    def path(self, digest: str) -> Path: ...


class LabelledClip(Record):
    """Times count from the clip's start."""

    clip: Id
    sha256: Sha256
    recording: Id
    group: Id
    labels: tuple[Label, ...]
    reviewed: tuple[ReviewedSpan, ...]
    is_picked: bool = False

    def in_storage(self, storage: Files) -> LabelledAudio:
        path = storage.path(self.sha256)
        return LabelledAudio(path, self.recording, self.group, self.labels, self.reviewed, self.is_picked)


class _Versioned(Record):
    version: int = VERSION


class Batch(_Versioned):
    targets: tuple[Name, ...]
    front_end: FrontEnd
    recipe: Name
    settings: dict[Name, Setting]
    clips: tuple[LabelledClip, ...]
    unlabelled: tuple[LabelledClip, ...]
    # The other side of the split. None of its audio is among the clips.
    test_groups: tuple[Id, ...]

    @property
    def digests(self) -> list[str]:
        return sorted({clip.sha256 for clip in (*self.clips, *self.unlabelled)})


@dataclass(frozen=True)
class Unpacked:
    """`damaged` names the files that are missing or have changed, which are not in `folder`."""

    id: str
    batch: Batch
    folder: Path
    damaged: list[str]

    def path(self, digest: str) -> Path:
        return self.folder / digest


def recipes_with(front_end: FrontEnd) -> list[str]:
    if front_end.version == "mel-1":
        return ["quick", "best"]
    return [name for name in RECIPES if front_end.version.startswith(name)]


def pack(listed: bytes, files: Files) -> Iterator[bytes]:
    """The ZIP file of the batch with this JSON, a megabyte at a time. Files are named by hash alone."""
    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_LIST), listed, zipfile.ZIP_DEFLATED)
        for digest in Batch.model_validate_json(listed).digests:
            try:
                source = files.path(digest).open("rb")
            except FileNotFoundError:
                continue  # Training says so, and goes on without it.
            with source, archive.open(f"{_AUDIO}/{digest}", "w", force_zip64=True) as member:
                while piece := source.read(_PIECE_BYTES):
                    member.write(piece)
                    yield pipe.take()
    yield pipe.take()


def unpack(path: Path, folder: Path) -> Unpacked:
    """Copy a batch's audio to `folder`, from its ZIP file or from the folder that a browser made of that."""
    try:
        with ExitStack() as stack:
            top = path if path.is_dir() else zipfile.Path(stack.enter_context(zipfile.ZipFile(path)))
            root = next((one for one in (top, *top.iterdir()) if (one / _LIST).is_file()), None)
            if root is None:
                raise ListenpostError(f"{path} is not a batch: it holds no {_LIST}.")
            with (root / _LIST).open("rb") as file:
                listed = file.read(_MAX_LIST_BYTES)
            if _Versioned.model_validate_json(listed).version > VERSION:
                raise ListenpostError(f"{path} is from a newer Listenpost; upgrade to train on it.")
            batch = Batch.model_validate_json(listed)
            damaged = [x for x in batch.digests if not _copy(root / _AUDIO / x, folder / x)]
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError:
        raise ListenpostError(f"{path} is not a whole ZIP file. Download the batch again.") from None
    except ValidationError as error:
        raise ListenpostError(f"The {_LIST} in {path} is damaged ({explain(error)})") from None
    except OSError as error:
        raise ListenpostError(f"Cannot unpack the batch {path}: {error.strerror}") from None
    return Unpacked(sha256(listed)[:ID_LENGTH], batch, folder, damaged)


def _copy(source: Path | zipfile.Path, copy: Path) -> bool:
    """Whether it is there, and is what its name says."""
    try:
        with source.open("rb") as file, copy.open("w+b") as written:
            shutil.copyfileobj(file, written)
            written.seek(0)
            if hashlib.file_digest(written, "sha256").hexdigest() == copy.name:
                return True
    except FileNotFoundError, zipfile.BadZipFile, zlib.error:
        pass
    copy.unlink(missing_ok=True)
    return False
