"""The Pi camera, against a fake. Each fault that picamera2's users have reported is here."""

import importlib.metadata
import json
import math
import sys
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path

import psutil
import pytest
from packaging.requirements import Requirement

from ringnavd import Camera, InputError
from ringnavd.sources.picamera import PiCamera
from ringnavd.sources.settings import PicameraSettings, SourceSettings

FAKES = Path(__file__).parent / "fake_pi"


class FakePi:
    def __init__(self, folder):
        self.path = folder / "pi.json"
        self.env = {"FAKE_PI": str(self.path), "PYTHONPATH": str(FAKES)}
        self.set()

    def set(self, **world):
        self.path.with_suffix(".new").write_text(json.dumps(world))
        self.path.with_suffix(".new").replace(self.path)

    def calls(self, name):
        lines = Path(f"{self.path}.calls").read_text().splitlines()
        return [call for call in map(json.loads, lines) if call["call"] == name]


@pytest.fixture
def pi(tmp_path, monkeypatch):
    fake = FakePi(tmp_path)
    monkeypatch.setenv("FAKE_PI", str(fake.path))
    monkeypatch.syspath_prepend(FAKES)
    yield fake
    for name in ("picamera2", "libcamera"):
        sys.modules.pop(name, None)


def captures(count=1, colour=False, **settings):
    with closing(PiCamera(SourceSettings(**settings)).connect(colour)) as connection:
        return list(islice(connection, count))


@pytest.mark.parametrize(
    ("model", "size", "fov_deg"),
    [("imx219", (320, 240), 62.2), ("imx708", (370, 208), 66), ("imx708_wide_noir", (370, 208), 102)],
)
def test_the_whole_field_is_seen_and_the_padding_is_not(pi, model, size, fov_deg):
    pi.set(model=model)
    [capture] = captures()
    assert capture.frame.pixels.shape == size[::-1]
    assert capture.frame.pixels.max() < 255
    assert capture.lens.camera.fov_deg == pytest.approx(fov_deg, abs=0.1)
    assert capture.lens.camera.sigmas == Camera.from_fov(*size, fov_deg).sigmas  # a guess, like --fov
    assert capture.lens.camera.fy == pytest.approx(capture.lens.camera.fx, rel=2e-3)
    assert pi.calls("configure")[0]["colour_space"] == "sYCC"
    assert pi.calls("configure")[0]["raw"] is None
    assert len(pi.calls("close")) == 1


def test_a_cropped_mode_gives_the_field_of_view_of_its_crop(pi):
    pi.set(seen_width=1280)
    camera = captures()[0].lens.camera
    assert camera.fov_deg == pytest.approx(26.5, abs=0.1)
    assert (camera.cx, camera.cy) == pytest.approx((159.5, 119.5))


@pytest.mark.parametrize("model", ["imx477", "ov9281"])
def test_an_unknown_lens_asks_for_fov(pi, model):
    pi.set(model=model)
    with pytest.raises(InputError, match=rf"{model}.*--fov"):
        captures()
    assert captures(fov_deg=80)[0].lens.camera.fov_deg == pytest.approx(80, abs=0.01)


def test_a_fitted_lens_may_be_given_by_its_focal_length(pi):
    pi.set(model="imx477")
    fov_deg = captures(picamera=PicameraSettings(focal_length_mm=6))[0].lens.camera.fov_deg
    assert fov_deg == pytest.approx(2 * math.degrees(math.atan(4056 * 1.55e-3 / 2 / 6)), abs=0.1)


def test_a_calibration_replaces_the_sensors_lens(pi, tmp_path):
    (tmp_path / "camera.yaml").write_text(Camera.from_fov(1640, 1232, 90).to_yaml())
    assert captures(camera=tmp_path / "camera.yaml")[0].lens.camera.fov_deg == pytest.approx(90, abs=0.01)


def test_frames_are_timed_by_the_sensor_and_gaps_are_counted(pi):
    for before, after in pairwise(captures(10, fps=40)):
        assert after.frame.t - before.frame.t == pytest.approx((after.dropped + 1) / 40, abs=1e-6)


@pytest.mark.parametrize(("model", "middle_row_s"), [("imx219", 616 * 18.9e-6), ("imx296_mono", 0)])
def test_a_frame_is_stamped_half_way_through_the_exposure_of_its_middle_row(pi, model, middle_row_s):
    pi.set(model=model, exposure_needed_us=6000)
    [capture] = captures(fov_deg=60)
    top_row_read_s = pi.calls("frame")[0]["SensorTimestamp"] / 1e9
    assert capture.captured_s == capture.frame.t == pytest.approx(top_row_read_s - 0.003 + middle_row_s, abs=5e-4)


def test_a_camera_that_was_absent_at_the_first_look_is_found_later(pi):
    pi.set(fault="missing")
    camera = PiCamera(SourceSettings())
    with pytest.raises(InputError, match="no camera was found"):
        next(camera.connect(colour=False))
    pi.set()
    with closing(camera.connect(colour=False)) as connection:
        assert next(connection).frame.pixels.any()


def test_a_rate_over_the_sensors_limit_is_refused(pi):
    with pytest.raises(InputError, match="at most 41 frames a second"):
        captures(fps=60)


def test_focus_is_fixed_at_infinity_where_there_is_one(pi):
    pi.set(model="imx708")
    captures()
    assert pi.calls("set_controls")[0].items() >= {"AfMode": "manual", "LensPosition": 0}.items()


def test_colour_is_given_where_it_is_asked_for(pi):
    assert captures(colour=True)[0].frame.pixels.shape == (240, 320, 3)


def test_exposure_is_capped_in_dim_light_and_freed_in_sunlight(pi, wait_until):
    def exposures_set():
        next(connection)
        return [call["ExposureTime"] for call in pi.calls("set_controls") if "ExposureTime" in call]

    with closing(PiCamera(SourceSettings()).connect(colour=False)) as connection:
        assert exposures_set() == []
        pi.set(exposure_needed_us=30_000)
        assert exposures_set() == [10_000]
        capped_t = next(connection).frame.t
        wait_until(lambda: next(connection).frame.t > capped_t + 1.2)
        assert exposures_set() == [10_000]
        pi.set(exposure_needed_us=500)
        assert exposures_set() == [10_000, 0]


def test_a_numpy_that_breaks_picamera2_is_explained(pi):
    pi.set(import_error="numpy.dtype size changed, may indicate binary incompatibility")
    with pytest.raises(InputError, match="pip uninstall numpy"):
        captures()


def test_a_busy_camera_can_be_tried_for_ever(pi):
    pi.set(fault="busy")
    before = psutil.Process().num_fds()
    for _ in range(20):
        with pytest.raises(InputError, match="in use by another program"):
            captures()
    assert psutil.Process().num_fds() <= before


def test_the_onnxruntime_that_dies_on_a_cortex_a53_is_excluded():
    [runtime] = [r for r in map(Requirement, importlib.metadata.requires("ringnavd")) if r.name == "onnxruntime"]
    assert "1.21.0" not in runtime.specifier
    assert "1.21.1" in runtime.specifier


def test_a_camera_that_hands_out_its_old_buffers_in_turn_is_frozen(pi, start_daemon):
    pi.set()
    daemon = start_daemon("--source", "picamera", env=pi.env)
    daemon.wait_for(lambda status: status["estimate"]["state"] == "tracking" and status["estimate"]["seq"] > 10)
    pi.set(fault="stale")
    frozen = daemon.wait_for_state("frozen")
    daemon.wait_for(lambda status: status["estimate"]["seq"] > frozen["seq"] + 30)
    for _ in range(10):
        frozen = daemon.wait_for(lambda status, seq=frozen["seq"]: status["estimate"]["seq"] > seq)["estimate"]
        assert frozen["state"] == "frozen"
    pi.set()
    daemon.wait_for_state("tracking")


def test_the_daemon_outlasts_a_missing_a_busy_and_a_hung_camera(pi, start_daemon):
    def wait_for_problem(words):
        return daemon.wait_for(lambda status: words in (status["estimate"]["problem"] or ""))["estimate"]

    pi.set(fault="missing")
    daemon = start_daemon("--source", "picamera", env=pi.env)
    assert wait_for_problem("no camera was found")["state"] == "no-camera"
    assert daemon.request("GET", "/healthz").status_code == 503
    assert daemon.request("POST", "/api/heading", json={"heading_deg": 90}).status_code == 409
    pi.set(fault="busy")
    wait_for_problem("in use by another program")
    pi.set()
    daemon.wait_for_state("tracking")
    setup = daemon.status()["setup"]
    assert (setup["live"], setup["camera"]["fov_deg"]) == (True, pytest.approx(62.2, abs=0.1))

    assert daemon.request("POST", "/api/heading", json={"heading_deg": 90}).json()["estimate"]["north_set"]
    pi.set(fault="hung")
    blind = wait_for_problem("ribbon cable")
    assert (blind["state"], blind["sigma_deg"], blind["rate_dps"]) == ("no-camera", 180, 0)
    assert not blind["north_set"]
    assert pi.calls("timeout")[0]["wait"] <= 1
    pi.set()
    assert daemon.wait_for_state("tracking")["t"] > blind["t"] + 1
    assert daemon.stop() == 0
    assert len(pi.calls("close")) >= 2
    assert list((daemon.data_dir / "recordings").glob("*-loss/frames.csv"))
