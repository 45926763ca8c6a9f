"""Finds rare animal calls in continuous recordings. `train` makes a detector and `scan` runs it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from listenpost_proto.errors import ListenpostError

from .extras import naming_the_missing_extra

if TYPE_CHECKING:
    from listenpost_models.panel.files import agreement, consensus

    from .batch_training import train_on_batch
    from .evaluating import evaluate
    from .scanning import scan
    from .searching import search
    from .training import train

__all__ = [
    "ListenpostError",
    "agreement",
    "consensus",
    "evaluate",
    "scan",
    "search",
    "train",
    "train_on_batch",
]

# Imported on first use, so that the command starts without the numerical libraries.
_HOMES = {
    "agreement": "listenpost_models.panel.files",
    "consensus": "listenpost_models.panel.files",
    "evaluate": "listenpost.evaluating",
    "scan": "listenpost.scanning",
    "search": "listenpost.searching",
    "train": "listenpost.training",
    "train_on_batch": "listenpost.batch_training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'listenpost' has no attribute {name!r}")
    with naming_the_missing_extra():
        return getattr(import_module(_HOMES[name]), name)
