"""The record of which boot of an autopilot was sent yaw, as each release wrote it."""

from pathlib import Path

from ringnavd.links.forwarding.true_north import Fed
from ringnavd.links.mavlink import fed_boot


def test_the_record_that_0_3_0_left_is_found_and_read(monkeypatch):
    monkeypatch.setattr(fed_boot, "boot_id", lambda: "00000000-0000-4000-8000-000000000000")
    assert fed_boot.FedBoot(Path(__file__).parent / "0.3.0").recall(-4) is Fed.NORTH
