"""The firmware's core, compiled for this computer."""

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Pixels
from ringnavd.deck import layout, sources
from ringnavd.deck.console_lines import STATES
from ringnavd.deck.firmware_tables import Record, lens_table, load_weights
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount
from ringnavd.heading.estimate import Estimate
from ringnavd.heading.lens.camera import Camera

MAX_TIME_S = 1e12
POINTER, INT = ctypes.c_void_p, ctypes.c_uint32
ARGUMENTS = {
    "host_start": [POINTER, POINTER, POINTER, INT, INT],
    "host_update": [POINTER, POINTER, ctypes.c_int64],
    "host_line": [POINTER, ctypes.c_char_p, INT, ctypes.c_char_p],
    "host_draw": [POINTER] * 3,
    "host_learn_fixed_edges": [POINTER] * 3,
    "host_measure": [POINTER] * 5,
    "host_run_network": [POINTER] * 2,
}


@cache
def library() -> ctypes.CDLL:
    """It is compiled once, and kept in the user's cache folder."""
    code = sources.core_sources() | sources.shipped("host")
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "ringnavd"
    path = folder / f"gap8-{os.uname().machine}-{sources.digest(code)}.so"
    try:
        if not path.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                _compile(sources.write(code, Path(scratch)), Path(scratch) / path.name)
                (Path(scratch) / path.name).replace(path)
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        raise InputError(f"cannot keep the compiled gap8 model in {folder}: {error.strerror or error}") from None
    for name, arguments in ARGUMENTS.items():
        getattr(loaded, name).argtypes = arguments
    loaded.host_draw.restype = INT
    return loaded


def _compile(files: list[Path], out: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    if not shutil.which(compiler[0]):
        raise InputError(f"the gap8 model needs a C compiler, and there is no {compiler[0]}: install gcc, or set CC")
    command = [*compiler, *sources.C_FLAGS, "-shared", "-fPIC", "-o", str(out), *map(str, files)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise InputError(f"{compiler[0]} cannot compile the gap8 model:\n{done.stderr[-2000:]}")


def deck_frame(grey: Pixels) -> Pixels:
    """The frame as the deck's sensor would give it. `tables.halved` does the same to the lens."""
    if grey.shape == (layout.FRAME_HEIGHT, layout.FRAME_WIDTH):
        return np.ascontiguousarray(grey)
    from PIL import Image

    resized = Image.fromarray(grey).resize((2 * layout.WIDTH, 2 * layout.HEIGHT), Image.Resampling.BILINEAR)
    return np.ascontiguousarray(np.pad(np.asarray(resized), (layout.FRAME_WIDTH - resized.width) // 2))


class Core:
    """One deck's worth of memory, with its lens and its weights."""

    def __init__(self, lens: Record, weights: Record, boot: int = 0, remembers: bool = True) -> None:
        self.lens, self._weights, self._library = lens, weights, library()
        self._memory = self._allocate("host_bytes")
        self._address = self._memory.ctypes.data
        self._library.host_start(self._address, lens.ctypes.data, weights.ctypes.data, boot, remembers)

    def update(self, grey: Pixels, t_us: int) -> Record:
        frame = deck_frame(grey)
        self._library.host_update(self._address, frame.ctypes.data, t_us)
        return np.frombuffer(self._memory, layout.ESTIMATE, 1).reshape(()).copy()

    def line(self, build: str, calibrated: bool) -> str:
        """What the deck would print after the last frame: often nothing."""
        text = ctypes.create_string_buffer(128)
        self._library.host_line(self._address, build.encode()[:16], calibrated, text)
        return text.value.decode()

    def draw(self, grey: Pixels) -> tuple[int, NDArray[np.int64]]:
        """A picture for `measure`, after the checksum that decides the order of a pair."""
        frame, picture = deck_frame(grey), self._allocate("picture_bytes")
        return self._library.host_draw(self._address, frame.ctypes.data, picture.ctypes.data), picture

    def learn_fixed_edges(self, a: NDArray[np.int64], b: NDArray[np.int64]) -> bool:
        """From two pictures between which the camera turned. True if later ones will be drawn with a mask."""
        return bool(self._library.host_learn_fixed_edges(self._address, a.ctypes.data, b.ctypes.data))

    def measure(self, a: NDArray[np.int64], b: NDArray[np.int64]) -> tuple[Record, list[int]] | None:
        """The network's evidence and the motion that it starts from, as in host.c, unless too few cells match."""
        evidence, start = np.zeros((), layout.EVIDENCE), np.zeros(5, np.int32)
        found = self._library.host_measure(self._address, *(array.ctypes.data for array in (a, b, evidence, start)))
        return (evidence, start.tolist()) if found else None

    def run_network(self) -> list[int]:
        """On the pair that was last measured."""
        answer = np.zeros(5, np.int32)
        self._library.host_run_network(self._address, answer.ctypes.data)
        return list(answer.tolist())

    def _allocate(self, size_name: str) -> NDArray[np.int64]:
        return np.zeros(ctypes.c_int.in_dll(self._library, size_name).value // 8 + 1, np.int64)


class DeckEstimator:
    """What the deck would make of some footage. Like the deck, it ignores tilt and corrects no drift.

    Unless it `remembers`, it learns neither the vertical nor what is fixed, so a reversed sequence cancels exactly.
    """

    wants_colour = False

    def __init__(
        self, camera: Camera, mount: Mount = (0, 0, 0), weights: Path | None = None, remembers: bool = True
    ) -> None:
        self._core = Core(lens_table(camera, mount), load_weights(weights), remembers=remembers)

    def update(
        self, frame: Pixels, t: float, roll_deg: float | None = None, pitch_deg: float | None = None
    ) -> Estimate:
        """Takes the frames of a `Footage`, which has checked their size and that time advances."""
        if frame.ndim == 3:
            from PIL import Image

            frame = np.asarray(Image.fromarray(frame).convert("L"))
        if abs(t) > MAX_TIME_S:
            raise InputError(f"a frame's time must be in seconds, and {t:g} is too large for that")
        _, yaw, turn, turn_sigma, sigma, rate, state, epoch = self._core.update(frame, round(t * 1e6)).item()
        yaw_deg, turn_deg = yaw * 360 / layout.TURN, turn * 360 / layout.TURN
        angles_deg = yaw_deg, (0 - yaw_deg) % 360, rate / 1e3, turn_deg, turn_sigma / 1e3, 0.0, sigma / 1e3
        return Estimate(t, *angles_deg, STATES[state], epoch, north_set=False)
