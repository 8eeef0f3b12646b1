"""The links as users run them: `ringnavd run`, and the example script."""

import math
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytest.importorskip("cflib")
pytest.importorskip("pymavlink")

from harness import environment, read_csv
from links.fake_autopilot import FakeAutopilot
from links.fake_crazyflie import BRUSHED_ON_THE_GROUND, FakeCrazyflie
from links.world import Airframe
from pydantic import TypeAdapter

from ringnavd import InputError
from ringnavd.daemon.feed import Setup
from ringnavd.heading.angles import wrap_deg
from ringnavd.links.address import crazyflie_address, mavlink_address
from ringnavd.links.checked import CheckedFolder, optics_name
from ringnavd.simulation.simulator import Simulator

EXAMPLE = Path(__file__).parents[2] / "examples" / "crazyflie_script.py"


def carry(daemon, airframe):
    """Move the airframe as the daemon's simulated camera moves, on from wherever it faces now."""
    starts_s = []
    for _ in range(10):
        estimate = daemon.wait_for_state("tracking")
        starts_s.append(time.monotonic() - estimate["age_ms"] / 1000 - estimate["t"])
    tour, start_s, now_s = Simulator().tour, min(starts_s), time.monotonic()
    before, zero_deg = airframe.motion, airframe.true_yaw_deg(now_s) - tour(now_s - start_s).yaw_deg

    def motion(t):
        *_, roll_deg, pitch_deg, yaw_deg = tour(t - start_s)
        return roll_deg, pitch_deg, before(t)[2] if t < now_s else zero_deg + yaw_deg

    airframe.motion = motion


def test_both_links_forward_and_a_restart_brings_no_jump(start_daemon, wait_until, tmp_path):
    with (
        FakeCrazyflie(Airframe(100), {"locSrv.extQuatStdDev": 0.008}, flying=True) as crazyflie,
        FakeAutopilot(airframe=Airframe(-60)) as autopilot,
    ):
        args = (
            "--crazyflie",
            crazyflie.uri,
            "--mavlink",
            autopilot.address,
            "--data-dir",
            tmp_path / "data",
            "--forward",
        )
        for restarted in False, True:
            poses, samples = len(crazyflie.poses), len(autopilot.samples)
            daemon = start_daemon(*args, "--fake-vehicle", "--fps", 15)
            for fake in crazyflie, autopilot:
                carry(daemon, fake.airframe)
            daemon.wait_for(lambda status: all(link["sending"] and link["sent"] > 5 for link in status["links"]))
            assert abs(crazyflie.poses[poses].innovation_deg) < 2
            assert abs(autopilot.samples[samples].innovation_deg) < 2
            if not restarted:
                daemon.stop(signal.SIGKILL)
                assert crazyflie.params["locSrv.extPosStdDev"] == 1000

        crazyflie.supervisor_info, autopilot.armed = BRUSHED_ON_THE_GROUND, True
        daemon.wait_for(lambda status: [link["armed"] for link in status["links"]] == [False, True])
        refused = daemon.request("POST", "/api/heading", json={"heading_deg": 90})
        assert (refused.status_code, "armed" in refused.text) == (409, True)
        assert daemon.stop() == 0
        assert crazyflie.params == pytest.approx(crazyflie.params_at_boot)
        wait_until(lambda: autopilot.texts[-1].startswith("ringnavd yaw off"))
        assert "crazyflie (armed): sending" in daemon.output()


def test_a_gps_vehicle_gets_the_heading_that_a_person_sets(start_daemon, wait_until):
    with FakeAutopilot(params={"EK3_SRC1_POSXY": 3}) as fake:
        fake.silent = True  # until it has a saved gyro check, which spares waiting for a turn
        daemon = start_daemon("--mavlink", fake.address, "--forward", "--fake-vehicle", "--fps", 15)
        carry(daemon, fake.airframe)
        CheckedFolder(daemon.data_dir).add(optics_name(TypeAdapter(Setup).validate_python(daemon.status()["setup"])))
        fake.silent = False
        daemon.wait_for(lambda status: "north is not set" in status["links"][0]["reason"])
        assert not fake.samples

        def set_heading():
            """Returns the time of the frame that it applies to."""
            estimate = daemon.status()["estimate"]
            at_s = time.monotonic() - estimate["age_ms"] / 1000
            body = {"heading_deg": 250, "seen_seq": estimate["seq"]}
            return daemon.request("POST", "/api/heading", json=body).is_success and at_s

        seen_s = wait_until(set_heading)
        sample = wait_until(lambda: fake.samples, what=daemon.status)[0]

    turned_deg = fake.airframe.true_yaw_deg(sample.usec / 1e6) - fake.airframe.true_yaw_deg(seen_s)
    assert wrap_deg(math.degrees(sample.yaw) - 250 + turned_deg) == pytest.approx(0, abs=3)


def test_the_example_forwards_from_the_websocket_where_the_daemon_itself_may_not(start_daemon, wait_until, tmp_path):
    with FakeCrazyflie(flying=True) as fake, FakeAutopilot() as autopilot:
        config = f'[server]\ntoken_on_loopback = true\n[links]\nforward = true\nmavlink = "{autopilot.address}"'
        daemon = start_daemon("--fps", 15, config=config)
        carry(daemon, fake.airframe)
        carry(daemon, autopilot.airframe)
        env = environment(tmp_path, {"RINGNAVD_TOKEN": (daemon.data_dir / "token").read_text().split()[0]})
        command = [sys.executable, EXAMPLE, fake.uri, f"ws://127.0.0.1:{daemon.port}/ws", "--forward", "--fake-vehicle"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as script:
            try:
                wait_until(lambda: len(fake.poses) > 10)
                assert abs(fake.airframe.error_deg) < 4
                link = daemon.wait_for(lambda status: status["links"][0]["gyro_checked"])["links"][0]
                assert "--fake-vehicle" in link["reason"]
                assert not autopilot.samples
                daemon.stop()
                wait_until(lambda: time.monotonic() - fake.poses[-1].at_s > 0.6)
            finally:
                script.send_signal(signal.SIGINT)
                output = script.communicate(timeout=60)[0]
        assert (script.returncode, "°  sending" in output, "Traceback" in output) == (0, True, False), output
        assert fake.params == pytest.approx(fake.params_at_boot)


def test_a_live_cameras_recording_has_the_vehicles_tilt(start_daemon, tmp_path):
    (tmp_path / "pi.json").write_text("{}")
    env = {"FAKE_PI": str(tmp_path / "pi.json"), "PYTHONPATH": str(EXAMPLE.parents[1] / "tests/sources/fake_pi")}
    with FakeCrazyflie(Airframe(roll_deg=6, pitch_deg=-11)) as fake:
        daemon = start_daemon("--source", "picamera", "--crazyflie", fake.uri, env=env)
        daemon.wait_for(lambda status: status["links"][0]["vehicle_yaw_deg"] is not None)
        daemon.request("POST", "/api/recording/start").raise_for_status()
        daemon.wait_for(lambda status: status["recording"]["frames"] > 15)
        rows = read_csv(Path(daemon.request("POST", "/api/recording/stop").json()["path"]) / "frames.csv")
    assert {(float(row["roll_deg"]), float(row["pitch_deg"])) for row in rows if row["roll_deg"]} == {(6, -11)}


@pytest.mark.parametrize(
    ("args", "config", "words"),
    [
        (["--crazyflie", "usb://0"], "", "cut_off_radio_pilot"),
        (["--forward"], "", "no vehicle"),
        ([], "[links]\nfake_vehicle = true", "fake_vehicle is not an option"),
    ],
)
def test_refuses_to_start(ringnavd, tmp_path, args, config, words):
    (tmp_path / "config.toml").write_text(config)
    done = ringnavd("run", "--source", "sim", "--port", 0, "--config", tmp_path / "config.toml", *args)
    assert done.returncode != 0
    assert words in done.stderr


def test_addresses():
    assert crazyflie_address("udp://localhost:19850").loopback
    assert not crazyflie_address("udp://127.0.0.1.example.com:19850").loopback
    assert not crazyflie_address("radio://0/80/2M/E7E7E7E7E7").loopback
    assert crazyflie_address("serial://ttyAMA0", cut_off_radio_pilot=True).device == "/dev/ttyAMA0"
    assert mavlink_address("udp:127.0.0.1:14550", 57600).listens
    assert not mavlink_address("udpin:0.0.0.0:14550", 57600).loopback
    assert [mavlink_address(port, 57600).baud for port in ("/dev/serial0", "/dev/ttyUSB0,115200")] == [57600, 115200]
    for bad in "", "serial://ttyAMA0", "radio:/0/80", "udp://127.0.0.1", "udp://127.0.0.1:70000", "radio://0/80\n":
        with pytest.raises(InputError):
            crazyflie_address(bad)
    for bad in "", "ttyAMA0", "flight.tlog", "tcp:127.0.0.1:5760", "udpin:127.0.0.1:0", "/dev/serial0,fast":
        with pytest.raises(InputError):
            mavlink_address(bad, 57600)
