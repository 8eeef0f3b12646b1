"""Who may forward at all, however good the yaw is."""

from dataclasses import dataclass

from ringnavd.daemon.feed import Setup


@dataclass(frozen=True, slots=True)
class Permission:
    forward: bool = False
    fake_vehicle: bool = False
    loopback: bool = False  # the vehicle's address is on this machine

    def refusal(self, setup: Setup) -> str | None:
        if not self.forward:
            return "listening only: forwarding is not switched on, so add --forward when you are ready"
        if setup.never_forward:
            return f"listening only: {setup.never_forward}"
        # Loopback alone proves nothing: it is where routers relay to real autopilots.
        if not setup.live and not (self.loopback and self.fake_vehicle):
            return (
                "listening only: a simulated or replayed source forwards only to loopback, and with --fake-vehicle, "
                "so use a live camera"
            )
        return None
