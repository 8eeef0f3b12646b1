"""`deck build` against a fake docker, and `deck flash` through the real cflib against a fake Crazyflie."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from deck.fake_deck import FakeDeck
from deck.films import BUILD, CAMERA
from links.fake_crazyflie import BRUSHED_FLYING

from ringnavd import Camera
from ringnavd.deck.build import BUILT_IMAGE, DOCKER_IMAGE
from ringnavd.deck.image import read_image

NEW_BUILD = "fedcba9876543210"
IMAGE = bytes(range(256)) * 5 + f"ringnavd-build:{NEW_BUILD}\0".encode() + b"odd"
# It stands in for the SDK by putting the build's name where the SDK would put the image.
WORKING_DOCKER = f"""
import pathlib, re, sys
if sys.argv[1] == "run":
    assert "{DOCKER_IMAGE}" in sys.argv and not re.search(r"make.* (flash|all)", sys.argv[-1])
    folder = pathlib.Path(sys.argv[sys.argv.index("--volume") + 1].partition(":")[0])
    assert (folder / "Makefile").exists()
    mark, build = re.findall('"(.*)"', (folder / "tables.h").read_text())[1:]
    (folder / "{BUILT_IMAGE}").parent.mkdir(parents=True)
    (folder / "{BUILT_IMAGE}").write_text(mark + build + chr(0))
"""


@pytest.fixture
def build(ringnavd, tmp_path):
    """The only docker on its PATH is the script that is given, if any."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "camera.yaml").write_text(CAMERA.to_yaml())

    def run(*args, docker=None):
        if docker:
            (tmp_path / "bin/docker").write_text(f"#!{sys.executable}\n{docker}")
            (tmp_path / "bin/docker").chmod(0o755)
        return ringnavd("deck", "build", *args, env={"PATH": str(tmp_path / "bin")}, cwd=tmp_path)

    return run


def test_each_lens_gives_its_own_build(build, tmp_path):
    (tmp_path / "other.yaml").write_text(replace(CAMERA, cx=170).to_yaml())
    choices = ["--camera", "camera.yaml"], ["--camera", "other.yaml"], ["--camera", "camera.yaml"], ["--uncalibrated"]
    images = []
    for choice in choices:
        done = build(*choice, docker=WORKING_DOCKER)
        images.append(done.stdout.strip())
        assert read_image(tmp_path / images[-1]).build in images[-1], done.stderr
        assert f"CALIBRATED {len(choice) - 1}" in (tmp_path / "deck-build/src/tables.h").read_text()
    assert images[0] == images[2] and len(set(images)) == 3


@pytest.mark.parametrize(
    ("docker", "words"),
    [
        (None, "Docker is not installed"),
        ("raise SystemExit('Cannot connect to the Docker daemon')", "engine is not running"),
        ("raise SystemExit('permission denied while trying to connect')", "join the group"),
        ("import sys; sys.exit(125 * (sys.argv[1] == 'run'))", "could not fetch or start"),
        ("import sys; sys.exit(2 * (sys.argv[1] == 'run'))", "build failed"),
    ],
)
def test_build_says_what_is_missing(build, tmp_path, docker, words):
    done = build("--camera", "camera.yaml", docker=docker)
    assert done.returncode == 1 and words in done.stderr
    assert (tmp_path / "deck-build/src/main.c").exists()


@pytest.mark.parametrize(
    ("cy", "stated", "outcome"),
    [
        (161, None, 0),
        (122, None, 40),
        (135, "top", 0),
        (142, None, "Give --rows top"),
        (120, "top", "had the sensor's middle"),
    ],
)
def test_the_deck_flies_with_the_rows_that_were_calibrated(build, tmp_path, cy, stated, outcome):
    (tmp_path / "camera.yaml").write_text(replace(CAMERA, cy=cy).to_yaml())
    done = build("--camera", "camera.yaml", "--sources-only", *(["--rows", stated] if stated else []))
    if isinstance(outcome, str):
        assert done.returncode == 1 and outcome in done.stderr and not (tmp_path / "deck-build").exists()
    else:
        assert f"FIRST_ROW {outcome}\n" in (tmp_path / "deck-build/src/tables.h").read_text()


def test_build_refuses_bad_input_and_loses_nothing(build, tmp_path):
    (tmp_path / "small.yaml").write_text(CAMERA.resized(162, 122).to_yaml())
    (tmp_path / "mine/src").mkdir(parents=True)
    (tmp_path / "mine/src/main.c").write_text("mine")
    assert "give either --camera" in build().stderr
    assert "the deck's are 324x244" in build("--camera", "small.yaml").stderr
    (tmp_path / "guess.yaml").write_text(Camera.from_fov(324, 244, 84).to_yaml())
    assert "cannot refine it" in build("--camera", "guess.yaml").stderr
    assert "holds no weights" in build("--uncalibrated", "--weights", "small.yaml").stderr
    assert "did not make it" in build("--uncalibrated", "--out", "mine").stderr
    assert (tmp_path / "mine/src/main.c").read_text() == "mine"


@pytest.fixture
def flash(ringnavd, tmp_path):
    pytest.importorskip("cflib")
    (tmp_path / "deck-build").mkdir()
    (tmp_path / f"deck-build/ringnavd-{NEW_BUILD}.img").write_bytes(IMAGE)

    def run(fake, *args, patience_s=60):
        path = os.pathsep.join([str(Path(__file__).with_name("no_radio")), *sys.path])
        fake.setpoints_allowed = True  # cflib's bootloader code sends zero thrust, on the ground
        with fake:
            env = {"PYTHONPATH": path, "FAKE_URI": fake.uri}
            return ringnavd("deck", "flash", fake.uri, "--patience", patience_s, *args, env=env, cwd=tmp_path)

    return run


def test_flashes_and_hears_the_new_build(flash):
    done = flash(fake := FakeDeck())
    assert (done.returncode, done.stdout) == (0, f"Flashed. The deck runs build {NEW_BUILD}, calibrated.\n"), (
        done.stderr
    )
    assert fake.image == IMAGE + b"\xff"
    assert "writing 5" in done.stderr


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"stalls_at": 0.04}, "stalled at 5 %"),
        ({"stalls_at": 0.98}, "stalled at 9"),
        ({"boots_new_image": False}, f"runs build {BUILD}, not {NEW_BUILD}"),
        ({"boots_new_image": False, "build": None}, "announces nothing"),
        ({"camera_works": False}, "sends no headings"),
        ({"lists_deck": False}, "found no deck to write to"),
    ],
)
def test_a_failed_flash_is_never_a_success(flash, fault, words):
    vars(fake := FakeDeck()).update(fault)
    done = flash(fake, patience_s=4)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr and "off and on" in done.stderr


def test_refuses_before_it_restarts_anything(flash, tmp_path):
    flying, unknown = FakeDeck(), FakeDeck()
    flying.supervisor_info = BRUSHED_FLYING
    del unknown.log_types["supervisor.info"]
    for fake, words in (FakeDeck(has_deck=False), "has no AI-deck"), (flying, "is flying or"), (unknown, "cannot tell"):
        assert words in flash(fake).stderr
        assert (fake.connections, fake.restarts) == (1, 0)

    (tmp_path / "other.img").write_bytes(bytes(1000))
    assert "not an image of ringnavd's" in flash(fake := FakeDeck(), "--image", "other.img").stderr
    assert fake.connections == 0
    shutil.copy(tmp_path / "other.img", tmp_path / "deck-build/ringnavd-2.img")
    assert "give the image with --image" in flash(FakeDeck()).stderr
