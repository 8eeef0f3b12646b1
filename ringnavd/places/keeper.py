"""What `run` and `replay` use: keeps north in one place at a time, and carries out the operator's requests."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

from ringnavd.daemon.controls import RefusedError
from ringnavd.errors import InputError
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.north import NorthFix
from ringnavd.places.gathering import Report
from ringnavd.places.north_trail import NorthTrail
from ringnavd.places.open_place import OpenPlace, Phase
from ringnavd.places.store import PlaceStore, checked_name, why

LIVE_DEFAULT = "default"
PRACTICE_DEFAULT = "practice"  # so that the simulator and footage do not replace a real place
SUMMARIES = {
    Phase.EMPTY: 'Nothing is remembered of "{name}". Set the heading, then turn a full circle.',
    Phase.LOADING: 'Reading "{name}".',
    Phase.SEARCHING: 'Looking for "{name}", to restore north.',
    Phase.UNUSABLE: 'North cannot be restored from "{name}": {problem}.',
    Phase.RESTORED: 'North was restored from "{name}". Check the heading, and confirm it.',
    Phase.REMEMBERING: 'Remembering north in "{name}".',
    Phase.IDLE: '"{name}" was chosen after north was set, so it stays as it is until the heading is set again.',
}
UNRESTORED = {  # at the end of a replay
    Phase.EMPTY: 'North was not restored: nothing is remembered of the place "{name}".',
    Phase.SEARCHING: 'North is unset at the end: the place "{name}" was not recognised.',
}

Result = TypeVar("Result")
log = logging.getLogger("ringnavd")


class PlaceKeeper:
    """Runs inside `with`. `observe` belongs to the frame loop, and the rest to any thread.

    With `wait`, for replaying, the place is read before the first frame and is whole after the last, and a failure to
    write it is raised. Otherwise the frame loop never waits for the disk.
    """

    def __init__(self, data_dir: Path, name: str | None, report: Report, wait: bool = False, live: bool = True) -> None:
        self._store, self._report, self._wait = PlaceStore(data_dir / "places"), report, wait
        self._given = None if name is None else checked_name(name)
        self._default = LIVE_DEFAULT if live else PRACTICE_DEFAULT
        self._disk = ThreadPoolExecutor(1, "places")
        self._lock = threading.Lock()  # never held while the disk is waited for, but with `wait`
        self._place: OpenPlace | None = None
        self._north: NorthFix | None = None
        self._trail = NorthTrail()

    def __enter__(self) -> Self:
        self._open(self._given or self._store.chosen(self._default))
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._lock:
            place, self._place = self._place, None
            saving = place and place.gathering.flush()
        self._disk.shutdown()
        if place and saving and isinstance(error := saving.exception(), OSError | InputError):
            message = f'"{place.name}" cannot be saved: {why(error)}'
            if self._wait and not failure:
                raise InputError(f"the place {message}")
            self._report(f"The place {message}.", "warning")
        elif place and saving and self._wait:
            self._report(f'The place "{place.name}" now holds {place.views} views.', "info")
        elif place and self._wait and not failure and place.phase in UNRESTORED:
            self._report(UNRESTORED[place.phase].format(name=place.name), "info")

    def observe(self, estimator: HeadingEstimator) -> None:
        """Call after each frame, and before its estimate is used: north may have been restored in it."""
        with self._lock:
            try:
                if self._place and estimator.estimate:
                    self._place.observe(estimator, estimator.estimate)
            except Exception:  # a fault here must not stop the heading
                if self._wait:
                    raise
                self._place = None
                log.exception("Places failed, and are off until the next start")
            self._north = estimator.north

    def status(self) -> dict[str, Any] | None:
        """Returns at once. None while it is not running."""
        if (place := self._place) is None:
            return None
        phase, problem = place.phase, place.problem
        summary = SUMMARIES[phase].format(name=place.name, problem=problem)
        if phase is Phase.REMEMBERING and self._north and self._north.place:
            summary = f'North was restored from "{self._north.place}", and confirmed. {summary}'
        if problem and phase is not Phase.UNUSABLE:
            summary = f"{summary[:-1]}, but {problem}."
        elif phase is Phase.SEARCHING:
            summary = f"{summary} Turning the vehicle helps."
        return {"name": place.name, "phase": phase, "views": place.views, "problem": problem, "summary": summary}

    def listing(self) -> list[dict[str, Any]]:
        stored, name = self._on_disk(self._store.listing), self._running().name
        return [place._asdict() | {"in_use": place.name == name} for place in stored]

    def choose(self, name: str) -> None:
        """Use this place, stored or new, from now on and at later starts. North stays as it is."""
        checked_name(name)
        self._on_disk(lambda: self._store.choose(name, self._default))
        if name != self._running().name:
            self._open(name)
        self._report(f'The place is now "{name}".{self._overruled(name)}', "info")

    def rename(self, name: str, new_name: str) -> None:
        place = self._running()

        def job() -> bool:
            self._require(name)
            if new_name in self._names() or (new_name == place.name and place.views):
                raise RefusedError(f'there is already a place called "{new_name}"')
            self._store.rename(name, new_name)
            if in_use := place.name == name:
                place.name = new_name
                self._store.choose(new_name, self._default)
            return in_use

        checked_name(new_name)
        was_in_use = self._on_disk(job)
        if not was_in_use and new_name == place.name:
            self._open(new_name)
        note = self._overruled(new_name) if was_in_use else ""
        self._report(f'The place "{name}" is now called "{new_name}".{note}', "info")

    def delete(self, name: str) -> None:
        """For good. If it is in use, nothing more is remembered until the heading is set again."""

        def claim() -> None:
            self._require(name)
            self._store.unmark(name)  # or it could rejoin its place before the next job deletes it

        self._on_disk(claim)
        with self._lock:
            deleting = self._disk.submit(self._store.delete, name)
            if name == self._running().name:
                self._place = self._new_place(name)
                self._place.may_adopt = False
        self._on_disk(deleting.result)
        self._report(f'Deleted the place "{name}".', "info")

    def _open(self, name: str) -> None:
        with self._lock:
            if self._place and self._place.name != name:
                self._place.gathering.flush()
            self._place = self._new_place(name)

    def _new_place(self, name: str) -> OpenPlace:
        return OpenPlace(name, self._store, self._trail, self._disk, self._report, self._wait)

    def _running(self) -> OpenPlace:
        if self._place is None:
            raise RefusedError("places are not running")
        return self._place

    def _on_disk(self, job: Callable[[], Result]) -> Result:
        self._running()
        try:
            return self._disk.submit(job).result()
        except OSError as error:
            raise RefusedError(f"the places cannot be read or changed: {why(error)}") from None

    def _names(self) -> list[str]:
        return [place.name for place in self._store.listing()]

    def _require(self, name: str) -> None:
        if name not in self._names():
            raise InputError(f"no place called {name[:60]!r} is stored")

    def _overruled(self, name: str) -> str:
        return f' At the next start, the options name "{self._given}".' if self._given not in (None, name) else ""
