"""Processor time that Python spends to take one frame from picamera2, on libcamera's virtual camera.

Run it as root, after .ci/needs/sources.sh. The virtual camera is not paced, so the caches are warm. It has no raw
stream and no DMA buffers, which a Pi also pays for.
"""

import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
FRAMES = 2000

sys.path.insert(0, str(CHECKOUT / "tests/sources"))


def python_threads_s() -> float:
    """libcamera's own threads draw the pictures here, so they are left out."""
    return sum(time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) for thread in threading.enumerate())


def measure() -> None:
    from virtual_camera import shim

    from ringnavd.sources.picamera import PiCamera
    from ringnavd.sources.settings import SourceSettings

    shim()
    with closing(PiCamera(SourceSettings(fov_deg=70)).connect(colour=False)) as captures:
        next(captures)
        start_s, own_start_s = python_threads_s(), time.thread_time()
        count = sum(1 for _ in islice(captures, FRAMES))
        all_ms, own_ms = (1e3 * s / count for s in (python_threads_s() - start_s, time.thread_time() - own_start_s))
    print(f"{all_ms:.3f} ms a frame, of which {own_ms:.3f} in ringnavd's camera thread")


if __name__ == "__main__":
    if sys.argv[1:] == ["inside"]:
        measure()
    else:
        from test_virtual_camera import inside_the_root

        subprocess.run(inside_the_root("benchmarks/picamera_cost.py inside"), check=True, stderr=subprocess.DEVNULL)
