"""Flashes the deck. cflib verifies nothing and can wait for ever, so it works in a child that we watch."""

import json
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from ringnavd.deck.console_lines import Announcement
from ringnavd.deck.image import Image
from ringnavd.deck.receiver import Receiver
from ringnavd.errors import InputError
from ringnavd.links.crazyflie.connection import Crazyflie, open_crazyflie, usable_address
from ringnavd.links.crazyflie.logs import Logs
from ringnavd.links.link import LinkError

Progress = Callable[[str, int], None]  # a stage, and how much of it is done in percent

RESTARTING, WRITING, FINISHING, CHECKING = "restarting", "writing", "restarting again", "waiting for the deck"
RESTART_S = 45.0  # beyond the user's patience: cflib sleeps through each restart, and downloads two tables after it
ARMED_WAIT_S = 3.0
POLL_S = 0.1
RECOVERY = "Power the Crazyflie off and on, give it a full battery or a cable, move it near the radio, and flash again"


def require_deck(cf: Crazyflie) -> None:
    if not int(cf.param.values.get("deck", {}).get("bcAI", 0)):
        raise InputError(
            f"{cf.link_uri} has no AI-deck: power it off, and check that the deck sits the right way round"
        )


def flash(uri: str, image: Image, patience_s: float, progress: Progress) -> Announcement:
    """Returns only if the deck then announces the image's build, and sends either a heading or its fault."""
    address = usable_address(uri, cut_off_radio_pilot=False)
    if "?" in uri or not (uri.startswith("radio://") or address.loopback):
        raise InputError("flashing needs a radio:// URI with no ? options, such as radio://0/80/2M/E7E7E7E7E7")
    with open_crazyflie(uri) as cf:
        require_deck(cf)
        _require_on_the_ground(cf)
    with tempfile.NamedTemporaryFile(suffix=".img") as checked:
        checked.write(image.content)
        checked.flush()
        _write(uri, Path(checked.name), patience_s, progress)
    progress(CHECKING, 0)
    receiver = _listen(uri, image.build, patience_s)
    about = receiver.announcement
    if about is None:
        raise InputError(f"the image was written, but the deck announces nothing, so it may not run. {RECOVERY}")
    if about.build != image.build:
        raise InputError(f"the image was written, but the deck runs build {about.build}, not {image.build}. {RECOVERY}")
    if not _has_started(receiver):
        raise InputError(f"build {about.build} is on the deck, but it sends no headings. {RECOVERY}")
    return about


def _require_on_the_ground(cf: Crazyflie) -> None:
    logs, deadline_s = Logs(cf), time.monotonic() + ARMED_WAIT_S
    try:
        logs.start()
        while logs.armed is None and time.monotonic() < deadline_s:
            logs.poses(0.1)
    finally:
        logs.stop()
    if logs.armed is None:
        raise InputError("cannot tell whether the Crazyflie is flying, and flashing restarts it: update its firmware")
    if logs.armed:
        raise InputError("the Crazyflie is flying or armed, and flashing restarts it: land and disarm first")


def _write(uri: str, path: Path, patience_s: float, progress: Progress) -> None:
    command = [sys.executable, "-P", "-m", "ringnavd.deck.flash_child", uri, str(path)]
    messages: queue.SimpleQueue[list[str | int] | None] = queue.SimpleQueue()

    def relay(lines: Iterable[str]) -> None:
        for line in lines:
            messages.put(json.loads(line))
        messages.put(None)

    stage, percent = RESTARTING, 0
    failure = "cflib found no deck to write to: the Crazyflie's firmware may be too old to flash one"
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        reader = threading.Thread(target=relay, args=[child.stdout], daemon=True)
        reader.start()
        try:
            progress(stage, percent)
            while message := messages.get(timeout=patience_s + RESTART_S * (stage != WRITING)):
                kind, value = message
                if kind == "failed":
                    failure = f"cflib failed while {stage}: {value}"
                    continue
                stage, percent = (WRITING, int(value)) if kind == "writing" else (FINISHING, 0)
                progress(stage, percent)
        except queue.Empty:
            failure = f"the write stalled at {percent} %" if stage == WRITING else "the Crazyflie did not restart"
        finally:
            child.kill()
            reader.join()
    if stage != FINISHING:  # after that, whatever went wrong, the deck's own word decides
        raise InputError(f"{failure}. {RECOVERY}")


def _listen(uri: str, build: str, patience_s: float) -> Receiver:
    receiver, deadline_s = Receiver(), time.monotonic() + patience_s

    def subscribe(cf: Crazyflie) -> None:
        cf.console.receivedChar.add_callback(lambda packet: list(receiver.take(packet, time.monotonic())))

    def waiting() -> bool:
        about = receiver.announcement
        return time.monotonic() < deadline_s and not (about and about.build == build and _has_started(receiver))

    while waiting():
        with suppress(LinkError), open_crazyflie(uri, before_open=subscribe):
            while waiting():
                time.sleep(POLL_S)
        time.sleep(POLL_S)  # it may still be restarting
    return receiver


def _has_started(receiver: Receiver) -> bool:
    """The deck announces itself before it tries its camera, so that alone does not show whether the camera works."""
    about, counts = receiver.announcement, receiver.counts
    return bool((about and about.fault) or counts.headings or counts.old)
