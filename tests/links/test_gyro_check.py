"""Wrong mounts and lenses, flown in simulated time."""

import math
from dataclasses import replace

import pytest
from links.flight import Flight, worst
from links.world import LIVE, ScriptedEye, turning

from ringnavd.heading.lens.camera import Camera
from ringnavd.links.checked import CheckedFolder
from ringnavd.links.forwarding.permission import Permission

QUARTER_TURN = turning((2, 2, 100))


def test_waits_for_a_quarter_turn_and_remembers_it_for_that_lens_and_mount(tmp_path):
    def flight(command=lambda t: 0, setup=LIVE):
        permission = Permission(True, True, True)
        return Flight(command, checked=CheckedFolder(tmp_path), setup=setup, permission=permission).fly(6)

    short = flight(turning((1, 2, 80), (3, 2, -80)))
    assert not short.sent
    assert "turn the vehicle through 90°" in short.rule.reason
    assert 3 < flight(QUARTER_TURN).sent[0].at_s < 4.5
    assert flight().sent
    assert not flight(setup=replace(LIVE, mount=(180, 0, 0))).sent
    assert not flight(setup=replace(LIVE, camera=Camera.from_fov(320, 240, 72))).sent
    assert not flight(setup=replace(LIVE, live=False)).sent


def test_a_listening_flight_counts():
    checked = set()
    Flight(QUARTER_TURN, checked=checked, permission=Permission()).fly(5)
    assert Flight(checked=checked).fly(2).sent


def test_a_folder_that_cannot_be_written_costs_only_the_memory(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert Flight(QUARTER_TURN, checked=CheckedFolder(tmp_path / "file")).fly(6).sent
    assert "cannot remember" in caplog.text


@pytest.mark.parametrize("scale", [0.965, 1.035])
def test_passes_within_five_percent(scale):
    assert Flight(QUARTER_TURN, ScriptedEye(scale), checked=set()).fly(6).sent


@pytest.mark.parametrize(
    ("scale", "cause"), [(-1, "upside down"), (0.02, "on its side"), (0.93, "wider"), (1.07, "narrower")]
)
def test_never_passes_a_wrong_mount_or_lens_and_names_it(scale, cause):
    flight = Flight(lambda t: 200 * math.sin(t / 2), ScriptedEye(scale), checked=set()).fly(40)
    assert not flight.sent
    assert cause in flight.rule.reason


@pytest.mark.parametrize(("scale", "cause"), [(-1, "upside down"), (0.02, "on its side"), (1.15, "narrower")])
def test_a_camera_that_has_changed_since_is_stopped_and_forgotten(scale, cause):
    flight = Flight(turning((3, 5, 250)), ScriptedEye(scale), takes_poses=True).fly(20)
    assert flight.sent
    assert not flight.sent_since(8)
    assert cause in flight.rule.reason
    assert not flight.checked
    assert worst(flight.errors_deg) < (30 if scale > 1 else 8)


def test_an_upside_down_camera_cannot_spin_a_hovering_vehicle():
    flight = Flight(turning((3, 1, 1)), ScriptedEye(-1), gyro_bias_dps=0.05).fly(60)
    assert "upside down" in flight.rule.reason
    assert not flight.checked
    assert abs(flight.true_yaw_deg) < 30


def test_something_moving_across_the_view_pauses_it_and_no_more():
    flight = Flight().fly(3)
    flight.eye.drift_dps = 20
    flight.fly(6)
    assert "something large moving" in flight.rule.reason
    flight.eye.drift_dps = 0
    assert flight.fly(4).rule.sending
    assert worst(flight.errors_deg) < 4
