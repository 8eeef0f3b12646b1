"""Draws the compass, the state and the trusted cells on a frame."""

import math

from PIL import Image, ImageDraw, ImageFont

from ringnavd.common.arrays import Singles
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, State
from ringnavd.replay.steps import Step
from ringnavd.telemetry.wording import heading_text

TRUSTED = 0.5
INK, FAINT, SHADE = (255, 255, 255), (170, 170, 170), (0, 0, 0, 160)
GOOD, ALARM, REFERENCE = (70, 225, 120), (255, 80, 60), (255, 180, 70)


class Overlay:
    def __init__(self, size: tuple[int, int], reference_name: str | None) -> None:
        self._size, self._reference_name = size, reference_name
        self._unit = unit = max(size) / 40
        self._font, self._large_font = (ImageFont.load_default(unit * share) for share in (0.9, 1.4))

    def draw(self, picture: Image.Image, step: Step, cells: Singles) -> None:
        """`cells` are in pixels of this picture."""
        pen, radius = ImageDraw.Draw(picture, "RGBA"), self._unit / 7
        if step.estimate.state is State.TRACKING:
            for x, y, dx, dy, _ in cells[cells[:, 4] >= TRUSTED].tolist():
                pen.line((x, y, x + dx, y + dy), GOOD, max(1, round(radius / 2)))
                pen.ellipse((x + dx - radius, y + dy - radius, x + dx + radius, y + dy + radius), GOOD)
        self._compass(pen, step)
        self._caption(pen, step)

    def _compass(self, pen: ImageDraw.ImageDraw, step: Step) -> None:
        """North, or the starting direction, is up. The wedge is two sigma each way."""
        estimate, unit = step.estimate, self._unit
        radius = 3.6 * unit
        x, y = self._size[0] - radius - unit / 2, radius + unit / 2
        dial = x - radius, y - radius, x + radius, y + radius

        def point(heading_deg: float, share: float) -> tuple[float, float]:
            angle = math.radians(heading_deg)
            return x + share * radius * math.sin(angle), y - share * radius * math.cos(angle)

        pen.ellipse(dial, SHADE)
        colour, spread_deg = GOOD if step.has_yaw else ALARM, min(2 * step.heading_sigma_deg, 180)
        pen.pieslice(
            dial, estimate.heading_deg - 90 - spread_deg, estimate.heading_deg - 90 + spread_deg, (*colour, 80)
        )
        for heading_deg in range(0, 360, 30):
            pen.line((point(heading_deg, 0.9), point(heading_deg, 1)), INK, max(1, round(unit / 12)))
        for quarter, name in enumerate("NESW" if estimate.north_set else ["0", "90", "180", "270"]):
            pen.text(point(90 * quarter, 0.66), name, INK, self._font, "mm")
        if step.reference_heading_deg is not None:
            pen.line(((x, y), point(step.reference_heading_deg, 1)), REFERENCE, max(1, round(unit / 8)))
        pen.line(((x, y), point(estimate.heading_deg, 0.88)), colour if step.has_yaw else FAINT, round(unit / 5))

    def _caption(self, pen: ImageDraw.ImageDraw, step: Step) -> None:
        estimate, unit = step.estimate, self._unit
        known = (step.has_yaw or estimate.state is State.FROZEN) and step.heading_sigma_deg < UNKNOWN_SIGMA_DEG
        heading = (
            f"{heading_text(estimate.heading_deg)} ± {min(2 * step.heading_sigma_deg, 180):.1f}°"
            if known
            else "unknown"
        )
        lines = [
            (heading, INK if step.has_yaw else FAINT, self._large_font),
            (f"{estimate.state}, {estimate.t:.2f} s", GOOD if step.has_yaw else ALARM, self._font),
        ]
        if step.reference_heading_deg is not None:
            lines.append((f"{self._reference_name} {heading_text(step.reference_heading_deg)}", REFERENCE, self._font))
        if not estimate.north_set:
            lines.append(("north is not set", FAINT, self._font))
        pen.rectangle((unit / 2, unit / 2, 11.5 * unit, (1.6 + 1.2 * len(lines)) * unit), SHADE)
        for index, (text, colour, font) in enumerate(lines):
            pen.text((unit, (2.2 + 1.2 * index) * unit), text, colour, font, "ls")
