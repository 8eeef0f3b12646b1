"""From the views that were collected to a lens, or to a refusal."""

import itertools
import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ringnavd.calibration import lens_model, revisits
from ringnavd.calibration.bundle import FIXED, Bundle
from ringnavd.calibration.collector import Collector
from ringnavd.calibration.doubt import fit_covariance, lens_covariance, parallax
from ringnavd.calibration.lens_model import CX, CY, LENS_SIZE, LOG_ASPECT, LOG_FOCAL
from ringnavd.calibration.result import Result, UndeterminedError
from ringnavd.calibration.sightings import Sightings
from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera

FIRST_GUESS_DEG = 70.0  # the same for every lens, so that the result does not depend on what the user believed
MIN_VIEWS = 8
MIN_TURN_DEG = 45.0
USUAL_ARM = 0.1  # a camera is nearly always in front of the axis that it turns about
GOOD_ROUGH_NOISE = 1.3
MAX_NOISE = 2.5
FALSE_CIRCLE_NOISE = 1.25  # closing a true circle leaves the misses about as they were
ASPECT_SIGMA, ODD_ASPECT = 0.15, 0.025
MIN_CIRCLE_CELLS = 40
MAX_FOCAL_SIGMA = 0.02
MAX_CENTRE_SIGMA = 0.02  # in focal lengths
MUCH_PARALLAX = 0.3
USUAL_STEPS = 60
RAN_AWAY = InputError, np.linalg.LinAlgError, FloatingPointError  # an impossible lens, a singular matrix, an overflow
NO_ONE_LENS = "no one lens explains how the picture moved: the camera travelled, the scene moved, or the lens zoomed"


def find_lens(collector: Collector, progress: Callable[[float], object] = lambda share: None) -> Result:
    """The lens of the collector's pictures. Raises UndeterminedError, which says what to do instead."""
    if len(collector.views) < MIN_VIEWS:
        if collector.followed_frames < collector.frames / 2:
            raise UndeterminedError("the picture could not be followed: it is dark, blank or blurred, or it jumps")
        raise UndeterminedError("the camera hardly turned")
    camera, steps = collector.camera, itertools.count(1)
    guess = lens_model.lens_of(camera)
    guess[LOG_FOCAL] = math.log(Camera.from_fov(camera.width, camera.height, FIRST_GUESS_DEG).fx)
    bundle = Bundle(Sightings(collector), guess, lambda: progress(math.tanh(1.5 * next(steps) / USUAL_STEPS)))
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            _fit(bundle)
            result = _result(bundle)
    except RAN_AWAY:
        raise UndeterminedError(NO_ONE_LENS) from None
    if reason := _why_not(result, bundle):
        raise UndeterminedError(reason)
    return result


def _fit(bundle: Bundle) -> None:
    unfitted = bundle.snapshot()
    # The parallax of a narrow lens fits nearly as well inside out, so the steps are freed only once it is established.
    bundle.adjust(6, arm=0.0)
    bundle.adjust(4, arm=USUAL_ARM)
    bundle.adjust(6)

    def start_as_travelling() -> None:
        bundle.restore(unfitted)
        bundle.adjust(2, arm=0.0, hold_lens=True)
        bundle.adjust(8, hold_lens=True)
        bundle.adjust(12)

    if bundle.noise > GOOD_ROUGH_NOISE:
        _keep_if_better(bundle, start_as_travelling)
    revisits.match_neighbours(bundle)
    bundle.adjust(8)
    _try_oblong_pixels(bundle)
    _try_closing_circle(bundle)
    revisits.match_revisits(bundle)
    bundle.adjust(10)

    def start_as_spinning() -> None:
        bundle.adjust(3, arm=0.0)
        bundle.adjust(10)

    _keep_if_better(bundle, start_as_spinning)
    bundle.adjust(6)


def _keep_if_better(bundle: Bundle, attempt: Callable[[], None]) -> None:
    """The fit has several valleys, and which one it finds depends on where it starts."""
    before = bundle.snapshot()
    with suppress(*RAN_AWAY):
        attempt()
        after = bundle.snapshot()
        costs = []
        for fit in (before, after):
            bundle.restore(fit._replace(noise=min(before.noise, after.noise)))
            costs.append(bundle.equations().cost)
        if costs[1] < costs[0]:
            return
    bundle.restore(before)


def _try_closing_circle(bundle: Bundle) -> None:
    before = bundle.snapshot()
    if revisits.close_circle(bundle):
        bundle.adjust(5)
        if bundle.noise > FALSE_CIRCLE_NOISE * before.noise:
            bundle.restore(before)
            revisits.match_neighbours(bundle)


def _try_oblong_pixels(bundle: Bundle) -> None:
    """Pixels are square, or as the footage declares, unless it plainly shows otherwise, as analogue video may."""
    before = bundle.snapshot()

    def change_after(steps: int) -> float:
        bundle.adjust(steps)
        return float(abs(bundle.lens[LOG_ASPECT] - before.lens[LOG_ASPECT]))

    bundle.lens_sigmas[LOG_ASPECT] = ASPECT_SIGMA
    if change_after(1) > ODD_ASPECT / 3 and (change := change_after(8)) > ODD_ASPECT:
        sigma = math.sqrt(fit_covariance(bundle.equations())[LOG_ASPECT, LOG_ASPECT])
        if change > 4 * sigma:
            revisits.match_neighbours(bundle)
            bundle.adjust(6)
            return
    bundle.lens_sigmas[LOG_ASPECT] = FIXED
    bundle.restore(before)


def _result(bundle: Bundle) -> Result:
    size, lens, equations = bundle.sightings.camera, bundle.lens, bundle.equations()
    tied_cells = np.count_nonzero(equations.miss_squares[revisits.circle_ties(bundle)] < (2 * bundle.noise) ** 2)
    closed_circle = bool(tied_cells >= MIN_CIRCLE_CELLS)
    covariance = lens_covariance(bundle, equations, closed_circle)
    sigmas, nudge = np.sqrt(np.diag(covariance)), 1e-5
    nudged_deg = np.array([lens_model.fov_deg(lens + change, size.width) for change in nudge * np.eye(LENS_SIZE)])
    fov_slopes = (nudged_deg - lens_model.fov_deg(lens, size.width)) / nudge
    return Result(
        lens_model.as_camera(lens, size.width, size.height),
        math.sqrt(fov_slopes @ covariance @ fov_slopes),
        100 * float(sigmas[LOG_FOCAL]),
        float(sigmas[[CX, CY]].max()),
        revisits.turned_deg(bundle),
        closed_circle,
        bundle.count,
    )


def _why_not(result: Result, bundle: Bundle) -> str | None:
    if bundle.noise > MAX_NOISE:
        return NO_ONE_LENS
    if result.turned_deg < MIN_TURN_DEG:
        return f"the camera never swung through {MIN_TURN_DEG:g}° in one go, and sliding or rolling it is not enough"
    if result.focal_sigma_percent > 100 * MAX_FOCAL_SIGMA:
        doubt = f"the focal length unsure by {min(2 * result.focal_sigma_percent, 100):.0f}%"
    elif result.centre_sigma_px > MAX_CENTRE_SIGMA * result.camera.fx:
        doubt = f"the lens's centre unsure by {2 * result.centre_sigma_px:.0f} pixels"
    else:
        return None
    if parallax(bundle) > MUCH_PARALLAX:
        return f"the camera travelled too much for how near things are, which leaves {doubt}"
    return (
        f"the turn {'showed too little detail' if result.closed_circle else 'closed no circle'}, which leaves {doubt}"
    )
