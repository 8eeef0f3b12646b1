import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image
from sources.films import assert_same_pictures, write_images

from ringnavd import Camera, InputError
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

FOV = SourceSettings(fov_deg=70)


@pytest.fixture
def twelve(originals):
    return originals[:12]


def frames_of(folder, **options):
    return list(open_footage(folder, FOV).frames(**options))


@pytest.mark.parametrize("name", ["img{}.png", "IMG_{:04}.PNG", "{}.pgm", "shot ({}).bmp", "v1.{}.tif"])
def test_images_come_in_the_order_of_their_numbers(tmp_path, twelve, name):
    footage = open_footage(write_images(tmp_path, twelve, name), FOV)
    assert_same_pictures(frames := list(footage.frames()), twelve)
    assert [frame.t for frame in frames] == pytest.approx(np.arange(12) / 30)
    assert "assuming 30 frames a second" in footage.notes[0]


@pytest.mark.parametrize("names", [["0", "0.25", "0.5", "10"], ["a", "B", "c", "d"]])
def test_names_that_are_times_or_words_have_their_own_order(tmp_path, originals, names):
    for name, pixels in zip(names, originals, strict=False):
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    assert_same_pictures(frames_of(tmp_path), originals[:4])


def test_a_cameras_counter_that_starts_over_is_refused(tmp_path, twelve):
    for number, pixels in zip([*range(9994, 10000), *range(1, 7)], twelve, strict=True):
        Image.fromarray(pixels).save(tmp_path / f"IMG_{number:04}.JPG")
    with pytest.raises(InputError, match=r"start over after IMG_9999\.JPG.* if IMG_9994\.JPG was taken first"):
        open_footage(tmp_path, FOV)


def test_missing_numbers_are_noted(tmp_path, twelve):
    (write_images(tmp_path, twelve) / "img5.png").unlink()
    assert "missing, as between img4.png and img6.png" in open_footage(tmp_path, FOV).notes[0]


def test_a_download_or_the_folder_of_all_recordings_says_what_to_give(tmp_path):
    (tmp_path / "0001.tar").touch()
    with pytest.raises(InputError, match="unpack it"):
        open_footage(tmp_path / "0001.tar", FOV)
    (tmp_path / "0002").mkdir()
    (tmp_path / "0002" / "frames.csv").touch()
    with pytest.raises(InputError, match=r"such as .*0002"):
        open_footage(tmp_path, FOV)


def test_stray_files_are_left_out(tmp_path, twelve):
    write_images(tmp_path, twelve)
    for name in ("notes.txt", "Thumbs.db", ".DS_Store", "._img3.png"):
        (tmp_path / name).write_bytes(b"\0stray")
    (tmp_path / "img99.png").mkdir()
    for name in ("cover.png", "img3 copy.png"):
        shutil.copy(tmp_path / "img3.png", tmp_path / name)
    footage = open_footage(tmp_path, FOV)
    assert_same_pictures(list(footage.frames()), twelve)
    assert "left out 2 image(s)" in footage.notes[0]


@pytest.mark.parametrize(("name", "message"), [("depth{}.png", "two series"), ("img{}.bmp", "same number")])
def test_an_ambiguous_folder_is_refused(tmp_path, twelve, name, message):
    write_images(write_images(tmp_path, twelve), twelve, name)
    with pytest.raises(InputError, match=message):
        open_footage(tmp_path, FOV)


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda grey: grey.astype(np.uint16) * 257, id="16 bits"),
        pytest.param(lambda grey: grey.astype(np.uint16) << 2, id="10 of 16 bits"),
        pytest.param(lambda grey: grey.astype(np.uint16) << 4, id="12 of 16 bits"),
        pytest.param(lambda grey: np.dstack([grey] * 3), id="RGB"),
        pytest.param(lambda grey: np.dstack([grey] * 3 + [grey * 0 + 255]), id="RGBA"),
        pytest.param(lambda grey: np.dstack([grey, grey * 0 + 255]), id="grey and alpha"),
    ],
)
@pytest.mark.parametrize("name", ["{}.png", "{}.tiff"])
def test_each_kind_of_pixel_gives_the_same_picture(tmp_path, originals, convert, name):
    assert_same_pictures(frames_of(write_images(tmp_path, map(convert, originals[:3]), name)), originals[:3])


@pytest.mark.parametrize(("floor", "drift", "dead"), [(22000, 0, 0), (7000, 300, 0), (22000, 0, 65535), (0, 0, 65535)])
def test_counts_in_a_narrow_range_keep_their_contrast(tmp_path, originals, floor, drift, dead):
    frames = [grey.astype(np.uint16) + floor + drift * index for index, grey in enumerate(originals[:4])]
    for counts in frames:
        counts[5, 5] = dead
    for frame, grey in zip(frames_of(write_images(tmp_path, frames)), originals, strict=False):
        assert frame.pixels.std() > 30 and np.corrcoef(frame.pixels.ravel(), grey.ravel())[0, 1] > 0.99


def test_a_closed_shutters_noise_is_not_stretched_into_a_scene(tmp_path, originals):
    shutter = np.random.default_rng(0).integers(22100, 22104, (240, 320), np.uint16)
    assert frames_of(write_images(tmp_path, [originals[0].astype(np.uint16) + 22000, shutter]))[1].pixels.std() < 3


def test_a_very_large_jpeg_is_read_at_half_size_and_other_large_pictures_are_refused(tmp_path, monkeypatch, originals):
    monkeypatch.setattr("ringnavd.sources.image_files.MAX_PICTURE_PIXELS", 160 * 120)
    picture = Image.fromarray(originals[0])
    picture.save(tmp_path / "0.jpg", quality=98)
    assert_same_pictures(frames_of(tmp_path), [np.asarray(picture.reduce(2))], within=2)
    assert open_footage(tmp_path, FOV).lens.camera == Camera.from_fov(160, 120, 70)
    for name, options in (("1.jpg", {"progressive": True}), ("1.png", {}), ("1.pgm", {})):
        picture.save(tmp_path / name, **options)
        with pytest.raises(InputError, match=f"{name}: it is too large"):
            frames_of(tmp_path)
        (tmp_path / name).unlink()


def test_a_pgm_that_is_cut_short_is_named(tmp_path, originals):
    path = write_images(tmp_path, originals[:2], "{}.pgm") / "1.pgm"
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"1\.pgm.*truncated"):
        frames_of(tmp_path)


@pytest.mark.parametrize(("mode", "options"), [("RGB", {}), ("RGB", {"keep_rgb": True}), ("CMYK", {})])
def test_a_colour_jpeg_gives_its_brightness_or_its_colours(tmp_path, originals, mode, options):
    colours = Image.fromarray(np.dstack([originals[0], originals[0] // 2, 200 - originals[0] // 2]))
    colours.convert(mode).save(tmp_path / "0.jpg", quality=98, subsampling=0, **options)
    assert_same_pictures(frames_of(tmp_path), [np.asarray(colours.convert("L"))], within=1)
    assert_same_pictures(frames_of(tmp_path, colour=True), [np.asarray(colours)], within=2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize(("orientation", "quarter_turns"), [(3, 2), (6, 1), (8, -1)])
def test_an_exif_rotation_is_obeyed(tmp_path, originals, orientation, quarter_turns, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    for index, pixels in enumerate(originals[:2]):
        options = {"quality": 98} if suffix == "jpg" else {}
        Image.fromarray(np.rot90(pixels, quarter_turns)).save(tmp_path / f"{index}.{suffix}", exif=exif, **options)
    assert_same_pictures(frames_of(tmp_path), originals[:2], within=1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:2000]), "truncated"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: Image.new("L", (64, 48)).save(path), "is 64x48, and the first frame is 320x240"),
        (lambda path: Image.new("1", (8192, 8192)).save(path), "over 12.6 megapixels"),
        (lambda path: Image.new("1", (9000, 100)).save(path), "up to 8192 pixels"),
    ],
)
def test_a_bad_picture_is_named_and_can_be_skipped(tmp_path, twelve, spoil, message):
    spoil(write_images(tmp_path, twelve) / "img5.png")
    with pytest.raises(InputError, match=rf"img5.png.*{message}"):
        frames_of(tmp_path)
    skipped = []
    frames = frames_of(tmp_path, skip=skipped.append)
    assert_same_pictures(frames, twelve[:5] + twelve[6:])
    assert (frames[5].t, len(skipped)) == (pytest.approx(6 / 30), 1)


def test_the_lens_is_the_users_else_the_folders_and_is_never_guessed(tmp_path, originals):
    write_images(tmp_path, originals[:2])
    with pytest.raises(InputError, match=r"--fov.*--camera"):
        open_footage(tmp_path, SourceSettings())
    (tmp_path / "camera.yaml").write_text(Camera.from_fov(1280, 960, 50).to_yaml())
    assert open_footage(tmp_path, SourceSettings()).lens.camera == Camera.from_fov(320, 240, 50)
    assert open_footage(tmp_path, FOV).lens.camera == Camera.from_fov(320, 240, 70)


def test_a_calibration_of_another_shape_is_refused(tmp_path, originals):
    (write_images(tmp_path, originals[:2]) / "camera.yaml").write_text(Camera.from_fov(1280, 720, 50).to_yaml())
    with pytest.raises(InputError, match=r"camera.yaml.*1280x720.*320x240"):
        open_footage(tmp_path, SourceSettings())


@pytest.mark.parametrize(
    ("name", "message"), [("empty", "no images"), ("absent", "No such file"), ("img0.png", "single picture")]
)
def test_a_path_with_no_footage_is_refused(tmp_path, originals, name, message):
    (write_images(tmp_path, originals[:1]) / "empty").mkdir()
    with pytest.raises(InputError, match=message):
        open_footage(tmp_path / name, FOV)
