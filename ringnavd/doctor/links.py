"""Checks of the links to a flight controller, and of the UART. Nothing here opens either."""

import importlib.util
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ringnavd.doctor.computer import READ_WRITE, check_device
from ringnavd.doctor.finding import Finding, failed, ok, skipped, warning
from ringnavd.doctor.systemd_unit import Account
from ringnavd.errors import InputError
from ringnavd.links.address import Address, crazyflie_address, mavlink_address
from ringnavd.links.settings import LinkSettings
from ringnavd.telemetry.host_health import board_name, system_text
from ringnavd.telemetry.wording import link_text

BOOT_CONFIG = "/boot/firmware/config.txt"
CRAZYRADIO_USB_ID = ("1915", "7777")
LIBRARIES = {"mavlink": "pymavlink", "crazyflie": "cflib"}
WIRING = {
    "mavlink": "check the power, that TX goes to RX, the baud rate and the autopilot's port: see docs/mavlink.md",
    "crazyflie": "check that it is on, its address, and that no other program holds the radio: see docs/crazyflie.md",
}


def check_links(
    settings: LinkSettings, statuses: Sequence[Mapping[str, Any]], account: Account, root: Path = Path("/")
) -> Iterator[Finding]:
    """`statuses` are the running daemon's, which may have got its addresses from the command line."""
    running = {status["name"]: status for status in statuses}
    wanted = {name: running[name]["address"] if name in running else getattr(settings, name) for name in LIBRARIES}
    serial_ports = []
    for name, text in wanted.items():
        if text is None:
            continue
        try:
            address = _address(name, text, settings)
        except InputError as error:
            yield failed("links", str(error), f"correct {name} in the config's [links] section")
            continue
        serial_ports += [address.device] if address.device else []
        yield _check_running(running[name]) if name in running else _check_library(name)
        if text.startswith("radio://"):
            yield from _check_radio(account, root)
    if not any(wanted.values()):
        yield skipped("links", "none is configured")

    for port in serial_ports:
        yield from list(_uart_problems(port, account, root)) or [ok("uart", f"{port} is there, with no console on it")]
    if not serial_ports:
        yield skipped("uart", "no link uses a serial port")


def _address(name: str, text: str, settings: LinkSettings) -> Address:
    if name == "mavlink":
        return mavlink_address(text, settings.baud)
    return crazyflie_address(text, settings.cut_off_radio_pilot)


def _check_running(status: Mapping[str, Any]) -> Finding:
    detail = f"{status['name']} is {link_text(status)}"
    return ok("links", detail) if status["connected"] else failed("links", detail, WIRING[status["name"]])


def _check_library(name: str) -> Finding:
    if importlib.util.find_spec(LIBRARIES[name]):
        return skipped("links", f"{name} is set up; start the daemon to see whether the vehicle answers")
    on_a_pi = ". On a Pi, run scripts/install.sh" + (", on Trixie: not on Bookworm" if name == "crazyflie" else "")
    return failed("links", f"{LIBRARIES[name]} is not installed", f'in the checkout: pip install ".[{name}]"{on_a_pi}')


def _check_radio(account: Account, root: Path) -> Iterator[Finding]:
    if not (usb := root / "sys/bus/usb/devices").exists():
        return
    for folder in usb.iterdir():
        if (system_text(folder / "idVendor"), system_text(folder / "idProduct")) == CRAZYRADIO_USB_ID:
            node = (
                root / "dev/bus/usb" / system_text(folder / "busnum").zfill(3) / system_text(folder / "devnum").zfill(3)
            )
            if node.exists() and not account.may(node, READ_WRITE):
                fix = (
                    "copy systemd/99-ringnavd.rules to /etc/udev/rules.d, join the group plugdev, and plug it in again"
                )
                yield failed("links", f"user {account.name} cannot open the Crazyradio", fix)
            return
    yield failed("links", "no Crazyradio is plugged in", "plug it in; on a Pi Zero, into the port marked USB")


def _uart_problems(port: str, account: Account, root: Path) -> Iterator[Finding]:
    device, is_pi = root / port.lstrip("/"), "Raspberry Pi" in board_name(root)
    full_uart = f"add enable_uart=1 and dtoverlay=disable-bt to {BOOT_CONFIG}, and reboot"
    if not os.path.exists(device):  # noqa: PTH110 (Path.exists raises where a folder is closed to us)
        on_pins = is_pi and device.name.startswith(("serial", "ttyAMA", "ttyS"))
        yield failed("uart", f"{port} does not exist", full_uart if on_pins else "plug it in, or correct its name")
        return
    name = device.resolve().name
    consoles = system_text(root / "sys/class/tty/console/active").split()
    if name in consoles or (root / f"run/systemd/units/invocation:serial-getty@{name}.service").is_symlink():
        fix = "sudo raspi-config, Interface Options, Serial Port: no to the login shell, yes to the hardware. Reboot"
        yield failed("uart", f"a login console runs on {port}, and garbles the link", fix)
    else:
        yield from check_device("uart", device, account)
    if is_pi and name == "ttyS0":
        yield warning("uart", f"{port} is the mini UART, which loses bytes", full_uart)
