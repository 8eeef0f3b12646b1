"""The bodies of requests and responses, as the OpenAPI schema shows them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ringnavd.common.option_files import Section
from ringnavd.daemon.feed import Level
from ringnavd.heading.estimate import Estimate
from ringnavd.server.token import Role

FileKind = Literal["logs", "recordings"]


class HeadingRequest(Section, frozen=True):
    heading_deg: Annotated[float, Meta(ge=-360, le=360, description="Clockwise from north", examples=[90])]


class Parameters(Section, frozen=True, forbid_unknown_fields=False):
    """Of a request's path and query."""


class EventsAfter(Parameters, frozen=True):
    after: int = 0


class CalibrationStep(Parameters, frozen=True):
    step: Literal["start", "cancel", "apply"]


class FileName(Parameters, frozen=True):
    kind: FileKind
    name: str


class Problem(Struct):
    detail: Annotated[str, Meta(description="What went wrong, and what to do about it")]


@dataclass(frozen=True, slots=True)
class ServedEstimate(Estimate):
    """Angles are degrees. Yaw grows counter-clockwise and is unwrapped; heading is clockwise, 0 to 360."""

    seq: int
    age_ms: float
    corrected_deg: float
    true_yaw_deg: float | None
    problem: str | None


class Recording(Struct):
    active: bool
    name: Annotated[str | None, Meta(description="The present or latest recording")]
    path: str | None
    frames: int
    dropped: int
    bytes: int
    duration_s: float
    problem: Annotated[str | None, Meta(description="Why it stopped by itself")]
    saving: Annotated[str | None, Meta(description="The recording that the last seconds are being saved to")]
    recent_s: Annotated[float, Meta(description="How much the buffer in memory holds")]


class Status(Struct):
    version: str
    estimate: ServedEstimate | None
    telemetry: Annotated[dict[str, Any] | None, Meta(description="Rates, latency and health; null is unmeasured")]
    links: Annotated[list[dict[str, Any]], Meta(description="Each link, and why it is or is not sending")]
    setup: Annotated[dict[str, Any], Meta(description="The source, the model, the lens and the mount")]
    recording: Recording
    locked: Annotated[str | None, Meta(description="Why the heading and the lens cannot be changed now")]
    deck: Annotated[dict[str, Any] | None, Meta(description="An AI-deck's firmware and line counts")] = None


class Health(Struct):
    fresh: Annotated[bool, Meta(description="A frame was processed in the last second, tracked or not")]


class Session(Struct):
    role: Role
    signed_in: Annotated[bool, Meta(description="False on loopback, where no token or cookie is needed")]


class Event(Struct):
    seq: int
    age_s: float
    level: Level
    kind: str
    message: str


class History(Struct):
    columns: list[str]
    rows: Annotated[list[list[float | str | None]], Meta(description="Oldest first, four a second")]


class StoredFile(Struct):
    kind: FileKind
    name: str
    size_bytes: int
    in_use: Annotated[bool, Meta(description="Still being written, so it cannot be deleted")]


class CalibrationStatus(Struct):
    phase: Literal["idle", "collecting", "solving", "done", "failed", "applied"]
    progress: Annotated[float, Meta(description="0 to 1, within `collecting` and `solving`")]
    advice: str
    result: Annotated[dict[str, Any] | None, Meta(description="The lens that was found, and how sure it is")]
