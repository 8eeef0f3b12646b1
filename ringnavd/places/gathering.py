"""One survey as it grows: its views, their saving, and the return of an earlier survey that agrees with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from contextlib import suppress
from typing import TYPE_CHECKING

from ringnavd.common.arrays import Pixels
from ringnavd.daemon.feed import Level
from ringnavd.errors import InputError
from ringnavd.heading.estimate import Estimate
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.north import NorthFix
from ringnavd.places.north_trail import MAX_OFFSET_DEG, NorthTrail
from ringnavd.places.same_camera import reported_up
from ringnavd.places.set_aside import kept, set_aside
from ringnavd.places.store import PlaceStore, why
from ringnavd.places.survey import PlaceView, Survey, Surveyor, turned

if TYPE_CHECKING:
    from ringnavd.places.comparison import Agreeing

SAVE_EVERY_S, RETRY_AFTER_S = 2.0, 30.0
COMPARE_AT_VIEWS = (4, 12, 32, 96)

Report = Callable[[str, Level], object]


class Gathering:
    """`disk` and `wait` are as for OpenPlace. `name` is asked as each job runs, so renaming is a job like any other."""

    def __init__(
        self, name: Callable[[], str], store: PlaceStore, trail: NorthTrail, disk: Executor, report: Report, wait: bool
    ) -> None:
        self.surveyor = Surveyor()
        self.problem: str | None = None  # why it cannot be saved
        self._name, self._store, self._trail = name, store, trail
        self._disk, self._report, self._wait = disk, report, wait
        self._survey: Survey | None = None  # the newest, while it is not on the disk
        self._unsaved: dict[int, Pixels | bytes] = {}  # by checksum
        self._saving: tuple[Future[None], Survey] | None = None
        self._saved_t = -math.inf
        self._compare_at_views: list[int] = []
        self._refuted: set[str] = set()
        self._comparing: Future[Agreeing | None] | None = None
        self._rejoining: Future[Survey | None] | None = None  # no views are added until it is done
        self._before_rejoining = self.surveyor
        self._must_set_aside = False  # the disk's thread alone uses it

    def resume(self, stored: Iterable[PlaceView]) -> None:
        if not self._survey:
            self.surveyor = Surveyor(stored)

    def begin_afresh(self) -> None:
        """The stored headings may be just what the operator is correcting, so none may be restored again."""
        self._disk.submit(self._set_aside, self.flush())
        self.surveyor, self.problem = Surveyor(), None
        self._survey, self._unsaved, self._saving, self._saved_t = None, {}, None, -math.inf
        self._compare_at_views, self._refuted = list(COMPARE_AT_VIEWS), set()
        self._comparing = self._rejoining = None

    def gather(self, estimator: HeadingEstimator, estimate: Estimate, north: NorthFix) -> None:
        if self._comparing and self._comparing.done():
            self._take_compared(self._comparing, estimator)
        if self._rejoining:
            if not self._rejoining.done():
                return
            self._take_rejoined(self._rejoining)
        sight = estimator.sight
        if not sight or not self.surveyor.is_due(sight.t, estimate.heading_deg, north.sigma_deg):
            return
        offset_deg = self._trail.offset_deg(self.surveyor.views) or 0.0
        view = self.surveyor.offer(sight, estimate.heading_deg, north.sigma_deg, reported_up(estimator), offset_deg)
        if view is None:
            return
        self._survey = self._tied_survey(estimator, offset_deg)
        pictures = self._unsaved | {view.checksum: sight.picture.grey}
        self._unsaved = {one.checksum: pictures[one.checksum] for one in self._survey.views if one.checksum in pictures}
        if self._compare_at_views and len(self.surveyor.views) >= self._compare_at_views[0] and not self._comparing:
            del self._compare_at_views[0]
            self.flush()
            self._comparing = self._disk.submit(self._compare, self._refuted)
            if self._wait:
                self._take_compared(self._comparing, estimator)

    def save_if_due(self, t: float) -> None:
        if self._wait:
            return
        if self._saving and self._saving[0].done():
            self._take_saved(*self._saving)
        too_soon = 0 <= t - self._saved_t < (RETRY_AFTER_S if self.problem else SAVE_EVERY_S)
        if self._survey and not (too_soon or self._saving):
            self._saved_t = t
            self.flush()

    def flush(self) -> Future[None] | None:
        """Has whatever is not yet on the disk written."""
        if (survey := self._survey) is None:
            return None
        self._saving = self._disk.submit(self._save, survey, dict(self._unsaved), self._rejoining), survey
        return self._saving[0]

    def finish_setting_aside(self) -> None:
        """For each job that reads or writes the place. It raises while the survey before this one is still there."""
        if self._must_set_aside:
            for sentence in set_aside(self._store, self._name()):
                self._report(sentence, "info")
            self._must_set_aside = False

    def _tied_survey(self, estimator: HeadingEstimator, offset_deg: float) -> Survey:
        views = tuple(self.surveyor.views)
        self._trail.tie(views, offset_deg)
        return Survey(estimator.beliefs.lens.picture_camera, estimator.mount, views)

    def _take_compared(self, comparing: Future[Agreeing | None], estimator: HeadingEstimator) -> None:
        self._comparing = None
        if (old := comparing.result()) is None:
            return
        self._compare_at_views = []
        offset_deg = old.offset_deg + (self._trail.offset_deg(self.surveyor.views) or 0.0)
        if abs(offset_deg) > MAX_OFFSET_DEG:
            return
        (survey, jpegs), new_views = old.loaded, self.surveyor.views
        self._before_rejoining, self.surveyor = self.surveyor, Surveyor(survey.views)
        for view in new_views:
            self.surveyor.keep(turned(view, -old.offset_deg))
        pictures = self._unsaved | {view.checksum: jpeg for view, jpeg in zip(survey.views, jpegs, strict=True)}
        self._rejoining = self._disk.submit(self._rejoin, old.name, self._tied_survey(estimator, offset_deg), pictures)
        if self._wait:
            self._take_rejoined(self._rejoining)

    def _take_rejoined(self, rejoining: Future[Survey | None]) -> None:
        self._rejoining = None
        if joined := rejoining.result():
            self._survey = joined
        else:
            self.surveyor = self._before_rejoining

    def _take_saved(self, saving: Future[None], survey: Survey) -> None:
        self._saving = None
        try:
            saving.result()
        except (OSError, InputError) as error:
            if (problem := f"it cannot be saved: {why(error)}") != self.problem:
                self._report(f'The place "{self._name()}" cannot be saved: {why(error)}.', "warning")
            self.problem = problem
            return
        self.problem, self._survey = None, None if self._survey is survey else self._survey
        saved = {view.checksum for view in survey.views}
        self._unsaved = {checksum: picture for checksum, picture in self._unsaved.items() if checksum not in saved}

    def _save(
        self, survey: Survey, pictures: dict[int, Pixels | bytes], rejoining: Future[Survey | None] | None = None
    ) -> None:
        if rejoining and rejoining.result():  # it saved these views, and more that this would drop
            return
        self.finish_setting_aside()
        self._store.save(self._name(), survey, pictures)

    def _set_aside(self, saving: Future[None] | None) -> None:
        name = self._name()
        if saving and isinstance(error := saving.exception(), OSError | InputError):
            self._report(f'The last views of "{name}" are lost, as they cannot be saved: {why(error)}.', "warning")
        self._must_set_aside = True
        try:
            self.finish_setting_aside()
        except (OSError, InputError) as error:
            self._report(f'What the place "{name}" held cannot be put away: {why(error)}.', "warning")

    def _compare(self, refuted: set[str]) -> Agreeing | None:
        try:
            self.finish_setting_aside()
            if not kept(self._store, self._name()):
                return None
            from ringnavd.places.comparison import find_agreeing  # with the matching code, which a first survey spares

            return find_agreeing(self._store, self._name(), refuted)
        except (OSError, InputError):  # the earlier surveys stay where they are
            return None

    def _rejoin(self, old_name: str, joined: Survey, pictures: dict[int, Pixels | bytes]) -> Survey | None:
        """None if it stays apart. This job alone writes the old pictures, so none returns after it was deleted."""
        try:
            if not self._store.is_marked(old_name):  # the user has deleted or taken it since it was compared
                return None
            self._save(joined, pictures)
        except (OSError, InputError) as error:
            self._report(f'"{old_name}" agrees with the heading, but stays apart: {why(error)}.', "warning")
            return None
        self._report(f'"{old_name}" agrees with the heading, so its views are back in "{self._name()}".', "info")
        with suppress(OSError):  # a spare copy does no harm
            self._store.delete(old_name)
        return joined
