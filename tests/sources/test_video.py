from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from sources.films import LOSSLESS, WITH_B_FRAMES, assert_same_pictures, write_video

from ringnavd import InputError
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

FOV = SourceSettings(fov_deg=70)


def frames_of(path, settings=FOV, **options):
    return list(open_footage(path, settings).frames(**options))


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.mkv", "a.avi", "a.ts", "50% of a:b.mp4"])
def test_each_container_gives_the_pictures_in_order_at_their_times(tmp_path, originals, name):
    path = write_video(tmp_path / f"made{name[name.index('.') :].lower()}", originals, options=WITH_B_FRAMES)
    frames = frames_of(path.rename(tmp_path / name))
    assert_same_pictures(frames, originals, within=2.5)
    assert [frame.t for frame in frames] == pytest.approx(np.arange(len(originals)) / 25)


def test_a_variable_frame_rate_keeps_its_own_times(tmp_path, originals):
    times_ms = np.cumsum([0, *np.random.default_rng(0).integers(10, 90, len(originals) - 1)]).tolist()
    footage = open_footage(write_video(tmp_path / "a.mp4", originals, times_ms), SourceSettings(fov_deg=70, fps=10))
    assert [frame.t * 1000 for frame in footage.frames()] == pytest.approx(times_ms)
    assert "--fps is not used" in footage.notes[0]


@pytest.mark.parametrize(
    ("name", "codec", "options", "note", "fps"),
    [
        ("a.h264", "libx264", WITH_B_FRAMES, "its header says 25", 25),
        ("a.hevc", "libx265", {"crf": "8", "x265-params": "log-level=none"}, "its header says 25", 25),
        ("a.hevc", "libx265", {"crf": "8", "x265-params": "log-level=none:vui-timing-info=0"}, "assuming 30", 30),
        ("a.mjpeg", "mjpeg", {}, "assuming 30", 30),
    ],
)
def test_a_bare_stream_is_timed_by_fps_else_by_its_header(tmp_path, originals, name, codec, options, note, fps):
    path = write_video(tmp_path / name, originals[:5], codec=codec, options=options)
    untold, told = open_footage(path, FOV), open_footage(path, SourceSettings(fov_deg=70, fps=10))
    assert f"{note} frames a second" in untold.notes[0]
    assert not told.notes
    assert [frame.t for frame in untold.frames()] == pytest.approx(np.arange(5) / fps)
    assert [frame.t for frame in told.frames()] == pytest.approx(np.arange(5) / 10)
    assert_same_pictures(list(untold.frames()), originals[:5], within=2.5)


def test_a_thermal_cameras_video_keeps_its_contrast(tmp_path, originals):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=9, width=320, height=240, pix_fmt="gray16le")
        counts = originals[0].astype(np.uint16) + 22000
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(counts, "gray16le")), *stream.encode()])
    pixels = frames_of(tmp_path / "a.mkv")[0].pixels
    assert pixels.std() > 30 and np.corrcoef(pixels.ravel(), originals[0].ravel())[0, 1] > 0.99


def test_frames_that_the_memory_cannot_hold_are_refused_undecoded(tmp_path, originals, monkeypatch):
    monkeypatch.setattr("ringnavd.sources.decoding.MAX_VIDEO_PIXELS", 70_000)
    with pytest.raises(InputError, match=r"320x240, and this machine can decode 0\.1 megapixels"):
        open_footage(write_video(tmp_path / "a.mp4", originals[:2]), FOV)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", [0, 1, 2, 3])
def test_a_rotation_tag_is_obeyed(tmp_path, originals, quarter_turns, mirrored):
    stored = [np.rot90(picture[:, ::-1] if mirrored else picture, -quarter_turns) for picture in originals[:3]]
    path = write_video(
        tmp_path / "a.mp4", stored, prepare=lambda stream: stream.set_display_rotation(90 * quarter_turns, mirrored)
    )
    assert_same_pictures(frames_of(path), originals[:3], within=1)
    assert open_footage(path, FOV).lens.camera.width == 320


@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
def test_a_phones_ten_bit_hevc_with_sound_that_outlasts_it(tmp_path, originals, name):
    with av.open(str(tmp_path / name), "w") as container:
        sound = container.add_stream("aac", rate=48000, layout="mono")
        video = container.add_stream("libx265", rate=30, options={"crf": "8", "x265-params": "log-level=none"})
        video.width, video.height, video.pix_fmt = 320, 240, "yuv420p10le"
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 96000), np.float32), "fltp", "mono")
        silence.sample_rate = 48000
        for pixels in originals[:6]:
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.dstack([pixels] * 3), "rgb24")))
        container.mux([*video.encode(), *sound.encode(silence), *sound.encode()])
    assert_same_pictures(frames_of(tmp_path / name), originals[:6], within=2.5)


def test_a_capture_that_starts_between_key_frames_can_be_had(tmp_path, originals):
    path = write_video(tmp_path / "a.ts", originals, options=LOSSLESS | {"g": "12"})
    path.write_bytes(path.read_bytes()[188 * 500 :])
    assert_same_pictures(frames_of(path, skip=print), originals[12:], within=1)


def test_pixels_that_are_not_square_get_two_focal_lengths(tmp_path, originals):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    camera = open_footage(write_video(tmp_path / "a.mp4", originals[:3], prepare=widen), FOV).lens.camera
    assert camera.fy / camera.fx == pytest.approx(4 / 3)


def test_a_tag_that_is_not_utf_8_does_no_harm(tmp_path, originals):
    path = write_video(
        tmp_path / "a.mp4", originals[:3], prepare=lambda stream: stream.metadata.update(handler_name="Cafe")
    )
    assert b"Cafe" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Cafe", "Café".encode("latin-1")))
    assert_same_pictures(frames_of(path), originals[:3], within=1)


def test_4k_takes_a_calibration_made_at_another_resolution(tmp_path, recording, originals):
    large = [np.asarray(Image.fromarray(picture).resize((3840, 2880))) for picture in originals[:2]]
    footage = open_footage(write_video(tmp_path / "a.mp4", large), SourceSettings(camera=recording / "camera.yaml"))
    assert_same_pictures(list(footage.frames()), large, within=1)
    assert footage.lens.camera.fov_deg == pytest.approx(open_footage(recording, SourceSettings()).lens.camera.fov_deg)


def test_colour_is_given_where_it_is_asked_for(tmp_path, originals):
    assert frames_of(write_video(tmp_path / "a.mp4", originals[:2]), colour=True)[0].pixels.shape == (240, 320, 3)


@pytest.mark.parametrize("share", [0.02, 0.4, 0.65])
@pytest.mark.parametrize("name", ["plain.mp4", "streamable.mp4", "a.mkv", "a.avi"])
def test_a_truncated_file_is_never_taken_for_a_whole_one(tmp_path, originals, name, share):
    muxer = {"container_options": {"movflags": "faststart"}} if name.startswith("streamable") else {}
    path = write_video(tmp_path / name, originals, **muxer)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match="cut short"):
        frames_of(path)


def test_the_whole_frames_of_a_truncated_file_can_be_had(tmp_path, originals):
    path = write_video(tmp_path / "a.h264", originals)
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(InputError, match=r"frame 24.*--skip-bad-frames"):
        frames_of(path)
    skipped = []
    assert_same_pictures(frames_of(path, skip=skipped.append), originals[:-1], within=1)
    assert len(skipped) == 1


def test_frames_that_are_drawn_from_a_damaged_one_are_left_out_with_it(tmp_path, originals):
    path = write_video(tmp_path / "a.h264", originals, options=LOSSLESS | {"g": "8"})
    with av.open(str(path)) as container:
        damaged = list(container.demux())[10]
    content = path.read_bytes()
    path.write_bytes(content[: damaged.pos + damaged.size // 2] + content[damaged.pos + damaged.size :])
    skipped = []
    assert_same_pictures(frames_of(path, skip=skipped.append), originals[:10] + originals[16:], within=1)
    assert len(skipped) == 6


@pytest.mark.parametrize("index", [4, 8])
@pytest.mark.parametrize("kept_share", [0, 0.15, 0.5])
def test_so_are_the_b_frames_that_are_shown_before_it(tmp_path, originals, index, kept_share):
    options = {"crf": "12", "x264-params": "keyint=12:scenecut=0:bframes=3:b-adapt=0"}
    path = write_video(tmp_path / "a.mp4", originals, options=options)
    with av.open(str(path)) as container:
        damaged = next(packet for packet in container.demux() if round(packet.pts * packet.time_base * 25) == index)
    content = bytearray(path.read_bytes())
    start, end = damaged.pos + round(kept_share * damaged.size), damaged.pos + damaged.size
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    used = {round(frame.t * 25) for frame in frames_of(path, skip=print)}
    assert {0, *range(12, 24)} <= used <= {*range(index - 3), *range(12, 24)}


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.mjpeg", "mjpeg", {}), ("a.h264", "libx264", WITH_B_FRAMES), ("a.h264", "libx264", {"preset": "ultrafast"})],
)
def test_a_large_bare_stream_that_ends_inside_a_frame_is_noticed(tmp_path, originals, name, codec, options):
    large = [np.asarray(Image.fromarray(picture).resize((800, 600))) for picture in originals[:8]]
    content = (path := write_video(tmp_path / name, large, codec=codec, options=options)).read_bytes()
    with av.open(str(path)) as container:
        middles = [packet.pos + packet.size // 2 for packet in container.demux() if packet.size]
    assert len(frames_of(path)) == len(middles) == 8
    for middle in middles[2:]:
        path.write_bytes(content[:middle])
        with pytest.raises(InputError, match="cut short"):
            frames_of(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_the_length_is_known_for_a_progress_bar(tmp_path, originals, name):
    assert open_footage(write_video(tmp_path / name, originals), FOV).frame_count == len(originals)


def test_a_change_of_size_is_named(tmp_path, originals):
    parts = [originals[:3], [picture[:120, :160] for picture in originals[:3]]]
    joined = b"".join(write_video(tmp_path / "part.h264", part).read_bytes() for part in parts)
    (tmp_path / "a.h264").write_bytes(joined)
    with pytest.raises(InputError, match=r"frame 4 of .* is 160x120, and the first frame is 320x240"):
        frames_of(tmp_path / "a.h264")


def test_time_running_backwards_is_named(tmp_path, originals):
    (tmp_path / "a.ts").write_bytes(write_video(tmp_path / "part.ts", originals).read_bytes() * 2)
    skipped = []
    assert_same_pictures(frames_of(tmp_path / "a.ts", skip=skipped.append), originals, within=1)
    assert any("time must increase" in message for message in skipped)


@pytest.mark.parametrize(("name", "content"), [("a.mp4", b""), ("a.mp4", b"\1" * 5000), ("a.txt", b"notes\n" * 999)])
def test_what_is_not_a_video_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=r"not a video|no video"):
        open_footage(tmp_path / name, FOV)


def test_an_unknown_lens_is_refused(tmp_path, originals):
    with pytest.raises(InputError, match=r"--fov.*--camera"):
        open_footage(write_video(tmp_path / "a.mp4", originals[:2]), SourceSettings())
