"""`ringnavd calibrate`, on footage and against the real daemon."""

import json
import re
import signal
import subprocess
import time

import harness
import psutil
import pytest
from calibration.turns import SAVED_LENSES

from ringnavd import Camera, HeadingEstimator
from ringnavd.calibration.in_daemon import LiveCalibration
from ringnavd.calibration.saved import SavedLenses
from ringnavd.daemon.feed import Feed
from ringnavd.daemon.frame_step import FrameStep, setup_of
from ringnavd.simulation.simulator import Pose, Simulator
from ringnavd.sources.lens import Lens


def assert_close(found, truth):
    assert (found.width, found.height) == (truth.width, truth.height)
    assert (found.fx, found.fy) == pytest.approx((truth.fx, truth.fy), rel=0.01)
    assert (found.cx, found.cy) == pytest.approx((truth.cx, truth.cy), abs=0.01 * truth.width)


def phase(daemon):
    return daemon.request("GET", "/api/calibration").json()["phase"]


def test_a_video_gives_a_file_and_every_old_one_is_kept(ringnavd, tmp_path, turn_video, true_camera):
    (out := tmp_path / "camera.yaml").write_text("the last one")
    (tmp_path / "camera.yaml.old1").write_text("the first one")
    done = ringnavd("calibrate", turn_video, "--out", out, "--json")
    assert done.returncode == 0, done.stderr
    assert_close(found := Camera.from_yaml(out), true_camera)
    report = json.loads(done.stdout)
    assert (report["fx"], report["closed_circle"]) == (found.fx, True)
    assert [(tmp_path / f"camera.yaml.old{n}").read_text() for n in (1, 2)] == ["the first one", "the last one"]
    assert "camera.yaml.old2" in done.stderr


def test_a_refusal_leaves_the_old_file_alone(ringnavd, tmp_path, recording):
    rows = (recording / "frames.csv").read_text().splitlines()[:4]
    (tmp_path / "frames.csv").write_text("\n".join(rows).replace("frames/", f"{recording}/frames/"))
    (out := tmp_path / "camera.yaml").write_text("not: [even a calibration")
    done = ringnavd("calibrate", tmp_path, "--out", out)
    assert done.returncode == 1
    assert "hardly turned. Instead, turn the camera" in done.stderr
    assert [path.read_text() for path in tmp_path.glob("camera.*")] == ["not: [even a calibration"]


def test_a_bad_output_is_refused_before_any_work(ringnavd, tmp_path, turn_video):
    for out, cause in [(turn_video, "not a .yaml"), (tmp_path, "a folder"), (tmp_path / "no/a.yaml", "not a folder")]:
        done = ringnavd("calibrate", "--url", "not an address", "--out", out)
        assert done.returncode == 1
        assert cause in done.stderr


def test_the_daemon_is_calibrated_and_remembers_it(ringnavd, start_daemon, tmp_path, turn_video, true_camera):
    options = "--source", turn_video, "--loop", "--data-dir", tmp_path / "data"
    daemon = start_daemon(*options, "--fov", 80)
    daemon.wait_for_state("tracking")
    done = ringnavd("calibrate", "--data-dir", tmp_path / "data", "--apply", "--out", tmp_path / "copy.yaml")
    assert done.returncode == 0, done.stderr
    assert "Keep turning" in done.stderr
    assert_close(found := Camera.from_yaml(tmp_path / "copy.yaml"), true_camera)
    assert daemon.status()["setup"]["camera"]["fx"] == found.fx
    assert psutil.Process(daemon.process.pid).children() == []
    daemon.stop()

    def setup_with(fov_deg):
        again = start_daemon(*options, "--fov", fov_deg)
        setup = again.status()["setup"]
        again.stop()
        return setup, again.output()

    (saved,) = (tmp_path / "data").glob(SAVED_LENSES)
    setup, _ = setup_with(80)
    assert setup["camera"]["fx"] == found.fx
    assert saved.name in setup["lens_origin"]
    assert setup_with(60)[0]["camera"]["fov_deg"] == pytest.approx(60, abs=0.01)
    saved.write_text("damaged")
    setup, output = setup_with(80)
    assert setup["camera"]["fov_deg"] == pytest.approx(80, abs=0.01)
    assert "not a usable calibration" in output


def test_a_streams_saved_lens_outlasts_its_password_but_not_its_path(tmp_path):
    def saved_as(url):
        saved = SavedLenses(tmp_path, url)
        saved.instead_of(Lens(Camera.from_fov(320, 240, 70), "field of view"), print)
        return saved.origin

    assert saved_as("rtsp://me:old@camera/left") == saved_as("rtsp://me:new@camera/left")
    assert saved_as("rtsp://camera/left") != saved_as("rtsp://camera/right")


@pytest.mark.parametrize(("state", "cause"), [("no-camera", "no picture"), ("frozen", "frozen"), ("dark", "too dark")])
def test_nobody_is_told_to_keep_turning_a_blind_camera(tmp_path, state, cause):
    estimator = HeadingEstimator(Camera.from_fov(320, 240, 70))
    step = FrameStep(feed := Feed(setup_of(estimator, "test", "video", live=False)), estimator)
    picture = Simulator().render(Pose(0, 0, 1.3, 0, 0, 0))
    step.take(picture, 0.0, time.monotonic() + 60)  # so that it stays fresh on a busy machine
    calibration = LiveCalibration(feed, None, SavedLenses(tmp_path, "test"))
    calibration.start()
    try:
        assert "Start turning" in calibration.status()["advice"]
        if state == "no-camera":
            step.go_blind("unplugged")
        else:
            step.take(picture * (state == "frozen"), 1.0, time.monotonic() + 60)
        assert re.match(f"Stop turning: .*{cause}", calibration.status()["advice"])
    finally:
        calibration.cancel()


def test_no_worker_outlives_a_cancel_a_crash_or_the_daemon(start_daemon, tmp_path, wait_until):
    daemon = start_daemon("--fps", 5)
    daemon.wait_for_state("tracking")
    workers = psutil.Process(daemon.process.pid).children
    assert daemon.request("POST", "/api/calibration/apply").status_code == 409

    command = [*harness.COMMAND, "calibrate", "--url", daemon.url, "--apply"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=harness.environment(tmp_path)) as asker:
        assert "turning" in asker.stderr.readline()
        assert "under way already" in daemon.request("POST", "/api/calibration/start").json()["detail"]
        asker.send_signal(signal.SIGTERM)
    assert (phase(daemon), workers()) == ("idle", [])

    daemon.request("POST", "/api/calibration/start").raise_for_status()
    workers()[0].kill()
    wait_until(lambda: phase(daemon) == "failed")

    daemon.request("POST", "/api/calibration/start").raise_for_status()
    (worker,) = workers()
    assert daemon.stop() == 0
    assert not worker.is_running()
