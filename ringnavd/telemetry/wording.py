"""Figures as people read them, the same in the terminal and in reports."""

import math
from collections.abc import Mapping
from typing import Any

from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG


def figure_text(value: object, unit: str, decimals: int = 1) -> str:
    return f"{value:z,.{decimals}f}{unit}" if isinstance(value, int | float) else "not measured"


def heading_text(heading_deg: float | None) -> str:
    """As on a compass, where 359.97 is 0.0."""
    return "unknown" if heading_deg is None else f"{round(heading_deg, 1) % 360:.1f}°"


def doubt_text(sigma_deg: float) -> str:
    """What follows a heading. Every ± that people read is two sigma, as on the dashboard."""
    return f"± {min(2 * sigma_deg, 180):.1f}° (2 sigma)" if sigma_deg < UNKNOWN_SIGMA_DEG else "(accuracy unknown)"


def lens_text(lens: Mapping[str, Any], given_by: str) -> str:
    """From the status's beliefs, and the setup's `lens_origin`."""
    origin = {
        "calibration": f"from {given_by}",
        "doubted": f"from {given_by}, which may not fit the pictures",
        "guess": f"a first guess from {given_by}",
        "learned": f"learned in flight, starting from {given_by}",
        "misfit": f"learned in flight, because the lens from {given_by} does not fit the pictures",
    }[lens["origin"]]
    return f"{lens['fov_deg']:.1f}° wide {doubt_text(lens['fov_sigma_deg'])}, {origin}"


def tilt_text(tilt: Mapping[str, Any]) -> str:
    """From the status's beliefs."""
    origin = {
        "reported": "as reported",
        "pictures": "from the pictures",
        "set-aside": "from the pictures, which disagree with the reports",
        "mount": "assumed, as none is reported",
    }[tilt["origin"]]
    return f"roll {tilt['roll_deg']:z.1f}°, pitch {tilt['pitch_deg']:z.1f}° {doubt_text(tilt['sigma_deg'])}, {origin}"


def duration_text(seconds: float | None) -> str:
    """Such as 0:07 or 1:02:05."""
    if seconds is None or not math.isfinite(seconds):
        return "unknown"
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}" if minutes >= 60 else f"{minutes}:{rest:02d}"


def recording_text(recording: dict[str, Any]) -> str:
    """From the recorder's status."""
    if not recording["name"]:
        return "none"
    if not (recording["active"] or recording["frames"]):
        return f"nothing was saved: {recording['problem']}"
    progress = (
        f"{duration_text(recording['duration_s'])}, {recording['frames']} frames, {recording['dropped']} dropped, "
        f"{recording['bytes'] / 1e6:.1f} MB"
    )
    text = f"{'recording' if recording['active'] else 'saved'} {recording['path']} ({progress})"
    return f"{text}. It stopped by itself: {recording['problem']}" if recording["problem"] else text


def link_text(link: Mapping[str, Any]) -> str:
    """From a link's status."""
    state = "not connected" if not link["connected"] else "sending" if link["sending"] else "not sending"
    return state if link["reason"] == state else f"{state}: {link['reason']}"
