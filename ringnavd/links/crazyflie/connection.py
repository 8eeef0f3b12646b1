"""Opens and closes a Crazyflie without the traps in cflib: no endless wait, no setpoint, no thread left behind."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from ringnavd.links.address import Address, crazyflie_address
from ringnavd.links.link import LinkError, require_extra

Crazyflie: TypeAlias = Any  # cflib's, which has no types and is imported only when needed

ANSWER_WAIT_S = 3.0  # for each packet: a first connection downloads hundreds
CONNECT_WAIT_S = 60.0
UNASKED = {(0, 0), (5, 2)}  # the console, and an earlier connection's log blocks: by port and channel
OPENER = "Crazyflie opener"
RADIO_ADVICE = (
    "check that it is on, in range and on that channel and address, and close cfclient, which takes the radio"
)


class NoConnectionError(LinkError):
    def __init__(self, uri: str, cause: str) -> None:
        self.failure = f"cannot connect to {uri} ({cause})"
        advice = RADIO_ADVICE if uri.startswith("radio") else "check that it is on, and the address"
        super().__init__(f"{self.failure}: {advice}")


def usable_address(uri: str, cut_off_radio_pilot: bool) -> Address:
    """Raises InputError if it is malformed or not allowed, or if a library is missing."""
    address = crazyflie_address(uri, cut_off_radio_pilot)
    require_extra("crazyflie", "cflib", address)
    return address


@contextmanager
def open_crazyflie(
    uri: str,
    cut_off_radio_pilot: bool = False,
    *,
    data_dir: Path | None = None,
    before_open: Callable[[Crazyflie], object] | None = None,
    cancelled: threading.Event | None = None,
    first_answer_s: float = ANSWER_WAIT_S,
) -> Iterator[Crazyflie]:
    """Yields a fully connected `Crazyflie`, or raises LinkError. `before_open` can subscribe to its callbacks.

    With `data_dir`, later connections skip the tables of contents. usb:// and serial:// need `cut_off_radio_pilot`.
    A caller that tries again and again can shorten `first_answer_s`, which counts from when the driver is open.
    """
    usable_address(uri, cut_off_radio_pilot)
    import cflib.crtp
    from cflib.crazyflie import Crazyflie

    logging.getLogger("cflib").setLevel(logging.CRITICAL)  # it logs a traceback for each attempt; we give the reason
    if not cflib.crtp.CLASSES:
        cflib.crtp.init_drivers(enable_serial_driver=True)
    if any(thread.name == f"{OPENER} {uri}" for thread in threading.enumerate()):
        raise LinkError(f"{uri} has never answered: check the wiring, and that its firmware was built for this link")
    cf = Crazyflie(rw_cache=_private_cache(data_dir))
    cf.link_statistics.start = lambda: None  # its ping thread deadlocks with the disconnect handler
    try:
        if before_open:
            before_open(cf)
        _connect(cf, uri, cancelled or threading.Event(), first_answer_s)
        yield cf
    finally:
        close_crazyflie(cf)


def close_crazyflie(cf: Crazyflie) -> None:
    """`close_link` alone sends a zero-thrust setpoint, which drops a flying drone. So take the driver away first."""
    cf.link_statistics.stop()
    driver, incoming = cf.link, cf.incoming
    incoming.stop()
    if hasattr(driver, "in_queue") and incoming.is_alive():
        driver.in_queue.put(None)  # saves waiting a second for it to notice
        incoming.join(1)
    cf.link = None
    if driver:
        with suppress(Exception):  # a driver that has just failed is closing itself too
            driver.close()
    cf.close_link()
    for thread in threading.enumerate():
        if thread.name == "ExtendedTypeFetcherThread" and vars(thread).get("_cf") is cf:
            thread._close()  # type: ignore[attr-defined]  # cflib forgets it if the link drops while connecting


def _connect(cf: Crazyflie, uri: str, cancelled: threading.Event, first_answer_s: float) -> None:
    settled, abandoned = threading.Event(), threading.Event()
    failures: list[str] = []
    started_s = heard_s = time.monotonic()
    opened_s = math.inf

    def failed(_uri: str, message: str) -> None:
        failures.append(_first_lines(message))
        settled.set()

    def heard(packet: Any) -> None:
        nonlocal heard_s
        if packet.data and (packet.port, packet.channel) not in UNASKED:
            heard_s = time.monotonic()

    def open_link() -> None:
        nonlocal opened_s
        cf.open_link(uri)  # never returns on a serial port where nothing answers
        opened_s = time.monotonic()
        if abandoned.is_set():
            close_crazyflie(cf)

    cf.fully_connected.add_callback(lambda _uri: settled.set())
    cf.connection_failed.add_callback(failed)
    cf.connection_lost.add_callback(failed)
    cf.packet_received.add_callback(heard)
    opener = threading.Thread(target=open_link, name=f"{OPENER} {uri}", daemon=True)
    opener.start()
    while not settled.wait(0.05):
        now_s = time.monotonic()
        ignored = heard_s == started_s and now_s - opened_s > first_answer_s
        if cancelled.is_set() or ignored or now_s - heard_s > ANSWER_WAIT_S or now_s - started_s > CONNECT_WAIT_S:
            failures.append("no answer")
            break
    opener.join(0.5)
    abandoned.set()
    cf.packet_received.remove_callback(heard)
    if failures:
        raise NoConnectionError(uri, failures[0])


def _first_lines(message: str) -> str:
    """cflib appends a traceback."""
    return " ".join(message.partition("\n\n")[0].replace("\nException:", ": ").split())


def _private_cache(data_dir: Path | None) -> str | None:
    """cflib calls `eval` on what it finds there, so nobody else may write to it."""
    if data_dir is None:
        return None
    folder = data_dir / "crazyflie-toc"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = folder.stat()
    except OSError:
        return None
    return str(folder) if found.st_uid == os.geteuid() and not found.st_mode & 0o022 else None
