"""Calibrations, laid out as OpenCV, ROS, Kalibr and Gyroflow save them."""

import contextlib
import random
from dataclasses import replace

import pytest

from ringnavd import Camera, InputError
from ringnavd.sources.lens import LensChoice
from ringnavd.sources.settings import SourceSettings

LENS = Camera(320, 240, 250.5, 251.75, 161.25, 118.5, "plumb_bob", (-0.2, 0.05, 0.001, -0.002))
FISHEYE = replace(LENS, distortion_model="equidistant")
FILES = {
    "opencv.xml": """<?xml version="1.0"?>
<opencv_storage>
<calibration_time>"Sat 02 Jan"</calibration_time>
<image_width>320</image_width>
<image_height>240</image_height>
<!-- flags: +fix_k3 -->
<fisheye_model>0</fisheye_model>
<camera_matrix type_id="opencv-matrix"><rows>3</rows><cols>3</cols><dt>d</dt><data>
    2.505e+02 0. 161.25 0. 251.75
    118.5 0. 0. 1.</data></camera_matrix>
<distortion_coefficients type_id="opencv-matrix"><rows>4</rows><cols>1</cols><dt>d</dt><data>
    -0.20000000000000001 0.05 0.001 -0.002</data></distortion_coefficients>
</opencv_storage>
""",
    "opencv.yml": """%YAML:1.0
---
cameraResolution: [ 320, 240 ]
cameraMatrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 250.5, 0., 161.25, 0., 251.75, 118.5, 0., 0., 1. ]
dist_coeffs: !!opencv-matrix
   data: [ -0.2, 0.05, 0.001, -0.002,
       0. ]
""",
    "opencv.json": """{
    "image_width": 320,
    "image_height": 240
    // flags: +fix_k3
    ,
    "camera_matrix": { "type_id": "opencv-matrix", "data": [ 250.5, 0.0, 161.25, 0.0, 251.75, 118.5, 0.0, 0.0, 1.0 ] },
    "distortion_coefficients": { "type_id": "opencv-matrix", "data": [ -0.2, 0.05, 0.001, -0.002, 0.0 ] },
    "error": .Nan
}
""",
    "numpy.json": """{"image_size": [320, 240], "mtx": [[250.5, 0, 161.25], [0, 251.75, 118.5], [0, 0, 1]],
"dist": [[-0.2], [0.05], [0.001], [-0.002], [0]]}""",
    "ost.yaml": LENS.to_yaml(),
    "ost.txt": """# oST version 5.0 parameters

[image]

width
320

height
240

[narrow_stereo]

camera matrix
250.500000 0.000000 161.250000
0.000000 251.750000 118.500000
0.000000 0.000000 1.000000

distortion
-0.200000 0.050000 0.001000 -0.002000 0.000000
""",
    "camchain.yaml": """cam0:
  cam_overlaps: []
  camera_model: pinhole
  distortion_coeffs: [-0.2, 0.05, 0.001, -0.002]
  distortion_model: radtan
  intrinsics: [250.5, 251.75, 161.25, 118.5]
  resolution: [320, 240]
  rostopic: /cam0/image_raw
""",
    "gyroflow.json": """{
  "camera_model": "HERO8 Black", "calib_dimension": {"w": 320, "h": 240}, "orig_dimension": {"w": 320, "h": 240},
  "input_horizontal_stretch": 1.0, "input_vertical_stretch": 0.0, "digital_lens": null,
  "fisheye_params": {
    "camera_matrix": [[250.5, 0.0, 161.25], [0.0, 251.75, 118.5], [0.0, 0.0, 1.0]],
    "distortion_coeffs": [-0.2, 0.05, 0.001, -0.002]
  },
  "distortion_model": "opencv_standard"
}
""",
}


@pytest.fixture
def read(tmp_path):
    def read_edited(name, old="", new=""):
        assert old in FILES[name]
        (tmp_path / name).write_bytes(FILES[name].replace(old, new).encode())
        return Camera.from_yaml(tmp_path / name)

    return read_edited


@pytest.mark.parametrize("name", FILES)
def test_every_tools_file_gives_the_same_lens(read, name):
    assert read(name) == LENS
    assert read(name, FILES[name], "\ufeff" + FILES[name].replace("\n", "\r\n")) == LENS
    assert read(name, FILES[name], FILES[name].replace("\n  ", "\n\t")) == LENS


def test_every_tools_fisheye_is_a_fisheye(read):
    assert read("opencv.xml", "<fisheye_model>0", "<fisheye_model>1") == FISHEYE
    assert read("camchain.yaml", "radtan", "equidistant") == FISHEYE
    assert read("ost.yaml", "distortion_model: plumb_bob", "camera_model: fisheye") == FISHEYE
    assert read("gyroflow.json", '"opencv_standard"', "null") == FISHEYE


def test_a_gyroflow_profile_of_squeezed_footage_describes_it_as_it_is_stored(read):
    camera = read("gyroflow.json", 'horizontal_stretch": 1.0', 'horizontal_stretch": 2.0')
    assert camera == replace(LENS, width=160, fx=125.25, cx=80.625)


@pytest.mark.parametrize(
    ("name", "topic", "fx", "note"),
    [(None, None, 250.5, "using cam0"), ("cam1", None, 260, ""), (None, "/cam1/image_raw", 260, "using cam1")],
)
def test_the_camera_of_a_chain_is_the_named_one_else_the_topics_else_the_first(tmp_path, name, topic, fx, note):
    second = FILES["camchain.yaml"].replace("cam0", "cam1").replace("250.5", "260")
    (chain := tmp_path / "chain.yaml").write_text(second + FILES["camchain.yaml"])
    choice = LensChoice(SourceSettings(camera=chain, camera_name=name), topic)
    assert (choice.calibration.camera.fx, "".join(choice.notes)[:10]) == (fx, note)
    with pytest.raises(InputError, match="no camera cam2: it holds cam1, cam0"):
        LensChoice(SourceSettings(camera=chain, camera_name="cam2"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("%YAML:1.0\n# intrinsics\nCamera.fx: 435.2\nViewer.PointSize:2\nViewer.CameraSize: 0.08\n", "ORB-SLAM's"),
        ("%YAML:1.0\n---\nmodel_type: MEI\nimage_width: 752\nprojection_parameters:\n   gamma1: 2e+03\n", "VINS's"),
        ('{"value0": {"intrinsics": [{"camera_type": "ds"}], "resolution": [[512, 512]]}}', "Basalt's"),
        ("Pinhole 0.5 0.6 0.5 0.5 0\n640 480\ncrop\n", "no camera_matrix"),
        ("[lens]\nfocal = 3: 4\n", "no camera_matrix"),
    ],
)
def test_another_tools_file_is_told_what_is_read(tmp_path, text, cause):
    (tmp_path / "lens.yaml").write_text(text)
    with pytest.raises(InputError, match=f"{cause}.*ROS, OpenCV, Kalibr and Gyroflow.*--fov"):
        Camera.from_yaml(tmp_path / "lens.yaml")


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("opencv.xml", "<fisheye_model>0</fisheye_model>", "", "four coefficients fit both"),
        ("opencv.xml", "<fisheye_model>0</fisheye_model>", "<xi>1.2</xi>", "no omni camera model"),
        ("opencv.xml", "</opencv_storage>", "", "no element found: line"),
        ("opencv.xml", '"1.0"', '"1.0" encoding="unheard"', "unknown encoding"),
        ("opencv.yml", "cameraResolution", "board", "what size of frame"),
        ("opencv.yml", "0. ]", "0, 0, 0, 0, 0.01, 0, 0, 0 ]", "thin prism"),
        ("opencv.yml", "cameraMatrix", "M1: 0\nM2", r"several cameras \(M1, M2\)"),
        ("opencv.json", "[ -0.2, 0.05, 0.001, -0.002, 0.0 ]", '"$base64$MWQgICAg"', "without BASE64"),
        ("ost.txt", "-0.002000 0.000000", "-0.002000", "give the ost.yaml"),
        ("ost.txt", "[narrow_stereo]", "[image]\nwidth\n320", "two cameras"),
        ("camchain.yaml", "cam_overlaps: []", f"T_cam_imu: {[1] * 16}", "not a rotation"),
        ("gyroflow.json", '"digital_lens": null', '"digital_lens": "gopro_superview"', "cannot undo"),
        ("gyroflow.json", '"opencv_standard"', '"ptlens"', "no distortion_model 'ptlens'"),
        ("camchain.yaml", "pinhole", "`pinhole`", "line 3: found character '`'"),
        ("camchain.yaml", "pinhole", "ds", "no ds camera model"),
        ("camchain.yaml", "radtan", "fov", "no distortion_model 'fov'"),
        ("camchain.yaml", "radtan", "[a, b]", "one word"),
    ],
)
def test_what_is_ambiguous_or_of_another_model_is_named(read, name, old, new, cause):
    with pytest.raises(InputError, match=f"{name} is not a usable calibration: .*{cause}"):
        read(name, old, new)


def test_a_packed_calibration_is_named():
    with pytest.raises(InputError, match="is packed"):
        Camera.from_yaml("calibrationdata.tar.gz")


@pytest.mark.parametrize("name", FILES)
def test_a_mangled_file_is_read_or_refused_but_never_crashes(tmp_path, name):
    rng, clean, outcomes = random.Random(name), FILES[name].encode(), []
    for _ in range(150):
        content = bytearray(clean)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.randint(0, 3)] = rng.choices(b'\0\xff\n "<>/,:-.e9[]{}#&*?', k=rng.randint(0, 3))
        (tmp_path / name).write_bytes(content)
        with contextlib.suppress(InputError):
            outcomes.append(Camera.from_yaml(tmp_path / name).fov_deg)
    assert 0 < len(outcomes) < 120
    assert all(0 < fov_deg < 360 for fov_deg in outcomes)
