"""Weights trained on ImageNet, from Hugging Face or from the user's disk."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from listenpost_proto.base import sha256
from listenpost_proto.errors import ListenpostError

WEIGHTS_VARIABLE = "LISTENPOST_WEIGHTS"
RANDOM = "none"
_FILE = "model.safetensors"
_MAX_BYTES = 500 * 2**20


@dataclass(frozen=True)
class Pretrained:
    """With no tensors and no hash, training starts from random weights."""

    name: str
    tensors: dict[str, Tensor]
    sha256: str | None

    def load_into(self, network: nn.Module) -> None:
        """Layers that the network leaves out are passed over."""
        if self.sha256 is None:
            return
        wanted = network.state_dict()
        if any(key not in self.tensors or self.tensors[key].shape != x.shape for key, x in wanted.items()):
            raise ListenpostError(f"The weights are not those of {self.name}. {_advice(self.name)}")
        network.load_state_dict({key: self.tensors[key] for key in wanted})


def find_pretrained(name: str, given: str | None) -> Pretrained:
    """`given` is a file, a folder that holds it, or "none". A download is cached, and then works offline."""
    given = given or os.environ.get(WEIGHTS_VARIABLE)
    if given == RANDOM:
        return Pretrained(name, {}, None)
    path = _in_folder(Path(given), name) if given else _download(name)
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ListenpostError(f"{path} is over {_MAX_BYTES >> 20} MB, too large to be {name}")
        data = path.read_bytes()
        return Pretrained(name, load(data), sha256(data))
    except OSError as error:
        raise ListenpostError(f"Cannot read the weights {path}: {error.strerror}. {_advice(name)}") from None
    except SafetensorError:
        raise ListenpostError(f"{path} is not a safetensors file. {_advice(name)}") from None


def joint_hash(several: Iterable[Pretrained]) -> str | None:
    hashes = "".join(one.sha256 or "" for one in several)
    return sha256(hashes.encode()) if hashes else None


def _in_folder(path: Path, name: str) -> Path:
    """One folder can serve every recipe, with a folder for each network."""
    own = path / name.split("/")[-1]
    return (own if own.is_dir() else path) / _FILE if path.is_dir() else path


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Asking the hub again would wait for a link that a field station lacks, and might change the weights.
    if isinstance(cached := try_to_load_from_cache(name, _FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(name, _FILE))
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        raise ListenpostError(
            f"Cannot download the pretrained weights {name} ({type(error).__name__}). {_advice(name)} "
            "The recipe quick needs none."
        ) from None


def _advice(name: str) -> str:
    return (
        f"Save https://huggingface.co/{name}/resolve/main/{_FILE} as FOLDER/{name.split('/')[-1]}/{_FILE}, "
        f"and name FOLDER with --weights or in {WEIGHTS_VARIABLE}."
    )
