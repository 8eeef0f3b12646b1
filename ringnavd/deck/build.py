"""Builds the deck's image in Bitcraze's Docker image."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from ringnavd.deck import layout, sources
from ringnavd.deck.firmware_tables import lens_table, load_weights
from ringnavd.deck.image import read_image
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount
from ringnavd.heading.lens.camera import Camera

DOCKER_IMAGE = "bitcraze/aideck:4.8.0.2"
BUILT_IMAGE = "BUILD/GAP8_V2/GCC_RISCV_FREERTOS/target.board.devices.flash.img"
OUR_FOLDER = ".ringnavd-build"
NOMINAL_LENS = Camera.from_fov(layout.FRAME_WIDTH, layout.FRAME_HEIGHT, 84)
ENGINE_WAIT_S = 30
MAX_OFF_CENTRE_PX = 35  # the one real lens that we know is 23 px off, sideways
CLEAR_ROWS_PX = 10
MAX_SCALE_SIGMA = 0.02  # the deck cannot refine its lens
ROWS_ADVICE = "Give --rows top for Bitcraze's stock streamer, or --rows middle for one that sets the QVGA window"
SCRIPT = """source /gap_sdk/configs/ai_deck.sh
python3 -c 'import numpy' 2> /dev/null || pip3 install numpy==1.22.3
make clean build image
status=$?
chown -R --reference=Makefile .
exit $status"""


def rows_seen(camera: Camera, stated: str | None) -> str:
    """Which of `layout.FIRST_ROWS` the lens was calibrated on. Refuses a lens that the deck must not fly with.

    The optical axis meets the sensor near its middle, so the principal point tells which, or contradicts the user.
    """
    size = layout.FRAME_WIDTH, layout.FRAME_HEIGHT
    if (camera.width, camera.height) != size:
        raise InputError(
            f"the lens is for {camera.width}x{camera.height} frames, and the deck's are {size[0]}x{size[1]}: "
            "calibrate on frames from the deck, as docs/ai-deck.md shows"
        )
    if camera.sigmas and camera.sigmas.scale > MAX_SCALE_SIGMA:
        raise InputError(
            f"the lens's scale is unsure by {camera.sigmas.scale:.1%}, and the deck cannot refine it: "
            "calibrate from a full circle, with the drone turning on its own spot and not at arm's length"
        )
    off_px = {rows: abs(camera.cy + first - (layout.SENSOR_ROWS - 1) / 2) for rows, first in layout.FIRST_ROWS.items()}
    likely, other = sorted(off_px, key=off_px.__getitem__)
    found = f"the lens's principal point is in row {camera.cy:.0f}"
    if stated is None and off_px[other] - off_px[likely] < CLEAR_ROWS_PX:
        raise InputError(f"{found}, which does not show what rows of the sensor its pictures had. {ROWS_ADVICE}")
    if stated == other and off_px[other] > MAX_OFF_CENTRE_PX:
        raise InputError(f"{found}, so its pictures had the sensor's {likely} rows, not the {stated}. {ROWS_ADVICE}")
    return stated or likely


def generate(out: Path, camera: Camera | None, rows: str, mount: Mount, weights: Path | None) -> str:
    """Writes all the sources into `out`/src, and returns the build hash. With no camera, the deck never forwards."""
    code = sources.core_sources() | sources.shipped("gap8")
    lens = lens_table(camera or NOMINAL_LENS, mount)
    code, build = sources.with_tables(code, lens, load_weights(weights), camera is not None, layout.FIRST_ROWS[rows])
    folder = out / "src"
    try:
        if folder.exists():
            if not (folder / OUR_FOLDER).exists():
                raise InputError(f"{folder} exists, and `deck build` did not make it: give another --out")
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
        sources.write({OUR_FOLDER: "`ringnavd deck build` replaces this whole folder.\n"} | code, folder)
    except OSError as error:
        raise InputError(f"cannot write {error.filename or folder}: {error.strerror}") from None
    return build


def compile_image(out: Path, build: str) -> Path:
    """After `generate`. The compiler's output goes to the terminal."""
    folder, image = (out / "src").resolve(), out / f"ringnavd-{build}.img"
    _check_docker(folder)
    if ":" in str(folder):
        raise InputError(f"Docker cannot mount {folder}, because of the colon: give another --out")
    mounted = ["--volume", f"{folder}:/module", "--workdir", "/module"]
    command = ["docker", "run", "--rm", "--platform", "linux/amd64", *mounted, DOCKER_IMAGE, "bash", "-c", SCRIPT]
    if status := subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2, check=False).returncode:
        cause = f"Docker could not fetch or start {DOCKER_IMAGE}" if status == 125 else "the SDK's build failed"
        if platform.machine() != "x86_64":
            cause += f"; it is made for x86-64, and this computer is {platform.machine()}"
        raise InputError(f"{cause} (status {status}): see its output above. The sources are in {folder}")
    built = read_image(folder / BUILT_IMAGE)
    if built.build != build:
        raise InputError(f"{folder / BUILT_IMAGE} is build {built.build}, not {build}")
    try:
        image.write_bytes(built.content)
    except OSError as error:
        raise InputError(f"cannot write {image}: {error.strerror}") from None
    return image


def _check_docker(folder: Path) -> None:
    kept = f"The sources are ready in {folder}"
    if not shutil.which("docker"):
        raise InputError(f"Docker is not installed, and the GAP8's compiler comes only as {DOCKER_IMAGE}. {kept}")
    try:
        done = subprocess.run(["docker", "info"], capture_output=True, text=True, timeout=ENGINE_WAIT_S, check=False)
    except subprocess.TimeoutExpired:
        raise InputError(f"Docker's engine does not answer: restart it. {kept}") from None
    if "permission denied" in done.stderr.lower():
        raise InputError(f"user {os.getuid()} may not use Docker: join the group `docker`, and log in again. {kept}")
    if done.returncode:
        said = done.stderr.strip().partition("\n")[0]
        raise InputError(f"Docker is installed, but its engine is not running: start it ({said}). {kept}")
