"""What video files and live streams share: PyAV's frames as upright arrays."""

from typing import Any

import av
import numpy as np
import psutil
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideDataType
from av.video.reformatter import VideoReformatter

from ringnavd.errors import InputError
from ringnavd.heading.lens.intrinsics import MAX_SIDE_PX
from ringnavd.sources.deep_pixels import Counts

MEMORY_BYTES_A_PIXEL = 120  # a decoder may hold 16 reference frames, and more are on their way through
MAX_VIDEO_PIXELS = min(8192 * 4352, psutil.virtual_memory().total // MEMORY_BYTES_A_PIXEL)
DECODER_OPTIONS = {"max_pixels": str(MAX_VIDEO_PIXELS)}
TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg draws a text file as a film


def video_stream(container: InputContainer) -> av.VideoStream:
    streams = [stream for stream in container.streams.video if not stream.disposition & stream.disposition.attached_pic]
    if not streams or container.format.name in TEXT_FORMATS:
        raise InputError("there is no video in it")
    stream = streams[0]
    if stream.codec_context is None:
        raise InputError("there is no decoder for its video")
    size = f"its frames are {stream.width}x{stream.height}"
    if max(stream.width, stream.height) > MAX_SIDE_PX:
        raise InputError(f"{size}, and each side may be up to {MAX_SIDE_PX}")
    if stream.width * stream.height > MAX_VIDEO_PIXELS:
        raise InputError(f"{size}, and this machine can decode {MAX_VIDEO_PIXELS / 1e6:.1f} megapixels: shrink them")
    stream.codec_context.options = dict(DECODER_OPTIONS)
    if stream.codec_context.name == "mjpeg":  # or else the missing part of a frame is an older one's, in silence
        stream.codec_context.options["err_detect"] = "explode"
    stream.codec_context.thread_type = "NONE"  # with the default, slice threads, FFmpeg flags no frame as damaged
    return stream


def has_time_stamps(container: InputContainer) -> bool:
    """FFmpeg invents stamps at 25 Hz for bare pictures and bare H.264."""
    name = container.format.name
    flags = av.format.Flags(container.format.flags)
    return not (flags & av.format.Flags.no_timestamps or name.endswith(("_pipe", "mpjpeg")))


class Converter:
    """Turns the frames of one stream into arrays, as a player would show them."""

    def __init__(self, stream: av.VideoStream, colour: bool) -> None:
        self._format = "rgb24" if colour else "gray"
        self._reformatter = VideoReformatter()
        self._stored_aspect = float(stream.sample_aspect_ratio or 1)
        self._turned = False
        self._steps = (1, 1)
        self._oriented = False

    @property
    def pixel_aspect(self) -> float:
        """A pixel's width over its height, in the arrays."""
        return 1 / self._stored_aspect if self._turned else self._stored_aspect

    def counts(self, frame: av.VideoFrame) -> Counts:
        """Grey video of over 8 bits, as from a thermal camera, comes out with 16."""
        if not self._oriented:
            self._orient(frame)
            if frame.format.name.startswith("gray1"):
                self._format = "gray16le"
        pixels: Any = self._reformatter.reformat(frame, format=self._format).to_ndarray()
        if self._turned:
            pixels = pixels.swapaxes(0, 1)
        return np.ascontiguousarray(pixels[:: self._steps[0], :: self._steps[1]])

    def _orient(self, frame: av.VideoFrame) -> None:
        """The whole display matrix is used, not only its rotation: a mirrored picture would reverse the yaw."""
        self._oriented = True
        matrix: Any = frame.side_data.get(SideDataType.DISPLAYMATRIX)
        if matrix is not None:
            a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()  # x' = ax + cy, y' = bx + dy
            self._turned = abs(b) > abs(a)
            down, across = (b, c) if self._turned else (d, a)
            self._steps = (-1 if down < 0 else 1, -1 if across < 0 else 1)
