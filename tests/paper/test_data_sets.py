"""One simulated flight, written out as each data set lays out its download, must read back as that flight."""

import csv
import io
import json
import random
import shutil
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera
from ringnavd.simulation.simulator import Pose, Simulator
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

FRAMES = 8
PERIOD_S = 0.1
EPOCH_S = 1403636579
LENSES = {
    "tartanair": replace(Camera.from_fov(640, 480, 90), sigmas=None),
    "euroc": Camera(376, 240, 229.0, 228.0, 183.0, 124.0, coefficients=(-0.28, 0.07, 2e-4, 2e-5)),
    "tum": Camera(640, 480, 535.4, 539.2, 320.1, 247.6),
    "vi": (FISHEYE := Camera(256, 256, 95.5, 95.4, 127.4, 128.2, "equidistant", (0.003, 0.0007, -0.002, 0.0002))),
    "fpv": FISHEYE,
}
CAMCHAIN = [
    "cam0:",
    "  T_cam_imu: [[0, 1, 0, 0.04], [-1, 0, 0, -0.07], [0, 0, 1, 0], [0, 0, 0, 1]]",
    "  distortion_coeffs: [0.003, 0.0007, -0.002, 0.0002]\n  distortion_model: equidistant",
    "  intrinsics: [95.5, 95.4, 127.4, 128.2]\n  resolution: [256, 256]",
    "cam1: {camera_model: pinhole}",
]
FPV = "fpv/indoor_forward_3_snapdragon_with_gt"
LAYOUTS = ["tartanair/P000", "tartanair/v2", "tartanair/mono/MH003", "euroc/MH_01", "euroc/MH_01/mav0", "tum/desk"]
LAYOUTS += ["vi/room1", FPV, "fpv/davis"]


def pose_at(t):
    return Pose(0, 0, 1.2, 5 - 4 * t, 10 + 6 * t, 172 + 25 * t)  # yaw passes 180


def quaternion(*turns):
    """w, x, y, z of turns in degrees about the moving axes, such as ("z", 90)."""
    w, vector = 1.0, np.zeros(3)
    for axis, angle_deg in turns:
        half = np.radians(angle_deg) / 2
        cos, part = np.cos(half), np.sin(half) * np.eye(3)["xyz".index(axis)]
        w, vector = w * cos - vector @ part, w * part + cos * vector + np.cross(vector, part)
    return [w, *vector]


def optical(t, *more):
    """Of axes that point right, down and forward, in a world whose z is up."""
    pose = pose_at(t)
    return quaternion(("z", pose.yaw_deg), ("y", pose.pitch_deg), ("x", pose.roll_deg), ("z", -90), ("x", -90), *more)


def write(path, lines, end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}{end}" for line in lines).encode())


def film(camera, paths):
    simulator = Simulator(camera)
    for index, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(simulator.render(pose_at(index * PERIOD_S))).save(path, compress_level=0)


def write_tartanair(root):
    film(LENSES["tartanair"], [root / f"P000/image_left/{index:06}_left.png" for index in range(FRAMES)])
    lines = []
    for pose in map(pose_at, np.arange(FRAMES) * PERIOD_S):  # north, east, down: yaw is clockwise, pitch nose up
        w, *xyz = quaternion(("z", -pose.yaw_deg), ("y", -pose.pitch_deg), ("x", pose.roll_deg))
        lines.append(" ".join(f"{value:.18e}" for value in (1, 2, -3, *xyz, w)))
    for name in ("P000/pose_left.txt", "v2/pose_lcam_front.txt", "mono_gt/MH003.txt"):
        write(root / name, lines)
    for name in ("v2/image_lcam_front", "mono/MH003"):
        shutil.copytree(root / "P000/image_left", root / name)


def write_euroc(root):
    stamps = [EPOCH_S * 10**9 + index * 10**8 for index in range(FRAMES)]
    film(LENSES["euroc"], [root / f"cam0/data/{stamp}.png" for stamp in stamps])
    write(root / "cam0/data.csv", ["#timestamp [ns],filename", *(f"{stamp},{stamp}.png" for stamp in stamps)], "\r\n")
    sensor = [
        "%YAML:1.0",
        "T_BS:\n  cols: 4\n  rows: 4",
        "  data: [0, -1, 0, -0.02,\n    1, 0, 0, -0.06,\n    0, 0, 1, 0.01,\n    0, 0, 0, 1]",
        "resolution: [376, 240]",
        "intrinsics: [229, 228, 183, 124] #fu, fv, cu, cv",
        "distortion_model: radial-tangential",
        "distortion_coefficients: [-0.28, 0.07, 0.0002, 2e-05]",
    ]
    write(root / "cam0/sensor.yaml", sensor)
    poses = [
        ",".join(map(str, (EPOCH_S * 10**9 + ms * 10**6, 1, 2, 3, *optical(ms / 1000, ("z", -90)), *[0.0] * 9)))
        for ms in range(-3, 800, 5)
    ]
    write(root / "state_groundtruth_estimate0/data.csv", ["#timestamp, p_RS_R_x [m], p_RS_R_y [m]", *poses])


def write_tum(root):
    stamps = [f"{EPOCH_S + index * PERIOD_S:.6f}" for index in range(FRAMES)]
    film(LENSES["tum"], [root / f"rgb/{stamp}.png" for stamp in stamps])
    heading = ["# color images", "# file: 'rgbd_dataset_freiburg3_desk.bag'", "# timestamp filename"]
    write(root / "rgb.txt", heading + [f"{stamp} rgb/{stamp}.png" for stamp in stamps])
    poses = [
        " ".join(f"{value:.4f}" for value in (EPOCH_S + t, 1, 2, 3, *np.roll(optical(t), -1)))
        for t in np.arange(-0.013, 0.8, 0.01)
    ]
    write(root / "groundtruth.txt", ["# ground truth trajectory", poses[0], *poses])


def write_tum_vi(root, euroc):
    shutil.copytree(euroc / "state_groundtruth_estimate0", root / "mav0/mocap0")
    shutil.copytree(euroc / "cam0", root / "mav0/cam0", ignore=shutil.ignore_patterns("sensor.yaml"))
    film(FISHEYE, paths := sorted((root / "mav0/cam0/data").iterdir()))
    for path in paths:
        Image.fromarray(np.asarray(Image.open(path)).astype(np.uint16) << 8).save(path, compress_level=0)
    write(root / "dso/camchain.yaml", CAMCHAIN)


def write_uzh_fpv(root):
    film(FISHEYE, [root / FPV / f"img/image_0_{index}.png" for index in range(FRAMES)])
    shutil.copytree(root / FPV, root / "fpv/davis")
    frames = [f"{index} {4908 + index * PERIOD_S:.12f} img/image_0_{index}.png" for index in range(FRAMES)]
    poses = [
        " ".join(map(str, (4908 + t, 1, 2, 3, *np.roll(optical(t, ("z", -90)), -1))))
        for t in np.arange(-0.013, 0.8, 0.01)
    ]
    write(root / FPV / "left_images.txt", ["# id timestamp image_name", *frames])
    write(root / FPV / "groundtruth.txt", ["# timestamp tx ty tz qx qy qz qw", *poses])
    write(root / "fpv/indoor_forward_calib_snapdragon/camchain-imucam-..indoor_forward_imu.yaml", CAMCHAIN)
    write(root / "fpv/davis/images.txt", frames)
    write(root / "fpv/davis/groundtruth.txt", [f"{index} {pose}" for index, pose in enumerate(poses)])
    write(root / "fpv/davis/camchain-imucam.yaml", CAMCHAIN)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    root = tmp_path_factory.mktemp("downloads")
    write_tartanair(root / "tartanair")
    write_euroc(root / "euroc/MH_01/mav0")
    write_tum(root / "tum/desk")
    write_tum_vi(root / "vi/room1", root / "euroc/MH_01/mav0")
    write_uzh_fpv(root)
    return root


@pytest.fixture
def tum(downloads, tmp_path):
    return shutil.copytree(downloads / "tum/desk", tmp_path / "desk")


def opened(path, **settings):
    return open_footage(path, SourceSettings(**settings))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_lens_times_tilt_and_truth_are_the_flights(downloads, layout):
    footage = opened(downloads / layout)
    frames, truth = list(footage.frames()), footage.truth()
    poses = [pose_at(index * PERIOD_S) for index in range(FRAMES)]
    assert footage.lens.camera == LENSES[layout.split("/")[0]]
    assert [frame.t for frame in frames] == pytest.approx(np.arange(FRAMES) * PERIOD_S, abs=1e-6)
    np.testing.assert_allclose([frame.tilt for frame in frames], [pose[3:5] for pose in poses], atol=0.02)
    np.testing.assert_allclose([truth(frame.t) for frame in frames], [pose.yaw_deg for pose in poses], atol=0.02)


def test_replay_follows_the_turn(ringnavd, downloads):
    done = ringnavd("replay", downloads / "euroc/MH_01")
    assert "as EuRoC" in done.stderr
    assert float(list(csv.DictReader(io.StringIO(done.stdout)))[-1]["yaw_deg"]) == pytest.approx(17.5, abs=2)


def test_eval_finds_every_sequence_under_one_folder(ringnavd, downloads):
    names = ["MH_01", "davis", FPV[4:], "P000", "MH003", "v2", "desk", "room1"]
    scores = json.loads(ringnavd("eval", downloads, "--json").stdout)["conditions"]["clean"]
    assert list(scores["default"]["recordings"]) == names
    for name, baseline in scores["no turn"]["recordings"].items():
        assert baseline["turn_mae_deg"] == pytest.approx(2.5, abs=0.01)
        assert scores["default"]["recordings"][name]["turn_mae_deg"] < 0.5


def test_nothing_is_made_up_where_motion_capture_has_a_gap(tum):
    lines = (tum / "groundtruth.txt").read_text().splitlines()
    write(tum / "groundtruth.txt", lines[:16] + lines[50:68])
    footage = opened(tum)
    known = [True, True, False, False, False, True, True, False]
    assert [footage.truth()(frame.t) is not None for frame in footage.frames()] == known
    assert [frame.tilt is not None for frame in footage.frames()] == known


def test_a_pose_that_is_nan_is_unknown(tum):
    lines = (tum / "groundtruth.txt").read_text().splitlines()
    write(tum / "groundtruth.txt", lines[:16] + [line.split()[0] + " nan" * 7 for line in lines[16:50]] + lines[50:])
    assert [frame.tilt is None for frame in opened(tum).frames()] == [False] * 2 + [True] * 3 + [False] * 3


def test_a_lens_stands_in_for_a_missing_sensor_file_and_tilt_needs_the_imus_place(downloads, tmp_path):
    folder = shutil.copytree(downloads / "vi/room1/mav0", tmp_path / "mav0")
    with pytest.raises(InputError, match="--fov"):
        opened(folder)
    rough, calibrated = opened(folder, fov_deg=150), opened(folder, camera=downloads / "vi/room1/dso/camchain.yaml")
    assert next(rough.frames()).tilt is None and "no tilt" in rough.notes[0]
    assert rough.truth()(0.7) - rough.truth()(0) == pytest.approx(17.5, abs=1)
    assert next(calibrated.frames()).tilt == pytest.approx((5, 10), abs=0.02)


def test_a_sequence_with_no_poses_still_plays(tum):
    (tum / "groundtruth.txt").unlink()
    assert opened(tum).truth() is None and len(list(opened(tum).frames())) == FRAMES


def test_an_unknown_kinect_is_not_guessed(tum):
    write(tum / "rgb.txt", (tum / "rgb.txt").read_text().splitlines()[3:])
    with pytest.raises(InputError, match=r"lens .* is not known"):
        opened(tum)
    assert opened(tum, fov_deg=60).lens.camera.fov_deg == pytest.approx(60, abs=0.01)


def test_a_mount_changes_whose_tilt_is_reported(downloads):
    first = next(opened(downloads / "tum/desk", mount=(5, 0, 0)).frames())
    assert first.tilt == pytest.approx((0, 10), abs=0.02)


def test_tables_saved_on_windows_read_the_same(tum):
    before = [(frame.t, frame.tilt) for frame in opened(tum).frames()]
    for path in (tum / "rgb.txt", tum / "groundtruth.txt"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n\r\n").replace(b" ", b"\t"))
    assert [(frame.t, frame.tilt) for frame in opened(tum).frames()] == before


def test_a_table_that_a_spreadsheet_saved_reads_the_same(downloads, tmp_path):
    table = shutil.copytree(downloads / "euroc/MH_01/mav0", tmp_path / "mav0") / "cam0/data.csv"
    before = list(opened(tmp_path).entries())
    write(table, ['"' + line.replace(",", '";"') + '"' for line in table.read_text().splitlines()])
    assert list(opened(tmp_path).entries()) == before


@pytest.mark.parametrize("mark", [",", " ", "."])
def test_a_time_with_thousands_marks_is_refused_by_its_line(downloads, tmp_path, mark):
    table = shutil.copytree(downloads / "euroc/MH_01/mav0", tmp_path / "mav0") / "cam0/data.csv"
    stamp = f"{EPOCH_S * 10**9:,}".replace(",", mark)
    write(table, [f'"{stamp}",{EPOCH_S * 10**9}.png'])
    with pytest.raises(InputError, match=f"line 1: '{stamp}' is not a usable number"):
        opened(tmp_path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1403636580 1 2 3 0 0", "line 2: expected 8 values"),
        ("1403636570 1 2 3 inf 0 0 1", "line 2: 'inf' is not a usable number"),
        ("1403636570 1 2 3 4 5 6 7", "pose 1 has no unit quaternion"),
        ("1403636599 1 2 3 0 0 0 1", "line 3: time must increase"),
    ],
)
def test_a_bad_pose_is_named(tum, line, message):
    lines = (tum / "groundtruth.txt").read_text().splitlines()
    write(tum / "groundtruth.txt", [lines[0], line, *lines[2:]])
    with pytest.raises(InputError, match=message):
        opened(tum)


def test_a_missing_image_cannot_shift_tartanairs_poses(downloads, tmp_path):
    folder = shutil.copytree(downloads / "tartanair/P000", tmp_path / "P000")
    (folder / "image_left/000003_left.png").unlink()
    with pytest.raises(InputError, match="8 poses for 7 images"):
        opened(folder)


@pytest.mark.parametrize("name", ["cam0/data.csv", "cam0/sensor.yaml", "state_groundtruth_estimate0/data.csv"])
def test_damaged_files_give_only_input_errors(downloads, tmp_path, name):
    folder, rng = shutil.copytree(downloads / "euroc/MH_01/mav0", tmp_path / "mav0"), random.Random(0)
    clean, refused = (folder / name).read_bytes()[:1200], 0
    scraps = [b"", b"\0", b"\xff", b"nan", b"-", b"e999", b"[", b"]", b": ", b",", b"\n", b"#", b"{a: b}", b"9" * 30]
    for _ in range(120):
        at = rng.randrange(len(clean))
        (folder / name).write_bytes(clean[:at] + rng.choice(scraps) + clean[at + rng.choice([0, 1, 9, 2000]) :])
        refused += 1
        with suppress(InputError):
            assert all(np.isfinite([entry.t, *(entry.tilt or ())]).all() for entry in opened(folder).entries())
            refused -= 1
    assert refused > 10


def test_evo_can_compare_a_trajectory_with_the_data_sets_own(ringnavd, downloads, tmp_path):
    files = pytest.importorskip("evo.tools.file_interface")
    from evo.core import metrics, sync

    ringnavd("replay", downloads / FPV, "--out", tmp_path / "ours.tum")
    pair = map(files.read_tum_trajectory_file, (downloads / FPV / "groundtruth.txt", tmp_path / "ours.tum"))
    truth, ours = sync.associate_trajectories(*pair)
    ours.align_origin(truth)
    (error := metrics.APE(metrics.PoseRelation.rotation_angle_deg)).process_data((truth, ours))
    assert ours.num_poses == FRAMES and error.error.max() < 2
