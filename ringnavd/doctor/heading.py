"""Checks of the camera, the lens, the model and the speed: by asking the daemon or, if none runs, by trying them."""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from ringnavd.calibration.saved import SavedLenses
from ringnavd.config import Config
from ringnavd.daemon.feed import FRESH_S
from ringnavd.doctor.finding import Finding, failed, ok, skipped, warning
from ringnavd.errors import InputError
from ringnavd.heading.estimate import State
from ringnavd.heading.lens.camera import Camera
from ringnavd.sources import open_source
from ringnavd.sources.base import STRAIGHT_AHEAD, Capture, NoCameraError
from ringnavd.sources.lens import LensChoice
from ringnavd.telemetry.redact import redacted
from ringnavd.telemetry.wording import figure_text

TRIAL_FRAMES = 30
TRIAL_S = 3.0
CAMERA_OPENS_WITHIN_S = 10.0
SENSIBLE_FOV_DEG = (40, 130)
TOLERATED_DROP_SHARE = 0.05
SLOWEST_SAFE_FPS = 10

CAMERA_FIX = "do as that says. `rpicam-hello --list-cameras` shows whether a Pi sees its camera; see docs/sources.md"
SPEED_FIX = "stop other programs, check the heat, close viewers, or lower fps in the config"
BLIND_FIXES: dict[str, str] = {
    State.DARK: "uncover the lens, or add light",
    State.FROZEN: "the camera repeats one frame: reseat its cable, or restart what feeds it",
    State.LOST: "point it at something with texture, and check the focus",
}


def ask_daemon(status: dict[str, Any]) -> Iterator[Finding]:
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
    elif lens := setup["camera"]:
        yield _judge_lens(lens["width"], lens["height"], lens["fov_deg"], setup["lens_origin"])
    else:
        yield skipped("lens", "it is not known until the camera gives a frame")
    if setup["model_sha256"]:
        yield _judge_model(setup["model"], setup["model_sha256"])
    else:
        yield skipped("model", "it is not in use until the camera gives a frame")
    if telemetry.get("processed_fps"):
        yield _judge_rates(telemetry)
    else:
        yield skipped("speed", "no frames were processed in the last second")


def try_here(config: Config) -> Iterator[Finding]:
    captures: list[Capture] = []
    try:
        LensChoice(config)
    except InputError as error:
        lens = failed("lens", str(error), "correct camera in the config, or remove it")
        camera = skipped("camera", "it needs a usable lens")
    else:
        camera, lens = _try_camera(config, captures)

    try:
        from ringnavd.daemon.estimators import new_estimator  # here, because ONNX Runtime may be what is broken

        frame_lens = captures[0].lens.camera if captures else Camera.from_fov(320, 240, 60)
        estimator = new_estimator(config, frame_lens, config.mount or STRAIGHT_AHEAD)
        states, times_ms = [], []
        for capture in captures:
            began_s = time.perf_counter()
            states.append(estimator.update(capture.frame.pixels, capture.frame.t).state)
            times_ms.append((time.perf_counter() - began_s) * 1000)
    except (InputError, ImportError) as error:
        model = failed("model", str(error), "correct model in the config, or install ringnavd again")
        yield from (camera, lens, model, skipped("speed", "it needs the model"))
        return

    yield _judge_picture(camera.detail, statistics.mode(states[1:])) if len(states) > 1 else camera
    yield lens
    yield _judge_model(estimator.model_name, estimator.model_sha256)
    if len(captures) < 2:
        yield skipped("speed", "it needs frames; `ringnavd bench` measures it without a camera")
        return
    took_ms = statistics.median(times_ms)
    period_ms = 1000 * (captures[-1].frame.t - captures[0].frame.t) / (len(captures) - 1)
    detail = f"an estimate takes {took_ms:.1f} ms, and a frame comes every {period_ms:.0f} ms"
    yield ok("speed", detail) if took_ms < period_ms else failed("speed", detail, SPEED_FIX)


def _try_camera(config: Config, captures: list[Capture]) -> tuple[Finding, Finding]:
    """The findings on the camera and the lens. What frames it gives go into `captures`."""
    no_lens = skipped("lens", "it is not known until the camera gives a frame")
    if config.source is None:
        return skipped("camera", "no source is set: give --source or --config"), no_lens
    if config.source == "deck":
        return skipped("camera", "an AI-deck is checked with `ringnavd deck read URI`"), no_lens
    problem = "no frames are arriving"
    try:
        with closing(open_source(config)) as source:
            source.start(colour=False, warn=lambda _: None)
            end_s = time.monotonic() + CAMERA_OPENS_WITHIN_S
            while len(captures) < TRIAL_FRAMES and time.monotonic() < end_s:
                try:
                    if capture := source.read(timeout_s=0.25):
                        end_s = end_s if captures else time.monotonic() + TRIAL_S
                        captures.append(capture)
                except NoCameraError as error:
                    problem = str(error)
                    if not problem.startswith("waiting"):
                        break
    except InputError as error:
        problem = str(error)
    if len(captures) < 2:
        return failed("camera", problem, CAMERA_FIX), no_lens
    camera, origin = SavedLenses(config.data_dir, config.source).instead_of(captures[0].lens, lambda _: None)
    return ok("camera", redacted(config.source)), _judge_lens(camera.width, camera.height, camera.fov_deg, origin)


def _judge_picture(source: str, state: str) -> Finding:
    if state in BLIND_FIXES:
        return warning("camera", f"{source} gives frames, but the state is {state}", BLIND_FIXES[state])
    return ok("camera", f"{source} gives frames, and the state is {state}")


def _judge_lens(width: int, height: int, fov_deg: float, origin: str) -> Finding:
    detail, (least_deg, most_deg) = f"{width}x{height}, {fov_deg:.1f}° wide, from {origin}", SENSIBLE_FOV_DEG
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


def _judge_rates(telemetry: dict[str, Any]) -> Finding:
    processed_fps, camera_fps = telemetry["processed_fps"], telemetry["camera_fps"]
    latency = figure_text(telemetry["latency_p99_ms"], " ms")
    detail = f"{processed_fps:.0f} of {camera_fps:.0f} frames a second are processed, 99% of them within {latency}"
    if processed_fps < SLOWEST_SAFE_FPS:
        return warning("speed", detail, f"fast turns need more: raise fps in the config, or {SPEED_FIX}")
    if telemetry["dropped_fps"] > TOLERATED_DROP_SHARE * camera_fps:
        return warning("speed", detail, SPEED_FIX)
    return ok("speed", detail)
