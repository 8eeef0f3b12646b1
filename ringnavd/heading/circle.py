"""The paper's memory: a heading as a point on the unit circle, in eight bytes."""

import math
from array import array


class Circle:
    def __init__(self) -> None:
        self.point = array("f", [1.0, 0.0])

    @property
    def angle_deg(self) -> float:
        """From -180 to 180."""
        return math.degrees(math.atan2(self.point[1], self.point[0]))

    def turn(self, turn_deg: float) -> None:
        if turn_deg:  # renormalising can move the point by a rounding step, and no turn must mean no change
            turn_rad = math.radians(turn_deg)
            cos, sin, point = math.cos(turn_rad), math.sin(turn_rad), self.point
            x, y = point[0] * cos - point[1] * sin, point[0] * sin + point[1] * cos
            length = math.sqrt(x * x + y * y)
            point[0], point[1] = x / length, y / length
