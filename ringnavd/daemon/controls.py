"""What the server may ask of the daemon."""

from pathlib import Path
from typing import Any, Protocol

from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera


class RefusedError(InputError):
    """The request is sound, but cannot be met now. The message says why. Over HTTP it is 409."""


class Controls(Protocol):
    """Safe from any thread. All but `status` may wait for a frame or the disk, so keep them off an event loop.

    A bad value raises InputError. Each change is reported as an event by the daemon.
    """

    def status(self) -> dict[str, Any]:
        """The body of /api/status.

        version:   the program's
        estimate:  `Reading.as_json()`, or null before the first
        beliefs:   `Beliefs.as_json()`, or null while there is no picture
        telemetry: the newest sample, or null before the first
        links:     each link's status
        setup:     `Setup.as_json()`
        recording: as `start_recording` returns it
        place:     the place in use, as `PlaceKeeper.status` returns it, or null for an AI-deck
        locked:    null, or the reason why the heading and the lens cannot be changed now
        """

    def set_heading(self, heading_deg: float, seen_seq: int | None = None) -> None:
        """Say which way the vehicle faced in reading `seen_seq`, or faces now. Any turn since then is allowed for.

        Refused while a linked vehicle is armed or its state is unknown, in every state but `tracking`, and when
        the turn since that reading is not well known.
        """

    def confirm_north(self, serial: int | None = None) -> None:
        """Agree with the restored north, whose `serial` the operator saw. Refused as `set_heading` is."""

    def set_lens(self, camera: Camera, origin: str) -> None:
        """Carry on with this lens, keeping the heading and north. Refused while a vehicle is or may be armed."""

    def start_recording(self) -> dict[str, Any]:
        """Returns the recorder's status, which is also what the next two return.

        active:   whether frames are being recorded
        name:     the folder of the present or latest recording, or null; it must not be deleted while active
        path:     its full path, or null
        frames, dropped, bytes, duration_s: of that recording
        problem:  null, or why it stopped by itself
        saving:   the folder that the last seconds are being saved to, or null; it must not be deleted either
        saving_progress: from 0 to 1, or null
        recent_s: how much the buffer in memory holds
        recent_age_s: how old its newest frame is, or null
        """

    def stop_recording(self) -> dict[str, Any]:
        """Returns once all of it is on the disk."""

    def save_recent(self) -> dict[str, Any]:
        """Save the last ten seconds as a recording of their own. The status names and counts that one."""

    def stored_duration_s(self, path: Path) -> float | None:
        """The length of the log or recording in this folder, if it can be told quickly."""
