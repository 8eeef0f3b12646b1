"""What a replay tells its user at the end."""

from collections import Counter

from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.beliefs import LensOrigin, TiltOrigin
from ringnavd.heading.estimate import Estimate, State
from ringnavd.replay.steps import Replay, Step
from ringnavd.telemetry.wording import doubt_text, heading_text

WHY_NOT_TRACKING = {
    State.DARK: "they are too dark",
    State.FROZEN: "they do not change",
    State.LOST: "they have too little texture, or are too far apart, to be matched",
    State.STARTING: "it takes two usable frames to see a turn",
}
LENS_ORIGINS = {
    LensOrigin.CALIBRATION: "from {origin}, taken as exact",
    LensOrigin.DOUBTED: "from {origin}, which may not fit the pictures",
    LensOrigin.GUESS: "from {origin}, a guess that the pictures did not improve",
    LensOrigin.LEARNED: "learned from the pictures, after starting at {given_deg:.1f}° ({origin})",
    LensOrigin.MISFIT: "learned from the pictures, which {origin} did not fit",
}
TILT_ORIGINS = {
    TiltOrigin.REPORTED: "as recorded",
    TiltOrigin.PICTURES: "from the pictures",
    TiltOrigin.SET_ASIDE: "from the pictures, which disagree with what was recorded",
    TiltOrigin.MOUNT: "taken to be level",
}


class Summary:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self.states: Counter[State] = Counter()
        self._tilt_origins: Counter[TiltOrigin] = Counter()
        self._last: Estimate | None = None
        self._tracked: Step | None = None
        self._compared: Step | None = None
        self._widest: Estimate | None = None  # where the reference is furthest from it
        self._widest_deg = -1.0

    def add(self, step: Step) -> None:
        estimate = self._last = step.estimate
        self.states[estimate.state] += 1
        if estimate.state is State.TRACKING:
            self._tracked = step
            self._tilt_origins[step.tilt.origin] += 1
            if step.reference_heading_deg is not None:
                self._compared = step
                if (apart_deg := abs(wrap_deg(step.reference_heading_deg - estimate.heading_deg))) > self._widest_deg:
                    self._widest_deg, self._widest = apart_deg, estimate

    def lines(self, elapsed_s: float) -> list[str]:
        count, lines = self.states.total(), [f"{name}: {text}." for name, text in self.setup().items()]
        if self._replay.has_log and self._widest and (step := self._compared):
            lines.append(
                f"The log's yaw is {step.reference_yaw_deg:z.1f}° at {step.estimate.t:.1f} s. "
                f"Its heading is furthest from ours at {self._widest.t:.1f} s, by {self._widest_deg:.1f}°, "
                f"where ours is {doubt_text(self._widest.sigma_deg)}."
            )
        frames = f"{count} frame{'s' * (count != 1)} at {count / elapsed_s:.0f} a second"
        return [*lines, f"{frames}, {self.states[State.TRACKING]} of them tracking. {self.ending()}"]

    def ending(self) -> str:
        if not (self._tracked and (last := self._last)):
            usual = max(self.states, key=lambda state: (state is not State.STARTING, self.states[state]))
            return f"The yaw is unknown, since no frame tracked: {WHY_NOT_TRACKING[usual]}."
        ending = f"Yaw ends at {last.yaw_deg:z.1f}° {doubt_text(last.sigma_deg)}"
        if last.north_set:
            ending += f", and the heading at {heading_text(last.heading_deg)}"
        if last.state is not State.TRACKING:
            ending += f". It has been held since {self._tracked.estimate.t:.2f} s: the last frame is {last.state}"
        return f"{ending}."

    def setup(self) -> dict[str, str]:
        """The lens and the tilt that were used, and how sure each is."""
        given, beliefs = self._replay.footage.lens, self._replay.beliefs()
        size = f"{given.camera.width}x{given.camera.height}"
        if not (beliefs and self._tracked):
            return {"Lens": f"{size}, {given.camera.fov_deg:.1f}° wide, from {given.origin}"}
        lens, tilt, total = beliefs.lens, self._tracked.tilt, self._tilt_origins.total()
        doubt = (
            "" if lens.origin in (LensOrigin.CALIBRATION, LensOrigin.DOUBTED) else f" {doubt_text(lens.fov_sigma_deg)}"
        )
        origin = LENS_ORIGINS[lens.origin].format(origin=given.origin, given_deg=given.camera.fov_deg)
        origins = "; ".join(
            TILT_ORIGINS[origin] + (f" in {count} frames" if count < total else "")
            for origin, count in self._tilt_origins.most_common()
        )
        return {
            "Lens": f"{size}, {lens.fov_deg:.1f}° wide{doubt}, {origin}",
            "Tilt": f"{origins}; at the end roll {tilt.roll_deg:z.1f}° and pitch {tilt.pitch_deg:z.1f}° "
            f"{doubt_text(tilt.sigma_deg)}",
        }
