"""Reads the calibrations of ROS, OpenCV and Kalibr, and writes the ROS camera_info format."""

import os
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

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
}
MODELS = {name: name for name in COEFFICIENT_COUNTS} | {
    "radtan": "plumb_bob",
    "radial-tangential": "plumb_bob",
    "none": "plumb_bob",
    "fisheye": "equidistant",
    "equi": "equidistant",
}
OTHER_PROJECTIONS = ("omni", "ds", "eucm")  # Kalibr's
MOST_ROWS = 14  # OpenCV's longest column of coefficients
CALIBRATE_AGAIN = "calibrate it as a pinhole or an equidistant fisheye, or use `ringnavd calibrate`"

Fields = dict[str, Any]


def read_camera(path: str | os.PathLike[str]) -> Intrinsics:
    if Path(path).suffix.lower() in PACKED_SUFFIXES:
        raise InputError(f"{path} is packed: give the calibration as a YAML, XML or JSON file")
    content = read_small_file(path, "the calibration", max_mb=1)
    try:
        return _camera(_known_fields(_only_camera(parse_calibration(content))))
    except (yaml.YAMLError, ElementTree.ParseError, ValueError, LookupError, RecursionError) as error:
        raise InputError(f"{path} is not a usable calibration: {' '.join(str(error).split())}") from None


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


def parse_calibration(content: bytes) -> Any:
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


def _only_camera(document: Any) -> Fields:
    """Kalibr lists its cameras as cam0, cam1 and so on, and OpenCV's stereo sample as M1 and M2."""
    if not isinstance(document, dict):
        raise InputError("expected the fields that ROS, OpenCV or Kalibr saves, such as camera_matrix")
    names = [name for name in document if re.fullmatch(r"cam\d+|M[12]", name)]
    if "camera_matrix" in document or not names:
        return document
    if len(names) > 1:
        raise InputError(f"it holds several cameras ({', '.join(names[:4])}): make a copy with only the one that flies")
    return _only_camera(document[names[0]])


def _known_fields(camera: Fields) -> Fields:
    values = {re.sub("[ _]", "", name).lower(): value for name, value in camera.items()}
    return {field: values[name] for field, names in FIELD_NAMES.items() for name in reversed(names) if name in values}


def _camera(fields: Fields) -> Intrinsics:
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
