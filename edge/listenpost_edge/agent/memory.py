"""What a device remembers of its releases, and the way back from one."""

from typing import Self

from pydantic import Field

from listenpost_proto.base import Record
from listenpost_proto.heartbeat import MOST_FAILURES
from listenpost_proto.release import Manifest


class Memory(Record):
    """Its manifests were verified when they came, perhaps under an earlier key."""

    serial: int = 0
    current: Manifest | None = None
    # The last one that had another detector.
    previous: Manifest | None = None
    failed: dict[str, int] = Field(default_factory=dict)
    failure: str | None = None
    sample_rate: int | None = None

    def has_given_up(self, manifest: Manifest, role: str = "detector") -> bool:
        return role not in manifest.files or self.failed.get(manifest.files[role].id) == manifest.attempt

    def running(self, manifest: Manifest) -> Self:
        usable = (one for one in (self.current, self.previous) if one and not self.has_given_up(one))
        previous = next((one for one in usable if one.detector != manifest.detector), None)
        return self.model_copy(update={"current": manifest, "previous": previous})

    def giving_up(self, detector: str, attempt: int, cause: str) -> Self:
        others = [one for one in self.failed.items() if one[0] != detector][1 - MOST_FAILURES :]
        return self.model_copy(update={"failed": dict([*others, (detector, attempt)]), "failure": cause})

    def gone_back(self) -> Self:
        """To the previous detector, if there is one, under the current settings."""
        current, previous = self.current, self.previous
        if current is None or previous is None:
            return self
        files = {role: file for role, file in current.files.items() if role != "candidate"}
        changes = {
            "files": files | {"detector": previous.files["detector"]},
            "settings": current.settings.model_copy(update={"thresholds": previous.settings.thresholds}),
            "trial": None,
            "attempt": current.attempt,
        }
        return self.model_copy(update={"current": previous.model_copy(update=changes), "previous": None})
