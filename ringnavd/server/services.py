"""What the server needs from the rest of the daemon."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ringnavd.daemon.controls import Controls
from ringnavd.daemon.feed import Feed


class Calibration(Protocol):
    """A lens calibration from the live picture. Safe from any thread. All but `status` may wait, and may refuse."""

    def status(self) -> dict[str, Any]:
        """Returns at once.

        phase:    idle, collecting, solving, done, failed or applied
        progress: 0 to 1, within `collecting` and `solving`
        advice:   a sentence for the operator: what to do now, why it failed, or where the lens was saved
        result:   null until `done`; then fov_deg, fov_sigma_deg, fx, fy, cx, cy, width and height
        """

    def start(self) -> None: ...

    def cancel(self) -> None:
        """Back to `idle` from any phase, dropping a result that was not applied."""

    def apply(self) -> None:
        """Use the lens that was found, and keep it for later runs."""


class Places(Protocol):
    """Safe from any thread. All but `status` may wait for the disk, and may refuse."""

    def status(self) -> dict[str, Any] | None: ...

    def listing(self) -> list[dict[str, Any]]: ...

    def choose(self, name: str) -> None: ...

    def rename(self, name: str, new_name: str) -> None: ...

    def delete(self, name: str) -> None: ...


@dataclass(frozen=True)
class Services:
    feed: Feed
    controls: Controls
    data_dir: Path  # holds logs/, recordings/ and, by default, the token
    metrics: Callable[[], bytes]  # the body of /metrics
    log_in_use: Callable[[], Path | None] = lambda: None  # this run's entry in logs/, which cannot be deleted
    calibration: Calibration | None = None
    places: Places | None = None
