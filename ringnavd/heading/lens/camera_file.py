"""Reads the calibrations of ROS, OpenCV, Kalibr and Gyroflow, and writes the ROS camera_info format."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import yaml

from ringnavd.common.arrays import Floats
from ringnavd.common.small_files import read_small_file
from ringnavd.errors import InputError
from ringnavd.heading.lens.intrinsics import COEFFICIENT_COUNTS, Intrinsics, LensSigmas

OPENCV_DIRECTIVE = re.compile(rb"%YAML:1\.\d")  # OpenCV's first line, which is not valid YAML
OPENCV_JSON_COMMENT = re.compile(rb"^[ \t]*//.*", re.MULTILINE)
OPENCV_BASE64 = re.compile(r"(\$base64\$)?MW")  # how a header of "1d" or "1f" begins
ROS_TEXT_SECTION = re.compile(rb"(^|[\r\n])\[image\]")
PACKED_SUFFIXES = (".gz", ".zip", ".npz", ".npy", ".pkl")
# Tools name the same field differently. Names are compared without case, spaces or underscores.
FIELD_NAMES = {
    "image_width": ("imagewidth", "width"),
    "image_height": ("imageheight", "height"),
    "resolution": ("resolution", "cameraresolution", "imagesize"),
    "camera_matrix": ("cameramatrix", "k", "mtx"),
    "intrinsics": ("intrinsics",),
    "distortion_coefficients": ("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distortion", "d", "dist"),
    "distortion_model": ("distortionmodel",),
    "camera_model": ("cameramodel",),
    "fisheye_model": ("fisheyemodel",),
    "xi": ("xi",),
    "lens_sigmas": ("lenssigmas",),
    "T_cam_imu": ("tcamimu",),
    "T_imu_cam": ("timucam", "tbs"),
}
MODELS = {name: name for name in COEFFICIENT_COUNTS} | {
    "radtan": "plumb_bob",
    "radial-tangential": "plumb_bob",
    "none": "plumb_bob",
    "fisheye": "equidistant",
    "equi": "equidistant",
    "kannala_brandt": "equidistant",
    "opencv_fisheye": "equidistant",
}
OTHER_PROJECTIONS = ("omni", "ds", "eucm")  # Kalibr's
MOST_ROWS = 14  # OpenCV's longest column of coefficients
CALIBRATE_AGAIN = "calibrate it as a pinhole or an equidistant fisheye, or use `ringnavd calibrate`"
OTHER_TOOLS = {
    "ORB-SLAM": re.compile(rb"^Camera\d?\.fx", re.MULTILINE),
    "VINS": re.compile(rb"^(projection_parameters|cam0_calib) *:", re.MULTILINE),
    "Basalt": re.compile(rb'"value0"'),
}
LENS_FIELD = re.compile(rb"camera.?matrix|intrinsics|fisheye_params|\b(mtx|K|M1)\b", re.IGNORECASE)
WHAT_IS_READ = (
    "ringnavd reads the calibrations of ROS, OpenCV, Kalibr and Gyroflow. "
    "Without one, --fov with the horizontal field of view will do"
)

Fields = dict[str, Any]


class Calibration(NamedTuple):
    intrinsics: Intrinsics
    name: str  # in a Kalibr chain, and otherwise empty
    other_names: list[str]
    imu_from_camera: Floats | None


class _ForeignError(InputError):
    """The file describes no lens in any way that is known here."""


def read_camera(path: str | os.PathLike[str]) -> Intrinsics:
    return read_calibration(path).intrinsics


def read_calibration(path: str | os.PathLike[str], name: str | None = None, topic: str | None = None) -> Calibration:
    """Of a Kalibr chain: the camera of this name, else the one with this ROS topic, else the first."""
    if Path(path).suffix.lower() in PACKED_SUFFIXES:
        raise InputError(f"{path} is packed: give the calibration as a YAML, XML or JSON file")
    content = read_small_file(path, "the calibration", max_mb=1)
    try:
        cameras = _cameras(_parse(content))
        chosen = name or next((key for key in cameras if topic and cameras[key].get("rostopic") == topic), min(cameras))
        if chosen not in cameras:
            raise InputError(f"it has no camera {chosen}: it holds {', '.join(cameras) or 'only one, with no name'}")
        others = [other for other in cameras if other != chosen]
        camera = cameras[chosen]
        return Calibration(intrinsics_from(camera), chosen, others, _imu_from_camera(_known_fields(camera)))
    except (yaml.YAMLError, ElementTree.ParseError, ValueError, LookupError, RecursionError) as error:
        if tool := next((tool for tool, sign in OTHER_TOOLS.items() if sign.search(content)), None):
            problem = f"it is {tool}'s. {WHAT_IS_READ}"
        elif isinstance(error, _ForeignError) or not LENS_FIELD.search(content):
            problem = f"it has no camera_matrix or intrinsics. {WHAT_IS_READ}"
        else:
            problem = " ".join(str(error).split())
        raise InputError(f"{path} is not a usable calibration: {problem}") from None


def camera_text(camera: Intrinsics) -> str:
    def matrix(rows: int, *values: float) -> dict[str, object]:
        return {"rows": rows, "cols": len(values) // rows, "data": [float(value) for value in values]}

    fx, fy, cx, cy = camera.fx, camera.fy, camera.cx, camera.cy
    info = {
        "image_width": int(camera.width),
        "image_height": int(camera.height),
        "camera_name": "camera",
        "camera_matrix": matrix(3, fx, 0, cx, 0, fy, cy, 0, 0, 1),
        "distortion_model": camera.distortion_model,
        "distortion_coefficients": matrix(1, *camera.coefficients),
        "rectification_matrix": matrix(3, 1, 0, 0, 0, 1, 0, 0, 0, 1),
        "projection_matrix": matrix(3, fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0),
    }
    if camera.sigmas:
        info["lens_sigmas"] = matrix(1, *camera.sigmas)
    return yaml.safe_dump(info, sort_keys=False, default_flow_style=None, width=200)


def _parse(content: bytes) -> Any:
    """Every number is left as text, for float() to read."""
    if b"<opencv_storage" in content:
        return _xml_value(ElementTree.fromstring(content))
    if ROS_TEXT_SECTION.search(content):
        return _ros_text_fields(content.decode("utf-8-sig"))
    text = OPENCV_JSON_COMMENT.sub(b"", OPENCV_DIRECTIVE.sub(b"", content)).expandtabs()
    try:
        return yaml.load(text, yaml.BaseLoader)  # JSON is YAML too, and BaseLoader ignores !!opencv-matrix
    except yaml.MarkedYAMLError as error:
        raise InputError(f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}") from None


def _xml_value(element: ElementTree.Element) -> Any:
    if len(element):
        return {child.tag: _xml_value(child) for child in element}
    words = [word.strip('"') for word in (element.text or "").split()]
    return words[0] if len(words) == 1 else words


def _ros_text_fields(text: str) -> Fields:
    """The ost.txt of ROS's camera_calibration, or an .ini: each label is followed by lines of numbers."""
    fields: Fields = {}
    values: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line[0].isalpha():
            if line in fields:
                raise InputError("it holds two cameras: give the left.yaml or right.yaml that was saved with it")
            fields[line] = values = []
        elif line[0] not in "#[":
            values += line.split()
    if len(fields.get("distortion", ())) == 4:
        raise InputError("it does not say whether the lens is a fisheye: give the ost.yaml that was saved with it")
    return fields


def _cameras(document: Any) -> dict[str, Fields]:
    """Kalibr lists its cameras as cam0, cam1 and so on, and OpenCV's stereo sample as M1 and M2."""
    if not isinstance(document, dict):
        raise _ForeignError
    if "fisheye_params" in document:
        return {"": _gyroflow_fields(document)}
    if "camera_matrix" not in document and {"M1", "M2"} <= document.keys():
        raise InputError("it holds several cameras (M1, M2): make a copy with only the one that flies")
    chain = {name: one for name, one in document.items() if re.fullmatch(r"cam\d+", name) and isinstance(one, dict)}
    return chain if chain and "camera_matrix" not in document else {"": document}


def _gyroflow_fields(profile: Fields) -> Fields:
    """Its matrix is for frames that have been stretched to square pixels, and the footage has not been."""
    profile = {name: value for name, value in profile.items() if value not in ("null", "")}
    if warp := _word(profile, "digital_lens"):
        raise InputError(f"ringnavd cannot undo the digital lens {warp[:40]!r}: film in a plain wide mode")
    lens, size = profile.get("fisheye_params"), profile.get("calib_dimension")
    if not (isinstance(lens, dict) and isinstance(size, dict)):
        raise InputError("a Gyroflow profile needs fisheye_params and calib_dimension")
    names = ("input_horizontal_stretch", "input_vertical_stretch")
    stretches = (_numbers(profile, name, 1)[0] if name in profile else 1 for name in names)
    across, down = (stretch if stretch > 0.01 else 1 for stretch in stretches)  # Gyroflow writes 0 for none
    fx, _, cx, _, fy, cy, *last_row = _numbers(lens, "camera_matrix", 9)
    model = _word(profile, "distortion_model") or "opencv_fisheye"
    return {
        "resolution": np.rint([_numbers(size, "w", 1)[0] / across, _numbers(size, "h", 1)[0] / down]).tolist(),
        "camera_matrix": [fx / across, 0, cx / across, 0, fy / down, cy / down, *last_row],
        "distortion_coefficients": _numbers(lens, "distortion_coeffs"),
        **({"fisheye_model": "0"} if model == "opencv_standard" else {"distortion_model": model}),
    }


def _imu_from_camera(fields: Fields) -> Floats | None:
    """Kalibr gives the IMU's pose in the camera's axes, and EuRoC and OpenVINS the camera's in the IMU's."""
    if not (name := next((name for name in ("T_cam_imu", "T_imu_cam") if name in fields), None)):
        return None
    rotation = np.reshape(_numbers(fields, name, 16), (4, 4))[:3, :3]
    if not (np.abs(rotation).max() < 2 and np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01)):
        raise InputError("the transform between its camera and its IMU is not a rotation")
    return rotation.T if name == "T_cam_imu" else rotation


def _known_fields(camera: Fields) -> Fields:
    values = {re.sub("[ _]", "", name).lower(): value for name, value in camera.items()}
    return {field: values[name] for field, names in FIELD_NAMES.items() for name in reversed(names) if name in values}


def intrinsics_from(camera: Fields) -> Intrinsics:
    """From the fields of one camera, under any tool's names for them."""
    fields = _known_fields(camera)
    if not fields.keys() & {"camera_matrix", "intrinsics"}:
        raise _ForeignError
    if (projection := "omni" if "xi" in fields else _word(fields, "camera_model")) in OTHER_PROJECTIONS:
        raise InputError(f"ringnavd has no {projection} camera model: {CALIBRATE_AGAIN}")
    if "intrinsics" in fields and "camera_matrix" not in fields:
        fx, fy, cx, cy = _numbers(fields, "intrinsics", 4)
    else:
        fx, _, cx, _, fy, cy, *last_row = _numbers(fields, "camera_matrix", 9)
        if last_row != [0, 0, 1]:
            raise InputError("camera_matrix must be fx, 0, cx, 0, fy, cy, 0, 0, 1")
    coefficients = tuple(_numbers(fields, "distortion_coefficients"))
    if any(coefficients[COEFFICIENT_COUNTS["rational_polynomial"] :]):
        raise InputError("ringnavd has no thin prism or tilted sensor terms: calibrate with at most 8 coefficients")
    sigmas = LensSigmas(*_numbers(fields, "lens_sigmas", len(LensSigmas._fields))) if "lens_sigmas" in fields else None
    model = _distortion_model(fields, coefficients)
    return Intrinsics(*_frame_size(fields), fx, fy, cx, cy, model, coefficients, sigmas)


def _frame_size(fields: Fields) -> tuple[int, int]:
    if "image_width" in fields or "image_height" in fields:
        width, height = (_numbers(fields, name, 1)[0] for name in ("image_width", "image_height"))
    elif "resolution" in fields:
        width, height = _numbers(fields, "resolution", 2)
    else:
        raise InputError("it does not say what size of frame it was made for: add image_width and image_height")
    if not (width.is_integer() and height.is_integer()):
        raise InputError("the frame's width and height must be whole numbers")
    return int(width), int(height)


def _distortion_model(fields: Fields, coefficients: tuple[float, ...]) -> str:
    if name := _word(fields, "distortion_model"):
        if name not in MODELS:
            raise InputError(f"ringnavd has no distortion_model {name[:40]!r}: {CALIBRATE_AGAIN}")
        return MODELS[name]
    if (name := _word(fields, "camera_model")) in MODELS:
        return MODELS[name]
    if _word(fields, "fisheye_model") in ("1", "true"):
        return "equidistant"
    if len(coefficients) == 4 and "fisheye_model" not in fields:
        raise InputError("four coefficients fit both lens models: add distortion_model: plumb_bob, or equidistant")
    return "rational_polynomial" if any(coefficients[5:]) else "plumb_bob"


def _word(fields: Fields, name: str) -> str:
    if not isinstance(word := fields.get(name, ""), str):
        raise InputError(f"{name} must be one word")
    return word.strip().lower()


def _numbers(fields: Fields, name: str, count: int | None = None) -> list[float]:
    if name not in fields:
        raise InputError(f"{name} is missing")
    field = fields[name].get("data") if isinstance(fields[name], dict) else fields[name]
    items = field if isinstance(field, list) else [field]
    if len(items) <= MOST_ROWS and all(isinstance(row, list) for row in items):
        items = [item for row in items for item in row]
    try:
        numbers = [float(item) for item in items]
    except (TypeError, ValueError):
        hint = ": save it without BASE64" if isinstance(items[0], str) and OPENCV_BASE64.match(items[0]) else ""
        raise InputError(f"{name} holds something that is not a number{hint}") from None
    if count and len(numbers) != count:
        raise InputError(f"{name} has {len(numbers)} values, not {count}")
    return numbers
