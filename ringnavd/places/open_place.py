"""The place in use: whether it is being searched for, added to or left alone."""

from __future__ import annotations

from concurrent.futures import Executor, Future
from contextlib import suppress
from enum import StrEnum
from typing import TYPE_CHECKING

from ringnavd.errors import InputError
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.north import NorthFix
from ringnavd.places.gathering import Gathering, Report
from ringnavd.places.north_trail import NorthTrail
from ringnavd.places.store import PlaceStore, why

if TYPE_CHECKING:
    from ringnavd.places.known_place import KnownPlace
    from ringnavd.places.search import Search

RELOCK_S = 3.0  # drift correction gets this long to bring back a north that has lapsed


class Phase(StrEnum):
    EMPTY = "empty"
    LOADING = "loading"
    SEARCHING = "searching"
    UNUSABLE = "unusable"
    RESTORED = "restored"
    REMEMBERING = "remembering"
    IDLE = "idle"  # north is set, but is not this place's


class OpenPlace:
    """Not thread-safe. `disk` runs its jobs one at a time and in order, and nothing here waits for it unless `wait`."""

    def __init__(
        self, name: str, store: PlaceStore, trail: NorthTrail, disk: Executor, report: Report, wait: bool
    ) -> None:
        self.name = name
        self.phase = Phase.LOADING
        self.gathering = Gathering(lambda: self.name, store, trail, disk, report, wait)
        self.may_adopt = True  # whether a north from before it was opened may fill it, if it is empty
        self._store, self._trail, self._disk, self._report, self._wait = store, trail, disk, report, wait
        self._earlier_serial = trail.serial  # of that north, which must not replace it
        self._serial: int | None = None  # of the last north that was this place's
        self._loading: Future[KnownPlace | None] | None = None
        self._known: KnownPlace | None = None
        self._search: Search | None = None
        self._why_unusable: str | None = None
        self._told: set[str] = set()  # hindrances
        self._lapsed_t: float | None = None
        self._start_loading()

    @property
    def problem(self) -> str | None:
        if self.phase is Phase.UNUSABLE:
            return self._why_unusable
        search = self._search if self.phase is Phase.SEARCHING else None
        return (search and search.hindrance) or self.gathering.problem

    @property
    def views(self) -> int:
        return len(self.gathering.surveyor.views)

    def observe(self, estimator: HeadingEstimator, estimate: Estimate) -> None:
        if self._loading and self._loading.done():
            self._take_loaded(self._loading)
        if estimator.north is None:
            self._seek(estimator, estimate)
        if estimator.north:
            self._hold(estimator, estimator.estimate or estimate, estimator.north)
        self.gathering.save_if_due(estimate.t)

    def _seek(self, estimator: HeadingEstimator, estimate: Estimate) -> None:
        self._trail.lapse()
        if self.phase in (Phase.RESTORED, Phase.REMEMBERING, Phase.IDLE):
            if estimate.state is not State.TRACKING or self._lapsed_t is None or estimate.t < self._lapsed_t:
                self._lapsed_t = estimate.t
            if estimate.t - self._lapsed_t >= RELOCK_S or estimate.state is State.STARTING:
                self.gathering.flush()
                self._start_loading()
        if self._known is None:
            return
        if self._search is None or not self._search.is_for(estimator):
            from ringnavd.places.search import Search

            self._search, self.phase = Search(self._known, self.name, estimator), Phase.SEARCHING
        self._search.name = self.name
        self._search.advance()
        if (hindrance := self._search.hindrance) and hindrance not in self._told and not self._search.change:
            self._told.add(hindrance)
            self._report(f'Looking for the place "{self.name}", but {hindrance}.', "warning")
        if self._search.change and self.phase is Phase.SEARCHING:
            self._give_up(f"{self._search.change}. Set the heading to remember it afresh")
        if north := estimator.north:
            heading_deg = (estimator.estimate or estimate).heading_deg
            heading = f"{heading_deg:.1f}°, with a sigma of {north.sigma_deg:.1f}°"
            self._report(f'North was restored from the place "{self.name}": the heading is {heading}.', "info")

    def _hold(self, estimator: HeadingEstimator, estimate: Estimate, north: NorthFix) -> None:
        self._lapsed_t = None
        self._trail.follow(estimator, estimate, north)
        if north.serial != self._serial and not self._take_north(north):
            return
        self._serial = north.serial
        self._loading = self._known = self._search = None
        # A north that nobody has checked adds no views, or one mistake would be remembered for good.
        self.phase = Phase.REMEMBERING if north.confirmed else Phase.RESTORED
        if north.confirmed and estimate.state is State.TRACKING:
            self.gathering.gather(estimator, estimate, north)

    def _take_north(self, north: NorthFix) -> bool:
        """Whether it is now this place's."""
        if self._loading and self._trail.has_ties:  # north may have come from here
            return False
        views, is_new = self.gathering.surveyor.views, north.serial != self._earlier_serial
        if is_new and self._search and north.place is not None:
            self._trail.tie(views, 0.0)
        if self._trail.offset_deg(views) is not None:
            return True
        if is_new or (self.phase is Phase.EMPTY and self.may_adopt and north.confirmed):
            self.gathering.begin_afresh()
            return True
        if self.phase is Phase.SEARCHING:
            self.phase, self._known, self._search = Phase.IDLE, None, None
        return False

    def _start_loading(self) -> None:
        self.phase, self._loading = Phase.LOADING, self._disk.submit(self._load)
        if self._wait:
            self._take_loaded(self._loading)

    def _take_loaded(self, loading: Future[KnownPlace | None]) -> None:
        self._loading = None
        try:
            self._known = loading.result()
        except (OSError, InputError) as error:
            self._give_up(why(error))
            return
        self.phase = Phase.SEARCHING if self._known else Phase.EMPTY
        if self._known:
            self.gathering.resume(self._known.survey.views)

    def _give_up(self, problem: str) -> None:
        self.phase, self._why_unusable = Phase.UNUSABLE, problem
        self._report(f'North will not be restored from the place "{self.name}": {problem}.', "warning")

    def _load(self) -> KnownPlace | None:
        self.gathering.finish_setting_aside()
        with suppress(OSError):  # a disk that cannot be written can still restore north
            self._store.unmark(self.name)
        if (loaded := self._store.load(self.name)) is None:
            return None
        # The matching code is loaded only once there is a place, and here, where the frame loop does not wait for it.
        from ringnavd.places import known_place, search  # noqa: F401

        return known_place.KnownPlace(*loaded)
