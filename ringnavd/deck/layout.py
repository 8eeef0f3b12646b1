"""Every size, limit and record that Python and the firmware share. The firmware's constants.h is written from here."""

import math

import numpy as np

from ringnavd.deck import console_lines, inputs
from ringnavd.heading import limits, yaw_filter
from ringnavd.heading.tracking import turn_model
from ringnavd.heading.views import landmarks

CORES = 8
FRAME_WIDTH, FRAME_HEIGHT = 324, 244  # with a border of two pixels that we leave out
SENSOR_ROWS = 324
FIRST_ROWS = {"top": 0, "middle": (SENSOR_ROWS - FRAME_HEIGHT) // 2}  # where a frame may lie on the sensor
WIDTH, HEIGHT = 160, 120  # of the 2x2 averages, and of the cylinder that they are redrawn on
COLUMNS, ROWS = 16, 9
CELLS = COLUMNS * ROWS
SAMPLE = 16  # the side of the patch that a cell is measured on
MAX_HEIGHT = 1.1  # on the cylinder, in radii
SQUEEZE_RANGE = 1023
HIDDEN, ROUNDS = 16, 2
MAX_INVERSE_DEPTH, MAX_ACTIVATION, MAX_MISS, MAX_BELIEF, MAX_CHANGE, MAX_WEIGHT = 16, 24, 32, 6, 15, 7.9
ROTATION_RIDGE = 0.05
MAX_GAP_S = 3.0
TURN = 1 << 32  # in the firmware's angles

FEATURES, OVERVIEW = len(inputs.CELL_FEATURES), len(inputs.PAIR_FEATURES)

# Each layer's outputs and inputs. The rounds have one each.
LAYERS = {"embed": (HIDDEN, FEATURES), "judge": (HIDDEN, HIDDEN + OVERVIEW + 2), "verdict": (2, HIDDEN)}
ROUND_LAYERS = {
    "gather": (HIDDEN, HIDDEN + OVERVIEW),
    "scatter": (HIDDEN, HIDDEN),
    "believe": (1, HIDDEN),
    "read": (HIDDEN, HIDDEN + 2),
    "write": (HIDDEN, HIDDEN),
    "revise": (4, HIDDEN),
}

VIEW = np.dtype(
    [
        ("px_angle", "<i2"),  # a pixel's width, in 1,024s of the firmware's angle
        ("px_height", "<i2"),  # a pixel's height, in radii, Q20
        ("aspect", "<i2"),  # the first over the second, Q12
        ("centre", "<i2", 2),  # the pixel that the optical axis meets, Q4
        ("up", "<i2", 3),  # the vehicle's, in the camera's axes, Q14
        ("forward", "<i2", 3),
        ("cells", "<i2", (CELLS, 2)),
        ("spans", "<i2", (WIDTH, 2)),  # the rows of each column that the camera sees, as a range
    ]
)
# `nodes` says where every second pixel of the cylinder lies among the 2x2 averages, Q7.
LENS = np.dtype([("view", VIEW), ("nodes", "<i2", (HEIGHT // 2 + 1, WIDTH // 2 + 1, 2))])
WEIGHTS = np.dtype(
    [(name, "<i2", (outputs, inputs + 1)) for name, (outputs, inputs) in LAYERS.items()]
    + [(name, "<i2", (ROUNDS, outputs, inputs + 1)) for name, (outputs, inputs) in ROUND_LAYERS.items()]
)
CURVES = np.dtype([("tone", "u1", 1024), ("squeeze", "i1", 2 * SQUEEZE_RANGE + 2)])
# What the network is given, all Q8.
EVIDENCE = np.dtype(
    [
        ("features", "<i2", (CELLS, FEATURES)),
        ("guesses", "<i2", (CELLS, 4)),  # the two equations' log2-odds of trust, then their inverse depth
        ("rows", "<i2", (CELLS, 2, 7)),  # across and along the line on which the translation moves the cell
        ("parallax", "<i2", CELLS),
        ("overview", "<i2", OVERVIEW),
    ]
)
ESTIMATE = np.dtype(
    [("t_us", "<i8"), ("yaw", "<i8")]
    + [(name, "<i4") for name in ("turn", "turn_sigma_mdeg", "sigma_mdeg", "rate_mdps", "state", "epoch")]
)
RECORDS = {"View": VIEW, "Lens": LENS, "Weights": WEIGHTS, "Curves": CURVES, "Evidence": EVIDENCE, "Estimate": ESTIMATE}

CORDIC_STEPS = 29


INTEGER_UNITS = {
    "S": ("US", 1e6),
    "DEG": ("MDEG", 1e3),
    "DPS": ("MDPS", 1e3),
    "DPS2": ("MDPS2", 1e3),
    "GREY": ("GREY", 1),
}


def _in_integers(name: str, value: float) -> tuple[str, float]:
    """The GAP8 has no FPU. A value with no unit is left for the firmware's Q() to convert as it compiles."""
    stem, _, unit = name.rpartition("_")
    if unit not in INTEGER_UNITS:
        return name, value
    smaller_unit, factor = INTEGER_UNITS[unit]
    return f"{stem}_{smaller_unit}", round(value * factor)


def constants() -> dict[str, object]:
    """Each macro of constants.h."""
    own = {name: value for name, value in globals().items() if name.isupper() and isinstance(value, int | float)}
    steps = [math.atan(2.0**-step) for step in range(CORDIC_STEPS)]
    return (
        own
        | dict(_in_integers(name, value) for name, value in vars(limits).items() if name.isupper())
        | {f"STATE_{state.name}": index for index, state in enumerate(console_lines.STATES)}
        | {f"CELL_{name.upper()}": index for index, name in enumerate(inputs.CELL_FEATURES)}
        | {f"PAIR_{name.upper()}": index for index, name in enumerate(inputs.PAIR_FEATURES)}
        | {f"LINE_{name.upper()}_BITS": bits for name, bits in console_lines.FIELD_BITS.items()}
        | {
            "LINE_DIGITS": f'"{console_lines.DIGITS}"',
            "HEADING_MARK": f'"{console_lines.HEADING_MARK}"',
            "ANNOUNCEMENT_MARK": f'"{console_lines.ANNOUNCEMENT_MARK}"',
            "YAW_TURN_BITS": console_lines.YAW_TURN_BITS,
            "SIGMA_CODES_AN_OCTAVE": console_lines.SIGMA_CODES_AN_OCTAVE,
            "CORDIC_ANGLES": "{" + ", ".join(str(round(step / math.tau * TURN)) for step in steps) + "}",
            "CORDIC_SHRINK": round(math.prod(map(math.cos, steps)) * 2**30),
            "SUDDEN_RATE_MDPS": round(landmarks.SUDDEN_RATE_DPS * 1e3),
            "MAX_GAP_US": round(MAX_GAP_S * 1e6),
            "GAIN_SIGMA_PPM": round(yaw_filter.GAIN_SIGMA * 1e6),
            "SHARED_ERROR": yaw_filter.SHARED_ERROR,
            "SHARED_HALF_LIFE_MS": round(yaw_filter.SHARED_FOR_S * math.log(2) * 1e3),
            "LOG2_SIGMA_MDEG_PER_ERROR_DEG": round(256 * math.log2(1000 * turn_model.SIGMA_PER_MEAN_ERROR)),
        }
    )
