"""A V4L2 device or a network stream, such as a webcam or an FPV receiver."""

import errno
import time
from collections.abc import Generator, Iterator

import av
from av.container import InputContainer

from ringnavd.common.small_files import read_small_file
from ringnavd.errors import InputError
from ringnavd.sources.address import is_session_file, without_secrets
from ringnavd.sources.bars import NO_BARS, BarWatch
from ringnavd.sources.base import Capture, Frame, NoCameraError
from ringnavd.sources.damage import IntactDecoder
from ringnavd.sources.decoding import Converter, has_time_stamps, video_stream
from ringnavd.sources.deep_pixels import ToneMap
from ringnavd.sources.lens import Lens, LensChoice
from ringnavd.sources.live import frame_timeout_s
from ringnavd.sources.rtp_losses import RtpLosses
from ringnavd.sources.settings import SourceSettings

OPEN_TIMEOUT_S = 10.0
SHORTEST_READ_TIMEOUT_S = 2.0
KEY_FRAME_WAIT_S = 20.0
LATE_S = 0.3
LATE_FOR_AT_MOST_S = 3.0
DEVICE_POLL_S = 0.002
CLOCK_DRIFT = 1e-3  # how much slower than ours the sender's clock may run
STREAM_OPTIONS = {"analyzeduration": "200000"}
SESSION_OPTIONS = {"protocol_whitelist": "file,udp,rtp"}
DEVICE_OPTIONS = {"fflags": "4"}  # AVFMT_FLAG_NONBLOCK: a blocking read of a hung device ignores every timeout
LIVE_TONE_MAP = ToneMap()  # with no samples to learn from, it stretches each deep frame by itself
NEEDS_SESSION_FILE = "RTP does not say what codec it carries: give an .sdp file that does, as in docs/sources.md"
DEVICE_PROBLEMS = {
    "ENOENT": "it is missing: check the cable, and `v4l2-ctl --list-devices`",
    "EBUSY": "another program is using it",
    "EACCES": "permission denied: add this user to the group video",
    "ENOTTY": "it is not a V4L2 camera",
    "ENODEV": "it was unplugged, or is not a capture device",
}


class ArrivalClock:
    """When each frame was taken, on our clock: the quickest delivery so far counts as no delay."""

    def __init__(self) -> None:
        self._offset_s = float("inf")
        self._last_stamp_s = self._on_time_s = 0.0

    def captured_s(self, stamp_s: float, arrived_s: float) -> float:
        step_s, self._last_stamp_s = stamp_s - self._last_stamp_s, stamp_s
        allowed_s = self._offset_s + CLOCK_DRIFT * step_s if step_s > 0 else float("inf")
        self._offset_s = min(allowed_s, arrived_s - stamp_s)
        captured_s = stamp_s + self._offset_s
        if arrived_s - captured_s < LATE_S:
            self._on_time_s = arrived_s
        elif arrived_s - self._on_time_s > LATE_FOR_AT_MOST_S:
            raise InputError("it has fallen behind: lower its size or its rate")
        return captured_s


class StreamCamera:
    def __init__(self, address: str, is_device: bool, settings: SourceSettings) -> None:
        self._address, self._is_device, self._settings = address, is_device, settings
        self._name = without_secrets(address)
        self._timeout_s = max(SHORTEST_READ_TIMEOUT_S, frame_timeout_s(settings))
        self._choice = LensChoice(settings)
        self._choice.require(self._name)
        self._bar_watch = BarWatch()
        if is_session_file(address):
            read_small_file(address, "the stream's description", max_mb=1)  # so that a wrong name stops the start

    def connect(self, colour: bool) -> Generator[Capture]:
        try:
            with RtpLosses(self._address) as losses, self._open() as container:
                yield from self._captures(container, colour, losses)
            problem = "the stream ended"
        except (av.ExitError, TimeoutError):
            problem = "it is sending nothing: check the cable, the network and the sender"
        except av.FFmpegError as error:
            known = DEVICE_PROBLEMS.get(errno.errorcode.get(error.errno or 0, "")) if self._is_device else None
            bare_rtp = isinstance(error, av.InvalidDataError) and self._address.lower().startswith("rtp:")
            problem = NEEDS_SESSION_FILE if bare_rtp else known or str(error.strerror)
        except InputError as error:
            problem = str(error)
        raise NoCameraError(f"no frames from {self._name}: {problem}")

    def _open(self) -> InputContainer:
        rate = {"framerate": f"{self._settings.fps:g}"} if self._settings.fps else {}
        network = STREAM_OPTIONS | (SESSION_OPTIONS if is_session_file(self._address) else {})
        return av.open(
            self._address,
            "r",
            format="v4l2" if self._is_device else None,
            options=(DEVICE_OPTIONS | rate if self._is_device else network) | self._settings.ffmpeg,
            timeout=(OPEN_TIMEOUT_S, self._timeout_s),
            metadata_errors="replace",
        )

    def _captures(self, container: InputContainer, colour: bool, losses: RtpLosses) -> Generator[Capture]:
        if container.duration:  # old footage must never pass for a live camera
            raise InputError("it is a file, not a live stream: download it, and give its path")
        stream = video_stream(container)
        converter, clock, stamped = Converter(stream, colour), ArrivalClock(), has_time_stamps(container)
        lens: Lens | None = None
        framing = 0, 0, NO_BARS
        decoder, decoded_s = IntactDecoder(stream, counts_packets=stamped), time.monotonic()
        for packet in self._packets(container, stream):
            arrived_s = time.monotonic()
            if arrived_s - decoded_s > KEY_FRAME_WAIT_S + self._timeout_s:
                raise InputError("what it sends cannot be decoded: check the signal, and that it sends key frames")
            for frame in decoder.decode(packet, losses.may_have_hit_packet()):
                stamp_s = frame.time if stamped and frame.time is not None else arrived_s
                captured_s = clock.captured_s(stamp_s, arrived_s)
                pixels = LIVE_TONE_MAP.applied(converter.counts(frame), colour)
                bars = self._bar_watch.bars(pixels, arrived_s)
                height, width = pixels.shape[:2]
                if lens is None or framing != (width, height, bars):
                    lens = self._choice.fit(width, height, self._name, converter.pixel_aspect, bars)
                    framing = width, height, bars
                yield Capture(Frame(bars.applied(pixels), stamp_s), lens, captured_s, decoder.dropped)
                decoder.dropped, decoded_s = 0, arrived_s

    def _packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator["av.Packet[av.VideoStream]"]:
        deadline_s = time.monotonic() + self._timeout_s
        while time.monotonic() < deadline_s:
            try:
                for packet in container.demux(stream):
                    yield packet
                    deadline_s = time.monotonic() + self._timeout_s
                return
            except BlockingIOError:
                time.sleep(DEVICE_POLL_S)
        raise TimeoutError
