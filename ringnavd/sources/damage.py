"""Keeps back the frames that a decoder has drawn from a damaged one. They look whole, but turn wrongly."""

from contextlib import suppress
from typing import Generic, TypeVar

import av
from av.video.frame import PictureType

MOST_B_FRAMES = 16  # in a row

Item = TypeVar("Item")


class Lineage(Generic[Item]):
    """Takes frames in the order in which they are shown, each with an item of the caller's.

    Damage lasts until a key frame. B-frames are also drawn from the frame that follows them, so they wait for it.
    """

    def __init__(self) -> None:
        self._damaged = False
        self._waiting: list[Item] = []

    def note_damage(self) -> None:
        self._damaged = True

    def judge(self, frame: av.VideoFrame, item: Item) -> list[tuple[Item, bool]]:
        """The items that can now be judged, in order, and whether each one's frame is intact."""
        self._damaged |= frame.is_corrupt
        if frame.pict_type == PictureType.B and len(self._waiting) < MOST_B_FRAMES:
            self._waiting.append(item)
            return []
        earlier = self.rest()
        self._damaged = frame.is_corrupt or (self._damaged and not frame.key_frame)
        return [*earlier, (item, not self._damaged)]

    def rest(self) -> list[tuple[Item, bool]]:
        waiting, self._waiting = self._waiting, []
        return [(item, not self._damaged) for item in waiting]


class IntactDecoder:
    """For a live stream. After any damage it starts afresh at a key frame."""

    def __init__(self, stream: av.VideoStream, counts_packets: bool) -> None:
        """Unless the transport counts packets only the decoder sees a loss, and B-frames must wait for its word."""
        self.dropped = 0
        self._codec, self._awaits_key_frame = stream.codec_context, False
        self._counts_packets = counts_packets
        self._lineage: Lineage[av.VideoFrame] = Lineage()

    def decode(self, packet: "av.Packet[av.VideoStream]", suspect: bool) -> list[av.VideoFrame]:
        if not suspect and (packet.is_keyframe or not self._awaits_key_frame):
            with suppress(av.InvalidDataError):
                frames = self._codec.decode(packet)
                if not (packet.is_corrupt or any(frame.is_corrupt for frame in frames)):
                    self._awaits_key_frame = False
                    if self._counts_packets:
                        return frames
                    return [one for frame in frames for one, _ in self._lineage.judge(frame, frame)]
        # With intra refresh a key frame is only the start of a sweep, which must not be drawn over old pictures.
        self._codec.flush_buffers()
        self._awaits_key_frame = True
        self.dropped += 1 + len(self._lineage.rest())
        return []
