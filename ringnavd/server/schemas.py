"""The bodies of requests and responses, as the OpenAPI schema shows them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ringnavd.common.option_files import Section
from ringnavd.daemon.feed import Level
from ringnavd.heading.estimate import Estimate
from ringnavd.server.token import Role

FileKind = Literal["logs", "recordings"]


class HeadingRequest(Section, defer_build=False):
    heading_deg: Annotated[float, Field(ge=-360, le=360, description="Clockwise from north", examples=[90])]
    seen_seq: Annotated[
        int | None, Field(ge=1, description="The `seq` of the estimate that this applies to. The newest unless given")
    ] = None


class Problem(BaseModel):
    detail: Annotated[str, Field(description="What went wrong, and what to do about it")]


@dataclass(frozen=True, slots=True)
class ServedEstimate(Estimate):
    """Angles are degrees.

    - `state`: only `tracking` may steer.
    - `heading_deg`: clockwise, 0 to 360. It counts from north only while `north_set`, and at first from the start.
    - `yaw_deg`, `rate_dps`: counter-clockwise seen from above, unwrapped and 0 at the start; and how fast it grows.
    - `sigma_deg`: one standard deviation of `yaw_deg`, where 180 means unknown.
    - `turn_deg`, `turn_sigma_deg`: the turn since the previous usable frame, and its standard deviation.
    - `correction_deg`: what drift correction added at this frame.
    - `epoch`: changes whenever yaw is not continuous.
    - `t`: the frame's time in seconds.
    """

    seq: Annotated[int, Field(description="Counts the estimates of this run, from 1")]
    age_ms: Annotated[float, Field(description="Since the frame was taken")]
    corrected_deg: Annotated[float, Field(description="The sum of every `correction_deg` so far")]
    true_yaw_deg: Annotated[float | None, Field(description="From the simulator, or a recording's truth")]
    problem: Annotated[str | None, Field(description="With `no-camera`, the likely cause")]
    north: Annotated[
        dict[str, Any] | None,
        Field(description="The `serial`, `place`, `confirmed` and heading `sigma_deg` of north. Null if it is not set"),
    ]


class Recording(BaseModel):
    active: bool
    name: Annotated[str | None, Field(description="The present or latest recording")]
    path: str | None
    frames: int
    dropped: int
    bytes: int
    duration_s: float
    problem: Annotated[str | None, Field(description="Why it stopped by itself")]
    saving: Annotated[str | None, Field(description="The recording that the last seconds are being saved to")]
    saving_progress: Annotated[float | None, Field(description="0 to 1")]
    recent_s: Annotated[float, Field(description="How much the buffer in memory holds")]
    recent_age_s: Annotated[float | None, Field(description="The age of the newest frame in that buffer")]


class Status(BaseModel):
    version: str
    estimate: ServedEstimate | None
    telemetry: Annotated[dict[str, Any] | None, Field(description="Rates, latency and health; null is unmeasured")]
    links: Annotated[list[dict[str, Any]], Field(description="Each link, and why it is or is not sending")]
    setup: Annotated[dict[str, Any], Field(description="The source, the model, the lens and the mount")]
    beliefs: Annotated[
        dict[str, Any] | None, Field(description="The `lens` and `tilt` in use, each with its origin; and `warnings`")
    ]
    recording: Recording
    locked: Annotated[str | None, Field(description="Why the heading and the lens cannot be changed now")]
    place: Annotated[dict[str, Any] | None, Field(description="The place in use, as in /api/places")] = None
    deck: Annotated[dict[str, Any] | None, Field(description="An AI-deck's firmware and line counts")] = None


class Health(BaseModel):
    fresh: Annotated[bool, Field(description="A frame was processed in the last second, tracked or not")]


class Session(BaseModel):
    role: Role
    signed_in: Annotated[bool, Field(description="False on loopback, where no token or cookie is needed")]


class Event(BaseModel):
    seq: int
    age_s: float
    level: Level
    kind: str
    message: str


class History(BaseModel):
    columns: list[str]
    rows: Annotated[list[list[float | str | None]], Field(description="Oldest first, four a second")]


class StoredFile(BaseModel):
    kind: FileKind
    name: str
    size_bytes: int
    duration_s: float | None
    written_unix_s: Annotated[float, Field(description="When it was last added to, by the daemon's clock")]
    age_s: Annotated[float, Field(description="Since then. Too small if that clock stops with the power")]
    in_use: Annotated[bool, Field(description="Still being written, so it cannot be deleted")]


class CalibrationStatus(BaseModel):
    phase: Literal["idle", "collecting", "solving", "done", "failed", "applied"]
    progress: Annotated[float, Field(description="0 to 1, within `collecting` and `solving`")]
    advice: str
    result: Annotated[dict[str, Any] | None, Field(description="The lens that was found, and how sure it is")]
