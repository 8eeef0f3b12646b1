"""Wrong mounts and lenses, flown in simulated time."""

import math
from dataclasses import replace

import pytest
from links.firmware_filters import ArduPilotFilter, CrazyflieFilter, Px4Filter
from links.flight import Flight, worst
from links.world import LIVE, ScriptedEye, turning

from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.lens.intrinsics import LensSigmas
from ringnavd.links.checked import CheckedFolder, optics_name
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
    ("scale", "cause"),
    [(-1, "upside down"), (0.02, "hardly turn"), (0.93, "less than the gyro"), (1.07, "more than the gyro")],
)
def test_never_passes_a_wrong_mount_or_lens_and_names_it(scale, cause):
    flight = Flight(lambda t: 200 * math.sin(t / 2), ScriptedEye(scale), checked=set()).fly(40)
    assert not flight.sent
    assert cause in flight.rule.reason


@pytest.mark.parametrize(("scale", "cause"), [(-1, "upside down"), (0.02, "hardly turn"), (1.15, "15% more")])
def test_a_camera_that_has_changed_since_is_stopped_and_forgotten(scale, cause):
    flight = Flight(turning((3, 5, 250)), ScriptedEye(scale), firmware=CrazyflieFilter()).fly(20)
    assert flight.sent
    assert not flight.sent_since(8)
    assert cause in flight.rule.reason
    assert not flight.checked
    assert worst(flight.errors_deg) < (30 if scale > 1 else 8)


def test_an_upside_down_camera_cannot_spin_a_hovering_vehicle():
    flight = Flight(turning((3, 1, 1)), ScriptedEye(-1), gyro_bias_dps=0.05).fly(60)
    assert "`mount`" in flight.rule.reason
    assert not flight.sent_since(40)
    assert abs(flight.true_yaw_deg) < 30


def test_one_stall_in_a_turn_does_not_cost_the_pass_and_three_do():
    flight = Flight(turning(*((3 + 6 * index, 1.5, 60 * (-1) ** index) for index in range(3))), ScriptedEye(0))
    assert flight.fly(8.5).rule.sending
    assert not flight.fly(10).checked


def test_something_moving_across_the_view_pauses_it_and_no_more():
    flight = Flight().fly(3)
    flight.eye.drift_dps = 20
    flight.fly(6)
    assert "nothing large is moving" in flight.rule.reason
    flight.eye.drift_dps = 0
    assert flight.fly(6).rule.sending
    assert worst(flight.errors_deg) < 4


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({}, "2888336eb201a306"),
        ({"camera": replace(LIVE.camera, sigmas=LensSigmas(0.01, 0.1, 0.001))}, "2888336eb201a306"),
        (
            {"camera": Camera(324, 244, 181.7, 181.7, 185.2, 161, "equidistant", (0.258,)), "mount": (180, 0, 0)},
            "b411e42530c0ed60",
        ),
        ({"kind": "deck", "camera": None, "model_sha256": "0123456789abcdef"}, "7b68a43b3898b257"),
    ],
)
def test_checks_have_the_names_that_0_2_0_saved_them_under(changes, name):
    assert optics_name(replace(LIVE, **changes)) == name


@pytest.mark.parametrize("firmware", [ArduPilotFilter, Px4Filter])
@pytest.mark.parametrize("creep_dps", [1.2, -2, 3, -4.4])
def test_a_creeping_picture_stops_it_for_as_long_as_it_creeps(firmware, creep_dps):
    flight = Flight(firmware=firmware()).fly(3)
    flight.eye.drift_dps = creep_dps
    flight.fly(60)
    assert not flight.sent_since(3 + 1 + 5 / (abs(creep_dps) - 0.8))
    assert "against the gyro" in flight.rule.reason
    # ArduPilot goes on turning by the bias that it had learnt by then.
    assert worst(flight.errors_deg) < (30 if firmware is ArduPilotFilter else 15)
    assert flight.checked
    flight.eye.drift_dps = 0
    assert flight.fly(8).rule.sending


@pytest.mark.parametrize("fault", ["creep", "slip", "vehicle"])
@pytest.mark.parametrize("same_way", [True, False])
def test_alignments_that_keep_coming_the_same_way_stop_it_until_a_turn_agrees(fault, same_way):
    flight = Flight(turning((62, 3, 120))).fly(3)
    for count in range(4):
        way = 1 if same_way else (-1) ** count
        flight.believed_deg += 15 * way * (fault == "vehicle")
        flight.eye.drift_dps = way * {"creep": 2.5, "slip": 8, "vehicle": 0}[fault]
        flight.fly(4)
        flight.eye.drift_dps = 0
        flight.fly(10)
    assert ("keeps slipping the same way" in flight.rule.reason, flight.rule.sending) == (same_way, not same_way)
    assert flight.fly(10).rule.sending


@pytest.mark.parametrize(("bias_dps", "rest_s"), [(0.5, 0), (-1.5, 6)])
def test_a_gyros_own_bias_is_no_creep_and_fails_no_turn(bias_dps, rest_s):
    """The larger one was there to be measured before take-off."""
    command = turning((rest_s + 2, 2, 100), (30, 12, -150), (50, 12, -150))
    flight = Flight(command, checked=set(), gyro_bias_dps=bias_dps, armed=False, steers=False).fly(rest_s)
    flight.armed = flight.steers = True
    flight.fly(90)
    assert (flight.rule.sending, flight.rule.alignments) == (True, 1)
