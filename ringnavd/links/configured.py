"""The links that the configuration asks for, as the daemon sees them."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ringnavd.daemon.feed import Feed
from ringnavd.errors import InputError
from ringnavd.links.address import mavlink_address
from ringnavd.links.crazyflie.connection import Crazyflie, usable_address
from ringnavd.links.forwarding.permission import Permission
from ringnavd.links.link import Link, require_extra
from ringnavd.links.settings import LinkSettings

if TYPE_CHECKING:  # each protocol is loaded only if it is used
    from ringnavd.links.crazyflie.link import CrazyflieLink


class Links:
    """Raises InputError for a bad address or a missing library. Inside `with`, each link runs on its own thread."""

    def __init__(
        self, settings: LinkSettings, feed: Feed, data_dir: Path, fake_vehicle: bool = False, cf: Crazyflie = None
    ) -> None:
        """`cf` is a script's open connection, which takes the place of the one in the settings."""
        self.crazyflie: CrazyflieLink | None = None
        self._links: list[Link] = []
        self._running = ExitStack()
        if cf is not None:
            from ringnavd.links.crazyflie.forwarder import CrazyflieForwarder

            self.crazyflie = CrazyflieForwarder(
                cf, feed, forward=settings.forward, max_drift_deg=settings.max_drift_deg, data_dir=data_dir
            )
            self._links.append(self.crazyflie)
        elif settings.crazyflie is not None:
            from ringnavd.links.crazyflie import link

            address = usable_address(settings.crazyflie, settings.cut_off_radio_pilot)
            permission = Permission(settings.forward, fake_vehicle, address.loopback)
            self.crazyflie = link.CrazyflieLink(address.text, feed, permission, data_dir, settings.max_drift_deg)
            self._links.append(self.crazyflie)
        if settings.mavlink is not None:
            from ringnavd.links.mavlink.link import MavlinkLink

            address = mavlink_address(settings.mavlink, settings.baud)
            require_extra("mavlink", "pymavlink", address)
            permission = Permission(settings.forward, fake_vehicle, address.loopback)
            self._links.append(MavlinkLink(address, feed, permission, data_dir, settings.max_drift_deg))
        if settings.forward and not self._links:
            raise InputError("there is no vehicle to forward to: give --crazyflie URI or --mavlink ADDRESS")

    def __enter__(self) -> Self:
        for link in self._links:
            self._running.enter_context(link)
        return self

    def __exit__(self, *_: object) -> None:
        for link in self._links:
            link.stopping.set()
        self._running.close()

    def statuses(self) -> list[dict[str, Any]]:
        return [link.status().as_json() for link in self._links]

    def locked(self) -> str | None:
        """Why the heading and the lens must not be changed now, if they must not."""
        return next(filter(None, (link.status().locked for link in self._links)), None)
