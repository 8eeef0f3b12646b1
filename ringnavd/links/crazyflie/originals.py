"""What the parameters were before we changed them, kept on the disk so that a crash does not lose it."""

import hashlib
import logging
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, FiniteFloat

from ringnavd.common.durable import replace_file

log = logging.getLogger(__name__)


class Stored(BaseModel):
    version: Literal[1] = 1
    values: dict[str, FiniteFloat]


class Originals:
    """One file for each Crazyflie, there only while its parameters are changed. A disk fault costs only the memory."""

    def __init__(self, data_dir: Path, uri: str) -> None:
        self._path = data_dir / "crazyflie-parameters" / f"{hashlib.sha256(uri.encode()).hexdigest()[:16]}.json"

    def load(self) -> dict[str, float]:
        try:
            return Stored.model_validate_json(self._path.read_bytes()).values
        except (OSError, ValueError):
            return {}

    def save(self, values: dict[str, float]) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(self._path, Stored(values=values).model_dump_json().encode())
        except OSError as error:
            log.warning("cannot remember the Crazyflie's parameters in %s: %s", self._path, error.strerror)

    def forget(self) -> None:
        try:
            self._path.unlink(missing_ok=True)
        except OSError as error:
            log.warning("cannot remove %s: %s", self._path, error.strerror)
