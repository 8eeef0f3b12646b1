"""Fixtures for every test, and the rule that nothing is skipped in CI."""

import os
import signal
import subprocess
from pathlib import Path

import harness
import pytest
from PIL import Image

from ringnavd.simulation.simulator import Simulator

RECORDING_FRAMES = 60

# A shell's background job ignores Ctrl-C, and so would every program that the tests start and then interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For `--dist loadgroup`. A file stays on one worker, so that its fixtures are made once.

    The tests that share the emulation roots form one group. It is the longest, so it starts first.
    """

    def uses_roots(item):
        return item.path.parent.name == "emulation" or item.path.name == "test_virtual_camera.py"

    items.sort(key=lambda item: not uses_roots(item))
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("roots" if uses_roots(item) else item.path.stem))


def _failed_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome, report.longrepr = "failed", f"CI must provide what every test needs. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


@pytest.fixture(scope="session")
def wait_until():
    return harness.wait_until


@pytest.fixture
def ringnavd(tmp_path):
    """Runs the command to its end. Whatever happens, there must be no traceback."""

    def run(*args, env=None, timeout=300, **options):
        done = subprocess.run(
            [*harness.COMMAND, *map(str, args)],
            capture_output=True,
            text=True,
            env=harness.environment(tmp_path / "state", env),
            timeout=timeout,
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def start_daemon(tmp_path):
    """`start_daemon(*args, config="TOML", env={})` returns a harness.Daemon that listens, and stops it afterwards."""
    daemons = []

    def start(*args, config=None, env=None):
        daemons.append(daemon := harness.Daemon(tmp_path / f"daemon{len(daemons)}", args, config, env))
        daemon.wait_for_address()
        return daemon

    yield start
    for daemon in daemons:
        daemon.stop()
    for daemon in daemons:
        assert "Traceback" not in daemon.output(), daemon.output()


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """Two seconds of the simulator's turn at 30 Hz, with tilt and truth. Shared: copy it before changing it."""
    folder, simulator = tmp_path_factory.mktemp("recording"), Simulator()
    (folder / "frames").mkdir()
    (folder / "camera.yaml").write_text(simulator.camera.to_yaml())
    frames, truth = ["t,file,roll_deg,pitch_deg"], ["t,yaw_deg"]
    for index in range(RECORDING_FRAMES):
        t, name = index / 30, f"frames/{index:06}.png"
        pose = simulator.tour(5 + t)
        Image.fromarray(simulator.render(pose)).save(folder / name, compress_level=0)
        frames.append(f"{t:.6f},{name},{pose.roll_deg:.3f},{pose.pitch_deg:.3f}")
        truth.append(f"{t:.6f},{pose.yaw_deg - simulator.tour(5).yaw_deg:.5f}")
    (folder / "frames.csv").write_text("\n".join(frames) + "\n")
    (folder / "truth.csv").write_text("\n".join(truth) + "\n")
    return folder


@pytest.fixture(scope="session")
def flights():
    """The folder of real flights, which may not be redistributed."""
    folder = Path(os.environ.get("RINGNAVD_FLIGHTS") or Path(__file__).parents[2] / "shared" / "flights")
    if not folder.is_dir():
        pytest.skip("set RINGNAVD_FLIGHTS to a folder of recorded flights")
    return folder
