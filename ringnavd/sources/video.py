"""A video file, timed by its own stamps."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from ringnavd.errors import InputError
from ringnavd.sources.base import Footage, Frame
from ringnavd.sources.damage import Lineage
from ringnavd.sources.decoding import DECODER_OPTIONS, Converter, has_time_stamps, video_stream
from ringnavd.sources.lens import LensChoice
from ringnavd.sources.settings import DEFAULT_FPS, SourceSettings

MISSING_END_TOLERANCE_S = 0.2
THREADED_FROM_PIXELS = 640 * 480
DECODER_THREADS = 4  # with more, they would only wait for the estimator, and each holds frames

Stamped = tuple[av.VideoFrame, Fraction | None]


class VideoFile(Footage):
    kind = "video"

    def __init__(self, path: Path, settings: SourceSettings) -> None:
        super().__init__()
        self._path, self._fps = path, settings.fps or DEFAULT_FPS
        with self._opened() as (container, stream):
            self._stamped = has_time_stamps(container)
            likely_count = round(_promised_s(container, stream) * (stream.average_rate or 0))
            self.frame_count = stream.frames or likely_count or None
            decoded = self._stamped_frames(container, stream)
            first = next((item[0] for item in decoded if not isinstance(item, InputError)), None)
            if first is None:
                raise InputError(f"{path} has no frame that can be decoded: it is damaged or cut short")
            converter = Converter(stream, colour=False)
            height, width = converter.pixels(first).shape
        self.lens = LensChoice(settings).fit(width, height, path, converter.pixel_aspect)
        if self._stamped and settings.fps:
            self.notes.append(f"{path} has its own time stamps, so --fps is not used")
        elif not self._stamped and not settings.fps:
            self.notes.append(f"{path} has no time stamps: assuming {DEFAULT_FPS:g} frames a second (see --fps)")

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        options = DECODER_OPTIONS | {"protocol_whitelist": "file"}  # a playlist must not reach the network
        try:
            with av.open(f"file:{self._path}", options=options, metadata_errors="replace") as container:
                try:
                    stream = video_stream(container)
                except InputError as error:
                    raise InputError(f"cannot use {self._path}: {error}") from None
                yield container, stream
        except (av.InvalidDataError, av.EOFError):
            raise InputError(f"cannot read {self._path}: it is not a video, or it is damaged or cut short") from None
        except av.FFmpegError as error:
            raise InputError(f"cannot read {self._path}: {error.strerror}") from None

    def _decode(self, colour: bool) -> Generator[Frame | InputError]:
        with self._opened() as (container, stream):
            if _gains_from_threads(decoder := stream.codec_context):
                decoder.thread_type, decoder.thread_count = "FRAME", DECODER_THREADS
            converter = Converter(stream, colour)
            first_s: Fraction | None = None
            previous_t = -1.0
            for index, decoded in enumerate(_judged(self._stamped_frames(container, stream))):
                if isinstance(decoded, InputError):
                    yield decoded
                    continue
                (frame, stamp_s), intact = decoded
                name = f"frame {index + 1} of {self._path}"
                try:
                    if not intact:
                        raise InputError(f"{name} is damaged or cut short, or drawn from a frame that is")
                    if not self._stamped:
                        t = index / self._fps
                    elif stamp_s is None:
                        raise InputError(f"{name} has no time stamp")
                    else:
                        first_s = stamp_s if first_s is None else first_s
                        t = float(stamp_s - first_s)
                    if t <= previous_t:
                        raise InputError(f"time must increase, but {name} is at {t:.3f} s, after {previous_t:.3f} s")
                    pixels = converter.pixels(frame)
                    self._check_size(pixels.shape[1], pixels.shape[0], name)
                except InputError as fault:
                    yield fault
                else:
                    yield Frame(pixels, previous_t := t)

    def _stamped_frames(self, container: InputContainer, stream: av.VideoStream) -> Iterator[Stamped | InputError]:
        # AVI has no presentation times, only slots: the nth frame shown belongs in the nth slot.
        slots: deque[int | None] | None = deque() if container.format.name == "avi" else None
        packet_count, start_s, end_s = 0, (container.start_time or 0) / av.time_base, 0.0
        awaits_key_frame = False
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            packet_count += bool(packet.size)
            if awaits_key_frame and packet.size and not packet.is_keyframe:  # an earlier one may be yet to come out
                yield InputError(f"about frame {packet_count} of {self._path} is drawn from a damaged one")
                continue
            try:
                frames, awaits_key_frame = stream.decode(packet), packet.is_corrupt
            except av.InvalidDataError:
                awaits_key_frame = True
                yield InputError(f"{self._path} is damaged or cut short at about frame {packet_count}")
                continue
            if slots is not None and packet.size:
                slots.append(packet.dts)
            for frame in frames:
                stamp = slots.popleft() if slots else frame.pts
                yield frame, None if stamp is None or not stream.time_base else stamp * stream.time_base
            if packet.is_corrupt:
                yield InputError(f"{self._path} is damaged or cut short at about frame {packet_count}")
        promised_s, period_s = _promised_s(container, stream), (end_s - start_s) / max(1, packet_count - 1)
        if self._stamped and end_s + period_s + MISSING_END_TOLERANCE_S < promised_s:
            yield InputError(f"{self._path} is cut short: it ends at {end_s:.1f} s of {promised_s:.1f} s")


def _judged(decoded: Iterator[Stamped | InputError]) -> Iterator[tuple[Stamped, bool] | InputError]:
    """Each frame with whether it is intact."""
    lineage: Lineage[Stamped] = Lineage()
    for item in decoded:
        if isinstance(item, InputError):
            lineage.note_damage()
            yield item
        else:
            yield from lineage.judge(item[0], item)
    yield from lineage.rest()


def _gains_from_threads(decoder: av.VideoCodecContext) -> bool:
    """With B-frames, H.264 hands out a frame that another thread is still on, before any damage in it is flagged."""
    hides_damage = decoder.name == "h264" and decoder.has_b_frames
    return decoder.width * decoder.height > THREADED_FROM_PIXELS and not hides_damage


def _promised_s(container: InputContainer, stream: av.VideoStream) -> float:
    """How long the file's header says that it is."""
    if container.format.name == "avi" and stream.time_base:
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base
