"""The place in use: whether it is being searched for or added to, and the disk work that follows from that."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import Executor, Future
from enum import StrEnum
from typing import TYPE_CHECKING

from ringnavd.common.arrays import Pixels
from ringnavd.daemon.feed import Level
from ringnavd.errors import InputError
from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.north import NorthFix
from ringnavd.places.same_camera import reported_up
from ringnavd.places.store import PlaceStore
from ringnavd.places.survey import PlaceView, Survey, Surveyor

if TYPE_CHECKING:
    from ringnavd.places.known_place import KnownPlace
    from ringnavd.places.search import Search

SAVE_EVERY_S, RETRY_AFTER_S = 2.0, 30.0
SAME_NORTH_DEG = 2.0  # setting the heading within this of what it was keeps the views
RELOCK_S = 3.0  # drift correction gets this long to bring back a north that has lapsed

Report = Callable[[str, Level], object]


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

    def __init__(self, name: str, store: PlaceStore, disk: Executor, report: Report, wait: bool) -> None:
        self.name = name  # jobs read it as they run, so renaming is a job like any other
        self.phase = Phase.LOADING
        self.problem: str | None = None
        self.surveyor = Surveyor()
        self.foreign_serial: int | None = None  # a north from before this place was opened, which must not replace it
        self.may_adopt = True  # whether that north may fill it, if it is empty
        self._store, self._disk, self._report, self._wait = store, disk, report, wait
        self._loading: Future[KnownPlace | None] | None = None
        self._known: KnownPlace | None = None
        self._search: Search | None = None
        self._serial: int | None = None
        self._north_at_zero: tuple[HeadingEstimator, float] | None = None  # this place's north, as the heading at yaw 0
        self._lapsed_t: float | None = None
        self._begun_in_this_run = False
        self._survey: Survey | None = None  # the newest, while it is not on the disk
        self._unsaved: dict[PlaceView, Pixels] = {}
        self._saving: tuple[Future[None], Survey] | None = None
        self._saved_t = -math.inf
        self._start_loading()

    def observe(self, estimator: HeadingEstimator, estimate: Estimate) -> None:
        if self._loading and self._loading.done():
            self._take_loaded(self._loading)
        if estimator.north is None:
            self._seek(estimator, estimate)
        if estimator.north:
            self._hold(estimator, estimator.estimate or estimate, estimator.north)
        if self._saving and self._saving[0].done():
            self._take_saved(*self._saving)
        too_soon = 0 <= estimate.t - self._saved_t < (RETRY_AFTER_S if self.problem else SAVE_EVERY_S)
        if self._survey and not (too_soon or self._saving or self._wait):
            self._saved_t = estimate.t
            self.flush()

    def flush(self) -> Future[None] | None:
        """Has whatever is not yet on the disk written."""
        if (survey := self._survey) is None:
            return None
        pictures = dict(self._unsaved)
        self._saving = self._disk.submit(lambda: self._store.save(self.name, survey, pictures)), survey
        return self._saving[0]

    def _seek(self, estimator: HeadingEstimator, estimate: Estimate) -> None:
        self._north_at_zero = None
        if self.phase in (Phase.RESTORED, Phase.REMEMBERING, Phase.IDLE):
            if estimate.state is not State.TRACKING or self._lapsed_t is None or estimate.t < self._lapsed_t:
                self._lapsed_t = estimate.t
            if estimate.t - self._lapsed_t >= RELOCK_S or estimate.state is State.STARTING:
                self.flush()
                self._start_loading()
        if self._known is None:
            return
        if self._search is None or not self._search.is_for(estimator):
            from ringnavd.places.search import Search

            self._search, self.phase, self.problem = Search(self._known, self.name, estimator), Phase.SEARCHING, None
        self._search.name = self.name
        self._search.advance()
        if self._search.change and self.phase is Phase.SEARCHING:
            self._give_up(f"{self._search.change}. Set the heading to remember it afresh")
        if north := estimator.north:
            heading_deg = (estimator.estimate or estimate).heading_deg
            heading = f"{heading_deg:.1f}°, with a sigma of {north.sigma_deg:.1f}°"
            self._report(f'North was restored from the place "{self.name}": the heading is {heading}.', "info")

    def _hold(self, estimator: HeadingEstimator, estimate: Estimate, north: NorthFix) -> None:
        self._lapsed_t = None
        if north.serial == self.foreign_serial:
            if self.phase is Phase.EMPTY and self.may_adopt and north.confirmed:
                self.foreign_serial = None
            elif self.phase is Phase.SEARCHING:
                self.phase, self._known, self._search = Phase.IDLE, None, None
            return
        at_zero_deg, before = estimate.heading_deg + estimate.yaw_deg, self._north_at_zero
        if north.serial != self._serial:
            restored_here = self._search is not None and north.place is not None
            same = before and before[0] is estimator and abs(wrap_deg(at_zero_deg - before[1])) <= SAME_NORTH_DEG
            if not (restored_here or same):
                self._begin_afresh()
        self._serial, self._north_at_zero = north.serial, (estimator, at_zero_deg)
        self._loading = self._known = self._search = None
        # A north that nobody has checked adds no views, or one mistake would be remembered for good.
        self.phase = Phase.REMEMBERING if north.confirmed else Phase.RESTORED
        sight = estimator.sight if north.confirmed and estimate.state is State.TRACKING else None
        if not sight or not self.surveyor.is_due(sight.t, estimate.heading_deg, north.sigma_deg):
            return
        if view := self.surveyor.offer(sight, estimate.heading_deg, north.sigma_deg, reported_up(estimator)):
            self._survey = Survey(estimator.beliefs.lens.picture_camera, estimator.mount, tuple(self.surveyor.views))
            self._unsaved = {old: grey for old, grey in self._unsaved.items() if old in self._survey.views}
            self._unsaved[view] = sight.picture.grey

    def _begin_afresh(self) -> None:
        """The stored headings may be just what the operator is correcting, so none may be restored again."""
        self._disk.submit(self._clear, keep=not self._begun_in_this_run)
        self._begun_in_this_run, self.surveyor, self.problem = True, Surveyor(), None
        self._survey, self._unsaved, self._saving, self._saved_t = None, {}, None, -math.inf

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
        if self._known and not self._survey:
            self.surveyor = Surveyor(self._known.survey.views)

    def _take_saved(self, saving: Future[None], survey: Survey) -> None:
        self._saving = None
        try:
            saving.result()
        except (OSError, InputError) as error:
            if (problem := f"it cannot be saved: {why(error)}") != self.problem:
                self._report(f'The place "{self.name}" cannot be saved: {why(error)}.', "warning")
            self.problem = problem
            return
        self.problem, self._survey = None, None if self._survey is survey else self._survey
        self._unsaved = {view: grey for view, grey in self._unsaved.items() if view not in survey.views}

    def _give_up(self, problem: str) -> None:
        self.phase, self.problem = Phase.UNUSABLE, problem
        self._report(f'North will not be restored from the place "{self.name}": {problem}.', "warning")

    def _load(self) -> KnownPlace | None:
        if (loaded := self._store.load(self.name)) is None:
            return None
        # The matching code is loaded only once there is a place, and here, where the frame loop does not wait for it.
        from ringnavd.places import known_place, search  # noqa: F401

        return known_place.KnownPlace(*loaded)

    def _clear(self, keep: bool) -> None:
        try:
            if keep and self._store.has(self.name):
                kept = self._store.set_aside(self.name)
                self._report(f'The place "{self.name}" starts afresh. What it held is kept as "{kept}".', "info")
            self._store.delete(self.name)
        except (OSError, InputError) as error:
            self._report(f'The place "{self.name}" still holds its earlier north: {why(error)}.', "warning")


def why(error: OSError | InputError) -> str:
    return f"{error.strerror} ({error.filename or 'the data folder'})" if isinstance(error, OSError) else str(error)
