"""What a replay tells its user at the end."""

from collections import Counter

from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.estimate import State
from ringnavd.replay.steps import Replay, Step
from ringnavd.telemetry.wording import doubt_text

WHY_NOT_TRACKING = {
    State.DARK: "they are too dark",
    State.FROZEN: "they do not change",
    State.LOST: "no frame matches the one before: they have too little texture, or are too far apart",
    State.STARTING: "it takes two usable frames to see a turn",
}


class Summary:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self.states: Counter[State] = Counter()
        self._last: Step | None = None
        self._tracked: Step | None = None
        self._compared: Step | None = None
        self._widest_deg = self._widest_t = 0.0

    def add(self, step: Step) -> None:
        estimate, self._last = step.estimate, step
        self.states[estimate.state] += 1
        if estimate.state is State.TRACKING:
            self._tracked = step
            if step.reference_heading_deg is not None:
                self._compared = step
                if (apart_deg := abs(wrap_deg(step.reference_heading_deg - estimate.heading_deg))) > self._widest_deg:
                    self._widest_deg, self._widest_t = apart_deg, estimate.t

    def lines(self, elapsed_s: float) -> list[str]:
        """The last one gives the yaw."""
        count = self.states.total()
        frames = f"{count} frame{'s' * (count != 1)} at {count / elapsed_s:.0f} a second"
        if not (self._tracked and self._last):
            usual = max(self.states, key=lambda state: (state is not State.STARTING, self.states[state]))
            return [f"{frames}, none of them tracking, so the yaw is unknown: {WHY_NOT_TRACKING[usual]}."]
        last, tracked = self._last.estimate, self._tracked.estimate
        ending = f"Yaw ends at {last.yaw_deg:z.1f}° {doubt_text(last.sigma_deg)}"
        if last.state is not State.TRACKING:
            ending += f", held since {tracked.t:.2f} s: the last frame is {last.state}"
        if last.north_set:
            ending += f", and the heading at {round(last.heading_deg, 1) % 360:.1f}°"
        return [*self._comparison(), f"{frames}, {self.states[State.TRACKING]} of them tracking. {ending}."]

    def _comparison(self) -> list[str]:
        if not (self._replay.has_log and (step := self._compared)):
            return []
        return [
            f"The log's yaw is {step.reference_yaw_deg:z.1f}° at {step.estimate.t:.1f} s. "
            f"Its heading is furthest from ours at {self._widest_t:.1f} s, by {self._widest_deg:.1f}°."
        ]
