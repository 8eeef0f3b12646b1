"""Remembers which boot of the autopilot has been sent yaw, since ArduPilot takes north only once in each."""

import logging
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, FiniteFloat

from ringnavd.common.boot_id import boot_id
from ringnavd.common.durable import replace_file
from ringnavd.links.forwarding.true_north import Fed

SAME_BOOT_S = 3.0  # how far the autopilot's moment of booting may seem to move, through delays and drift
# On one battery, the autopilot boots a few seconds before this computer's clock starts. One that is older than this
# has outlived a restart of the computer.
BOOTS_WITH_US_S = 30.0

log = logging.getLogger(__name__)


class StoredBoot(BaseModel):
    version: Literal[1] = 1
    computer_boot_id: str
    booted_s: FiniteFloat  # the autopilot's, on that boot's `time.monotonic()`
    took_north: bool


class FedBoot:
    """One small file, written at most twice for each north. A disk fault costs only the memory."""

    def __init__(self, data_dir: Path) -> None:
        self._path, self._boot_id = data_dir / "autopilot-boot.json", boot_id()
        try:
            self._stored: StoredBoot | None = StoredBoot.model_validate_json(self._path.read_bytes())
        except (OSError, ValueError):
            self._stored = None

    def recall(self, booted_s: float) -> Fed:
        """What an autopilot that booted then may have had."""
        if (stored := self._stored) is None:
            return Fed.NOTHING
        if stored.computer_boot_id != self._boot_id:
            return Fed.SOME_YAW if booted_s < -BOOTS_WITH_US_S else Fed.NOTHING
        if abs(booted_s - stored.booted_s) <= SAME_BOOT_S:
            return Fed.NORTH if stored.took_north else Fed.SOME_YAW
        return Fed.SOME_YAW if booted_s < stored.booted_s else Fed.NOTHING

    def note(self, booted_s: float, took_north: bool) -> None:
        """Call it for each sample."""
        stored = self._stored
        known = stored and (stored.computer_boot_id, stored.took_north) == (self._boot_id, took_north)
        if stored and known and abs(booted_s - stored.booted_s) <= SAME_BOOT_S:
            return
        self._stored = StoredBoot(computer_boot_id=self._boot_id, booted_s=booted_s, took_north=took_north)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(self._path, self._stored.model_dump_json().encode())
        except OSError as error:
            log.warning("cannot remember the autopilot's boot in %s: %s", self._path, error.strerror)
