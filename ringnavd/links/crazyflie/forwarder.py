"""For pilots' own scripts. One process owns a radio, so this works over the script's connection."""

from pathlib import Path

from ringnavd.common.option_files import default_data_dir, validated
from ringnavd.daemon.feed import Feed
from ringnavd.errors import InputError
from ringnavd.links.address import crazyflie_address
from ringnavd.links.crazyflie.connection import Crazyflie
from ringnavd.links.crazyflie.link import CrazyflieLink
from ringnavd.links.forwarding.permission import Permission
from ringnavd.links.link import LinkError
from ringnavd.links.settings import DEFAULT_MAX_DRIFT_DEG, LinkSettings


class CrazyflieForwarder(CrazyflieLink):
    """Inside `with`, gives the yaw of `feed` to `cf` by the daemon's own rule. It never opens or closes `cf`.

    Leave the `with` before closing the link, so that it can restore the two parameters that it changes.
    """

    def __init__(
        self,
        cf: Crazyflie,
        feed: Feed,
        *,
        forward: bool = False,
        fake_vehicle: bool = False,
        max_drift_deg: float = DEFAULT_MAX_DRIFT_DEG,
        data_dir: Path | None = None,
    ) -> None:
        if not getattr(cf, "link_uri", None):
            raise InputError("give a cflib Crazyflie whose link has been opened: of a SyncCrazyflie, that is its `cf`")
        settings = validated(LinkSettings, {"forward": forward, "max_drift_deg": max_drift_deg}, "CrazyflieForwarder")
        self._cf, self._first_uri = cf, cf.link_uri
        loopback = cf.link_uri.startswith("udp:") and crazyflie_address(cf.link_uri).loopback
        permission = Permission(settings.forward, fake_vehicle, loopback)
        super().__init__(cf.link_uri, feed, permission, Path(data_dir or default_data_dir()), settings.max_drift_deg)

    def serve(self) -> None:
        if self._cf.link_uri != self._first_uri:
            raise LinkError("the script has connected to another Crazyflie: make a new forwarder for it")
        if not (self._cf.link and self._cf.is_connected() and self._cf.param.is_updated):
            raise LinkError("the script is not connected to the Crazyflie: open its link")
        self.serve_over(self._cf)
