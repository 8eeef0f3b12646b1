"""A video file, timed by its own stamps."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
from av.container import InputContainer

from ringnavd.errors import InputError
from ringnavd.sources.base import SAMPLED_FRAMES, Footage, Frame
from ringnavd.sources.damage import Lineage
from ringnavd.sources.decoding import DECODER_OPTIONS, Converter, has_time_stamps, video_stream
from ringnavd.sources.deep_pixels import ToneMap
from ringnavd.sources.lens import LensChoice
from ringnavd.sources.settings import DEFAULT_FPS, SourceSettings

MISSING_END_TOLERANCE_S = 0.2
THREADED_FROM_PIXELS = 640 * 480
DECODER_THREADS = 4  # with more, they would only wait for the estimator, and each holds frames
UNSTATED_FPS = Fraction(30_001, 1000)  # what FFmpeg is told to assume, so that a header's own rate stands out
FASTEST_HEADER_FPS = 480  # an encoder for a variable rate writes its clock's ticks there
SAMPLE_EVERY_FRAMES = 15
SAMPLE_WITHIN_FRAMES = 2000

Stamped = tuple[av.VideoFrame, Fraction | None]


class VideoFile(Footage):
    kind = "video"

    def __init__(self, path: Path, settings: SourceSettings) -> None:
        super().__init__()
        self._path, self._tone_map = path, ToneMap(least_bits=16)
        with self._opened() as (container, stream):
            self._stamped = has_time_stamps(container)
            likely_count = round(_promised_s(container, stream) * (stream.average_rate or 0))
            self.frame_count = stream.frames or (likely_count if self._stamped else 0) or None
            decoded = self._stamped_frames(container, stream)
            first = next((item[0] for item in decoded if not isinstance(item, InputError)), None)
            if first is None:
                raise InputError(f"{path} has no frame that can be decoded: it is damaged or cut short")
            header_fps = None if self._stamped else _header_fps(stream)
            converter, choice = Converter(stream, colour=False), LensChoice(settings)
            choice.require(path)
            samples = chain([converter.counts(first)], map(converter.counts, _key_frames(container, stream)))
            self._examine(samples, choice, path, pixel_aspect=converter.pixel_aspect)
        self._fps = settings.fps or header_fps or DEFAULT_FPS
        if self._stamped and settings.fps:
            self.notes.append(f"{path} has its own time stamps, so --fps is not used")
        elif not self._stamped and not settings.fps:
            rate = f"its header says {header_fps:g}" if header_fps else f"assuming {DEFAULT_FPS:g}"
            self.notes.append(f"{path} has no time stamps: {rate} frames a second (see --fps)")

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        options = DECODER_OPTIONS | {"protocol_whitelist": "file"}  # a playlist must not reach the network
        options["framerate"] = str(UNSTATED_FPS)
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
                    if t < previous_t:
                        raise InputError(f"time must increase, but {name} is at {t:.3f} s, after {previous_t:.3f} s")
                    pixels = self._finished(converter.counts(frame), colour, name)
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


def _header_fps(stream: av.VideoStream) -> float | None:
    rate = stream.codec_context.framerate
    return float(rate) if rate and rate != UNSTATED_FPS and rate <= FASTEST_HEADER_FPS else None


def _key_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """A few more frames from where the container stands, at the cost of decoding only those."""
    decoder, last_index, count = stream.codec_context, 0, 1
    with suppress(av.FFmpegError):  # damage is named when its turn comes
        for index, packet in enumerate(islice(container.demux(stream), SAMPLE_WITHIN_FRAMES)):
            if packet.is_keyframe and index - last_index >= SAMPLE_EVERY_FRAMES:
                decoder.flush_buffers()
                yield from [*decoder.decode(packet), *decoder.decode(None)][:1]
                last_index, count = index, count + 1
                if count == SAMPLED_FRAMES:
                    return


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
