"""Runs inside the Debian root: ringnavd's capture, on the real picamera2, on libcamera's virtual camera.

The shims make up for what the virtual camera and the root lack. It prints what happened, as JSON.
"""

import json
import mmap
import os
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import MagicMock

for absent in ("pykms", "pidng", "pidng.camdefs", "pidng.core"):
    sys.modules[absent] = MagicMock()

import libcamera  # noqa: E402
import picamera2  # noqa: E402

from ringnavd.sources import open_source  # noqa: E402
from ringnavd.sources.base import NoCameraError  # noqa: E402
from ringnavd.sources.settings import SourceSettings  # noqa: E402


class MemoryAllocator(picamera2.allocators.Allocator):
    """There is no /dev/dma_heap."""

    def __init__(self):
        self.sync = lambda allocator, buffer, write: nullcontext(mmap.mmap(buffer.planes[0].fd, 0))

    def allocate(self, config, use_case):
        self.pool = {part.stream: [nv12_buffer(part.size) for _ in range(part.buffer_count)] for part in config}

    def buffers(self, stream):
        return self.pool[stream]


def nv12_buffer(size):
    area, fd, planes = size.width * size.height, os.memfd_create("frame"), []
    os.ftruncate(fd, area * 3 // 2)
    for offset, length in ((0, area), (area, area // 2)):
        planes.append(plane := libcamera.FrameBuffer.Plane())
        plane.fd, plane.offset, plane.length = fd, offset, length
    os.close(fd)
    return libcamera.FrameBuffer(planes)


def frames_complete(completing):
    """picamera2 drops a frame whose status is not Success, which is a hung camera to its caller."""
    status = libcamera.FrameMetadata.Status
    libcamera.FrameMetadata.status = property(lambda self: status.Success if completing else status.Error)


def read_until(source, wanted):
    """The next capture for "frame", else the first problem that holds these words."""
    deadline_s, last = time.monotonic() + 60, None
    while time.monotonic() < deadline_s:
        try:
            if (capture := source.read(0.25)) and wanted == "frame":
                return capture
        except NoCameraError as problem:
            if wanted in (last := str(problem)) and wanted != "frame":
                return last
    sys.exit(f"gave up waiting for {wanted!r}; the last problem was {last!r}")


def started(**settings):
    source = open_source(SourceSettings(source="picamera", **settings))
    source.start(False, print)
    return source


def open_files():
    return len(list(Path("/proc/self/fd").iterdir()))


def shim():
    picamera2.picamera2.DmaAllocator = MemoryAllocator
    picamera2.Picamera2._get_raw_modes = lambda self: [{"format": "NV12", "size": (320, 240)}]
    frames_complete(True)


def main():
    shim()
    seen = {}

    os.environ["LIBCAMERA_PIPELINES_MATCH_LIST"] = "uvcvideo"  # hides the virtual camera
    source = started()
    seen["absent"] = read_until(source, "no camera was found")
    del os.environ["LIBCAMERA_PIPELINES_MATCH_LIST"]
    seen["unknown_sensor"] = read_until(source, "--fov")
    source.close()

    rival = picamera2.Picamera2()
    source = started(fov_deg=70)
    seen["busy"] = read_until(source, "in use")
    rival.close()
    captures = [read_until(source, "frame") for _ in range(20)]
    seen["times"] = [capture.frame.t for capture in captures]
    seen["shape"], seen["levels"] = captures[-1].frame.pixels.shape, len(set(captures[-1].frame.pixels.flat))
    seen["age_s"] = time.monotonic() - captures[-1].captured_s

    seen["open_files"] = [open_files()]
    for _ in range(3):
        frames_complete(False)
        seen["hung"] = read_until(source, "cable")
        frames_complete(True)
        seen["times"].append(read_until(source, "frame").frame.t)
    seen["open_files"].append(open_files())
    source.close()
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
