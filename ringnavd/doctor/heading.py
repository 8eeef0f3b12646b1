"""Checks of the camera, the lens, the model and the speed: by asking the daemon or, if none runs, by trying them."""

import sys
from collections.abc import Iterator
from typing import Any

from ringnavd.config import Config
from ringnavd.daemon.feed import FRESH_S
from ringnavd.doctor.finding import Finding, Verdict, failed, ok, skipped, warning
from ringnavd.errors import InputError
from ringnavd.heading.estimate import State
from ringnavd.heading.lens.camera import Camera
from ringnavd.sources.base import STRAIGHT_AHEAD
from ringnavd.sources.lens import LensChoice
from ringnavd.telemetry.frames import PAPER_RATE_HZ, holds_paper_rate
from ringnavd.telemetry.wording import figure_text, lens_text

TRIAL_S = 2.2  # so that one of the telemetry's seconds lies wholly within it
SENSIBLE_FOV_DEG = (40, 160)
TOLERATED_DROP_SHARE = 0.05
SLOWEST_SAFE_FPS = 10

CAMERA_FIX = "do as that says. `rpicam-hello --list-cameras` shows whether a Pi sees its camera; see docs/sources.md"
SPEED_FIX = "stop other programs, check the heat, close viewers, or lower fps in the config"
BLIND_FIXES: dict[str, str] = {
    State.DARK: "uncover the lens, or add light",
    State.FROZEN: "the camera repeats one frame: reseat its cable, or restart what feeds it",
    State.LOST: "point it at something with texture, and check the focus",
}


def ask_daemon(status: dict[str, Any], frame_ms: float | None = None) -> Iterator[Finding]:
    """`frame_ms` is the daemon's processor time for a frame, if it is better known than from its telemetry."""
    estimate, setup, telemetry = status["estimate"], status["setup"], status["telemetry"] or {}
    if estimate is None:
        yield warning("camera", "no frame has come yet", "try again in a few seconds")
    elif estimate["state"] == State.NO_CAMERA:
        yield failed("camera", estimate["problem"], CAMERA_FIX)
    elif estimate["age_ms"] > FRESH_S * 1000:
        yield failed("camera", f"the last frame is {estimate['age_ms'] / 1000:.0f} s old", "restart ringnavd")
    else:
        yield _judge_picture(setup["source"], estimate["state"])

    if status["deck"]:
        yield _judge_deck_lens(status["deck"]["firmware"])
    elif beliefs := status.get("beliefs"):
        yield _judge_lens(beliefs["lens"], setup["lens_origin"])
    else:
        yield skipped("lens", "it is not known until the camera gives a frame")
    if setup["model_sha256"]:
        yield _judge_model(setup["model"], setup["model_sha256"])
    else:
        yield skipped("model", "it is not in use until the camera gives a frame")
    if telemetry.get("processed_fps"):
        yield _judge_rates(telemetry, frame_ms)
    else:
        yield skipped("speed", "no frames were processed in the last second")


def try_here(config: Config) -> Iterator[Finding]:
    """Runs the whole daemon for a few seconds, if its lens and its model allow."""
    findings = {
        "camera": skipped("camera", "it needs a usable lens and model"),
        "lens": skipped("lens", "it is not known until the camera gives a frame"),
        "model": _try_model(config),
        "speed": skipped("speed", "it needs frames; `ringnavd bench` measures it without a camera"),
    }
    try:
        LensChoice(config)
    except InputError as error:
        findings["lens"] = failed("lens", str(error), "correct camera in the config, or remove it")
    if config.source is None:
        findings["camera"] = skipped("camera", "no source is set: give --source or --config")
    elif config.source == "deck":
        findings["camera"] = skipped("camera", "an AI-deck is checked with `ringnavd deck read URI`")
    elif not any(finding.verdict == Verdict.FAILED for finding in findings.values()):
        findings |= {finding.check: finding for finding in _try_daemon(config)}
    yield from findings.values()


def _try_model(config: Config) -> Finding:
    try:
        from ringnavd.daemon.estimators import new_estimator  # here, because ONNX Runtime may be what is broken

        estimator = new_estimator(config, Camera.from_fov(320, 240, 60), config.mount or STRAIGHT_AHEAD)
    except (InputError, ImportError) as error:
        return failed("model", str(error), "correct model in the config, or install ringnavd again")
    return _judge_model(estimator.model_name, estimator.model_sha256)


def _try_daemon(config: Config) -> list[Finding]:
    from ringnavd.evaluation.daemon_timing import time_daemon

    try:
        timing = time_daemon(config, sys.maxsize, TRIAL_S)
    except InputError as error:
        return [failed("camera", str(error), CAMERA_FIX)]
    return list(ask_daemon(timing.status, timing.frame_ms))


def _judge_picture(source: str, state: str) -> Finding:
    if state in BLIND_FIXES:
        return warning("camera", f"{source} gives frames, but the state is {state}", BLIND_FIXES[state])
    return ok("camera", f"{source} gives frames, and the state is {state}")


def _judge_lens(lens: dict[str, Any], given_by: str) -> Finding:
    detail, fov_deg, (least_deg, most_deg) = lens_text(lens, given_by), lens["fov_deg"], SENSIBLE_FOV_DEG
    if lens["origin"] in ("doubted", "misfit"):
        return warning("lens", detail, "check that it is this camera's lens, and that nothing zooms or crops")
    if least_deg <= round(fov_deg) <= most_deg:
        return ok("lens", detail)
    return warning("lens", detail, f"check that figure: the estimator is made for {least_deg}° to {most_deg}°")


def _judge_deck_lens(firmware: dict[str, Any] | None) -> Finding:
    if firmware is None:
        return skipped("lens", "the AI-deck has not announced its build")
    if firmware["calibrated"]:
        return ok("lens", "the AI-deck's firmware has a calibration")
    return warning("lens", "the AI-deck's is a guess, so it never forwards", "calibrate it: see docs/ai-deck.md")


def _judge_model(name: str, sha256: str) -> Finding:
    if name == "paper":
        return warning("model", "the paper's model is for comparison, and never steers", 'set model = "default"')
    return ok("model", f"{name} ({sha256[:12]})")


def _judge_rates(telemetry: dict[str, Any], frame_ms: float | None) -> Finding:
    processed_fps, camera_fps = telemetry["processed_fps"], telemetry["camera_fps"]
    latency = figure_text(telemetry["latency_p99_ms"], " ms")
    detail = f"{processed_fps:.0f} of {camera_fps:.0f} frames a second are processed, 99% of them within {latency}"
    if frame_ms is None and telemetry.get("cpu_percent"):
        frame_ms = 10 * telemetry["cpu_percent"] / processed_fps
    if frame_ms:
        # Its threads may be spread over several cores, so a rate that it does reach counts too.
        holds = processed_fps >= PAPER_RATE_HZ or holds_paper_rate(frame_ms)
        verdict = "holds" if holds else "does not hold"
        detail += f"; the whole daemon takes {frame_ms:.1f} ms a frame, and {verdict} {PAPER_RATE_HZ} Hz"
        if not holds:
            return warning("speed", detail, SPEED_FIX)
    if processed_fps < SLOWEST_SAFE_FPS:
        return warning("speed", detail, f"fast turns need more: raise fps in the config, or {SPEED_FIX}")
    if telemetry["dropped_fps"] > TOLERATED_DROP_SHARE * camera_fps:
        return warning("speed", detail, SPEED_FIX)
    return ok("speed", detail)
