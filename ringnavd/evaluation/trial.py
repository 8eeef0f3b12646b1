"""One model on one recording in one condition."""

import math
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.config import Config
from ringnavd.errors import InputError
from ringnavd.evaluation.degradations import Degrader, with_noise
from ringnavd.evaluation.metrics import Scores, known_mean, mean_errors_deg
from ringnavd.evaluation.recordings import Reference
from ringnavd.evaluation.runners import new_runner
from ringnavd.sources.base import Footage, Frame

NO_TURN = "no turn"
CLIPS = 3
CLIP_FRAMES = 24
STILL_FRAMES = 8


@dataclass(frozen=True)
class Trial:
    model: str
    recording: str
    condition: str
    times_s: Floats
    yaws_deg: Floats
    truth_deg: Floats  # NaN where there is none
    scores: Scores

    def baseline(self) -> "Trial":
        """What a model that always reports no turn would score."""
        yaws_deg = np.zeros_like(self.yaws_deg)
        scores = Scores(*mean_errors_deg(self.times_s, yaws_deg, self.truth_deg), *[math.nan] * 4)
        return replace(self, model=NO_TURN, yaws_deg=yaws_deg, scores=scores)


def run_trial(
    config: Config,
    reference: Reference,
    condition: str,
    use_tilt: bool,
    warn: Callable[[str], None],
    on_frame: Callable[[], object],
) -> Trial:
    footage, runner = reference.footage, new_runner(config, reference.footage)
    clean = footage.frames(runner.wants_colour, warn if config.skip_bad_frames else None, warn)
    probes, samples = _Probes(config, footage), array("d")
    for index, degraded in enumerate(Degrader(footage, reference.truth).frames(clean, condition)):
        frame = degraded if use_tilt else replace(degraded, tilt=None)
        truth_deg = reference.truth(frame.t)
        samples.extend((frame.t, math.nan if truth_deg is None else truth_deg, *runner.step(frame)))
        probes.see(index, frame)
        on_frame()
    times_s, truths_deg, yaws_deg, estimated = np.reshape(samples, (-1, 4)).T
    if np.isfinite(truths_deg).sum() < 2:
        raise InputError(f"the truth of {reference.name} covers fewer than two of its frames: do their times agree?")
    scores = Scores(*mean_errors_deg(times_s, yaws_deg, truths_deg), float(estimated[1:].mean()), *probes.results())
    return Trial(config.model, reference.name, condition, times_s, yaws_deg, truths_deg, scores)


class _Probes:
    """Measures E_rev and the false turn when still on a few clips, evenly spaced, as they go by."""

    def __init__(self, config: Config, footage: Footage) -> None:
        # A remembered view would hide the very error that these look for.
        self._config, self._footage = config.model_copy(update={"drift_correction": False}), footage
        count = footage.frame_count or CLIP_FRAMES
        clips = min(CLIPS, max(1, count // CLIP_FRAMES))
        self._starts = [max(0, (2 * clip + 1) * count // (2 * clips) - CLIP_FRAMES // 2) for clip in range(clips)]
        self._clip: list[Frame] = []
        self._measured: list[tuple[float, float, float]] = []

    def see(self, index: int, frame: Frame) -> None:
        if self._clip or index in self._starts:
            self._clip.append(frame)
        if len(self._clip) == CLIP_FRAMES:
            self._measure()

    def results(self) -> tuple[float, float, float]:
        if len(self._clip) > 1:
            self._measure()
        reverse, still, noisy = (known_mean(clip[column] for clip in self._measured) for column in range(3))
        return reverse, still, noisy

    def _measure(self) -> None:
        clip, self._clip = self._clip, []
        back = [replace(frame, t=2 * clip[-1].t - frame.t) for frame in clip[-2::-1]]
        rng, period_s = np.random.default_rng(0), clip[1].t - clip[0].t
        still = [replace(clip[0], t=index * period_s) for index in range(STILL_FRAMES)]
        noisy = (replace(frame, pixels=with_noise(frame.pixels, rng)) for frame in still)
        still_deg, noisy_deg = (float(np.abs(np.diff(self._yaws_deg(frames))).mean()) for frames in (still, noisy))
        self._measured.append((abs(self._yaws_deg(clip + back)[-1]), still_deg, noisy_deg))

    def _yaws_deg(self, frames: Iterable[Frame]) -> list[float]:
        step = new_runner(self._config, self._footage).step
        return [step(frame)[0] for frame in frames]
