"""Training on a batch that was downloaded from a server."""

import logging
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from listenpost_models.catalogue import Setting
from listenpost_models.learning.batch import recipes_with, unpack
from listenpost_models.outputs import Outputs
from listenpost_models.training import train_detector
from listenpost_proto.errors import ListenpostError

from .paths import AnyPath
from .training import Trained, write_trained

log = logging.getLogger(__name__)


def train_on_batch(
    batch: AnyPath,
    output: AnyPath,
    *,
    recipe: str | None = None,
    weights: AnyPath | None = None,
    seed: int | None = None,
    steps: int | None = None,
    settings: Mapping[str, Setting] | None = None,
    progress: Callable[[float], None] = lambda share: None,
    note: Callable[[str], None] = log.info,
    warn: Callable[[str], None] = log.warning,
) -> Trained:
    """As the server would, unless the options say otherwise. The card names the batch for the server."""
    outputs = Outputs(Path(output))
    unreadable: dict[Path, str] = {}

    def leave_out(path: Path, cause: str) -> None:
        unreadable[Path(path.name)] = cause
        warn(f"Left out the clip {path.name[:12]}: {cause}")

    # Beside the output, as the system's temporary folder is often small.
    with tempfile.TemporaryDirectory(prefix=".batch-", dir=outputs.detector.parent) as folder:
        files = unpack(Path(batch), Path(folder))
        frozen = files.batch
        recipe = recipe or frozen.recipe
        if recipe not in (recipes := recipes_with(frozen.front_end)):
            raise ListenpostError(f"This batch can be trained with: {', '.join(recipes)}.")
        for digest in files.damaged:
            leave_out(files.path(digest), "it is missing from the batch, or damaged")
        labelled, unlabelled = (
            [clip.in_storage(files) for clip in clips if clip.sha256 not in files.damaged]
            for clips in (frozen.clips, frozen.unlabelled)
        )
        note(f"Batch {files.id[:8]}: {len(labelled)} labelled clip(s), recipe {recipe}")
        outcome = train_detector(
            labelled,
            frozen.targets,
            frozen.front_end,
            unlabelled=unlabelled,
            recipe=recipe,
            settings={**frozen.settings, **(settings or {}), **({"steps": steps} if steps else {})},
            weights=str(weights) if weights else None,
            seed=seed or 0,
            batch=files.id,
            progress=progress,
            note=note,
            unreadable=leave_out,
        )
        return write_trained(outputs, outcome, unreadable)
