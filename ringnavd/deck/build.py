"""Builds the deck's image in Bitcraze's Docker image."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from ringnavd.deck import layout, sources
from ringnavd.deck.image import read_image
from ringnavd.deck.tables import lens_table, load_weights
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount
from ringnavd.heading.lens.camera import Camera

DOCKER_IMAGE = "bitcraze/aideck:4.8.0.2"
BUILT_IMAGE = "BUILD/GAP8_V2/GCC_RISCV_FREERTOS/target.board.devices.flash.img"
OUR_FOLDER = ".ringnavd-build"
NOMINAL_LENS = Camera.from_fov(layout.FRAME_WIDTH, layout.FRAME_HEIGHT, 84)
ENGINE_WAIT_S = 30
SCRIPT = """source /gap_sdk/configs/ai_deck.sh
python3 -c 'import numpy' 2> /dev/null || pip3 install numpy==1.22.3
make clean build image
status=$?
chown -R --reference=Makefile .
exit $status"""


def generate(out: Path, camera: Camera | None, mount: Mount, weights: Path | None) -> str:
    """Writes all the sources into `out`/src, and returns the build hash. With no camera, the deck never forwards."""
    size = layout.FRAME_WIDTH, layout.FRAME_HEIGHT
    if camera and (camera.width, camera.height) != size:
        raise InputError(
            f"the lens is for {camera.width}x{camera.height} frames, and the deck's are {size[0]}x{size[1]}: "
            "calibrate on frames from the deck, as docs/ai-deck.md shows"
        )
    code = sources.core_sources() | sources.shipped("gap8")
    lens = lens_table(camera or NOMINAL_LENS, mount)
    code, build = sources.with_tables(code, lens, load_weights(weights), calibrated=camera is not None)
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
