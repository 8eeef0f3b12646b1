"""Black bars are not part of the lens, and a dark scene is not a bar."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from sources.films import assert_same_pictures, write_images, write_video

from ringnavd import Camera
from ringnavd.calibration.saved import SavedLenses
from ringnavd.sources import open_footage
from ringnavd.sources.bars import NO_BARS, BarWatch, Crop, bars_in
from ringnavd.sources.lens import LensChoice
from ringnavd.sources.settings import SourceSettings

FOV = SourceSettings(fov_deg=70)
LENS = Camera(320, 240, 230.0, 231.0, 161.0, 118.0)


def barred(picture, across=54, down=0, grey=0):
    return np.pad(picture, [(down, down), (across, across)], constant_values=grey)


@pytest.mark.parametrize(("across", "down", "grey"), [(54, 0, 0), (0, 40, 0), (54, 30, 16)])
def test_the_field_of_view_is_of_the_picture_between_the_bars(tmp_path, originals, across, down, grey):
    frames = [barred(picture, across, down, grey) for picture in originals[:4]]
    footage = open_footage(write_video(tmp_path / "a.mp4", frames, options={"crf": "26"}), FOV)
    assert footage.lens.camera == Camera.from_fov(320, 240, 70)
    assert_same_pictures(list(footage.frames()), originals[:4], within=6)
    assert "black bars" in footage.notes[0]


@pytest.mark.parametrize("lens", [LENS, LENS.resized(640, 480), replace(LENS, width=428, cx=215.0)])
def test_a_calibration_may_be_of_the_picture_or_of_the_whole_frame(tmp_path, originals, lens):
    (write_images(tmp_path, map(barred, originals[:2])) / "lens.yaml").write_text(lens.to_yaml())
    assert open_footage(tmp_path, SourceSettings(camera=tmp_path / "lens.yaml")).lens.camera == LENS


@pytest.mark.parametrize("light", [1, 0.15])
def test_bars_that_rescaling_has_blurred_leave_the_calibration_true(tmp_path, originals, light):
    frames = [Image.fromarray(barred((one * light).astype(np.uint8))).resize((299, 168)) for one in originals[:3]]
    path = write_video(tmp_path / "a.mkv", [np.asarray(frame) for frame in frames], codec="ffv1", options={})
    (tmp_path / "lens.yaml").write_text(LENS.to_yaml())
    camera = open_footage(path, SourceSettings(camera=tmp_path / "lens.yaml")).lens.camera
    assert 220 < camera.width < 227 and camera.fx == pytest.approx(0.7 * LENS.fx)
    assert camera.cx - (camera.width - 1) / 2 == pytest.approx(0.7 * 1.5)


@pytest.mark.parametrize("opening_grey", [0, 90], ids=["from black", "a title card"])
def test_bars_are_found_behind_an_opening_and_under_an_on_screen_display(tmp_path, originals, opening_grey):
    frames = [np.full((240, 428), opening_grey, np.uint8)] * 10 + [barred(picture) for picture in originals * 2]
    for frame in frames[10:]:
        frame[100:112, :90] = frame[150:162, -70:] = 255
    path = write_video(tmp_path / "a.mp4", frames, options={"preset": "ultrafast", "g": "8"})
    assert open_footage(path, FOV).lens.camera.width == 320


def test_what_the_daemon_recorded_is_replayed_whole(tmp_path, originals):
    (write_images(tmp_path, [barred(originals[0])]) / "frames.csv").write_text("t,file\n0,img0.png")
    (tmp_path / "recording.toml").write_text('recorded_by = "ringnavd 0.2.0"')
    assert open_footage(tmp_path, FOV).lens.camera.width == 428


def test_darkness_at_the_edges_is_not_taken_for_bars(originals):
    down, across = np.mgrid[-120:120, -160:160] + 0.5
    radius = np.hypot(down, across)
    for picture in originals[::6]:
        circle, vignette = picture * (radius < 125), picture * np.clip(1.6 - radius / 90, 0, 1)
        for scene in (circle, vignette, picture * (across > -100), picture * (np.abs(across + 20) < 90), picture // 16):
            assert bars_in(scene.astype(np.uint8)) in (None, NO_BARS)


def test_a_live_camera_takes_bars_at_once_or_once_it_is_sure_and_then_keeps_them(originals):
    picture, menu, bars = barred(originals[0]), np.full((240, 428), 90, np.uint8), Crop(54, 0)
    assert BarWatch().bars(picture, 0) == bars
    watch, frames = BarWatch(), [menu, picture, menu, picture, picture, picture, menu, menu, menu, originals[0]]
    assert [watch.bars(frame, t) == bars for t, frame in enumerate(frames)] == [False] * 5 + [True] * 4 + [False]


def test_a_calibration_that_was_saved_for_the_whole_frame_is_still_used(tmp_path):
    saved = SavedLenses(tmp_path, "/dev/video0")
    saved.instead_of(LensChoice(FOV).fit(428, 240, "camera"), pytest.fail)
    saved.save(SimpleNamespace(to_yaml=replace(LENS, width=428, cx=215.0).to_yaml))
    assert saved.instead_of(LensChoice(FOV).fit(428, 240, "camera", bars=Crop(54, 0)), pytest.fail).camera == LENS
