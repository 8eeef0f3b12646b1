"""The footage again as H.264, with what the estimator made of each frame drawn on it."""

from fractions import Fraction
from typing import IO

import av
from PIL import Image

from ringnavd.errors import InputError
from ringnavd.replay.outputs.overlay import Overlay
from ringnavd.replay.steps import Replay, Step

LONG_SIDE_PX = 640, 1920  # a smaller film is enlarged so that the text can be read, and a larger one is shrunk
TIME_BASE = Fraction(1, 90_000)


class FilmOutput:
    def __init__(self, file: IO[bytes], replay: Replay) -> None:
        if not file.seekable():
            raise InputError("an .mp4 cannot be written to a pipe")
        camera, self._replay = replay.footage.lens.camera, replay
        long_px = max(camera.width, camera.height)
        self._scale = min(max(long_px, LONG_SIDE_PX[0]), LONG_SIDE_PX[1]) / long_px
        self._size = 2 * round(camera.width * self._scale / 2), 2 * round(camera.height * self._scale / 2)
        self._overlay = Overlay(self._size, replay.reference_name)
        self._container = av.open(file, "w", format="mp4")
        # Without B-frames each frame keeps its own time, however uneven the times are.
        self._stream = self._container.add_stream("libx264", options={"preset": "veryfast", "crf": "21", "bf": "0"})
        self._stream.width, self._stream.height = self._size
        self._stream.pix_fmt = "yuv420p"
        self._stream.time_base = self._stream.codec_context.time_base = TIME_BASE
        self._first_t: float | None = None
        self._pts, self._period = -1, round(1 / 30 / TIME_BASE)

    def add(self, step: Step) -> None:
        t, cells = step.estimate.t, self._replay.cells()
        picture = Image.fromarray(self._replay.colour_pixels(t)).resize(self._size, Image.Resampling.BILINEAR)
        cells[:, :4] *= self._scale
        self._overlay.draw(picture, step, cells)
        self._first_t = t if self._first_t is None else self._first_t
        frame = av.VideoFrame.from_image(picture)  # type: ignore[no-untyped-call]
        pts = max(self._pts + 1, round((t - self._first_t) / TIME_BASE))
        self._period, self._pts = pts - self._pts if pts else self._period, pts
        frame.pts, frame.time_base = pts, TIME_BASE
        self._write(frame)

    def close(self) -> None:
        with self._container:
            if self._first_t is not None:
                self._write(None)

    def _write(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._period  # it counts only for the last frame
            self._container.mux(packet)
