"""The cross-compiled wheel on an emulated Cortex-A53, which finds illegal instructions. It says nothing of speed."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from emulation.machine import CHECKOUT, built_root

from ringnavd.simulation.simulator import Simulator

SCRIPT = Path(__file__).with_name("estimate_frames.py")
FRAMES = 150
DARK_FRAMES = range(60, 63)


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """Over a full turn, so that drift correction meets a view again, with a moment of darkness."""
    simulator, path = Simulator(), tmp_path_factory.mktemp("flight") / "flight.npz"
    times_s = np.linspace(0, 25, FRAMES)
    poses = [simulator.tour(t_s) for t_s in times_s]
    np.savez(
        path,
        frames=[simulator.render(pose, light=0.0 if i in DARK_FRAMES else 1.0) for i, pose in enumerate(poses)],
        times_and_tilts=[(t_s, pose.roll_deg, pose.pitch_deg) for t_s, pose in zip(times_s, poses, strict=True)],
        fov_deg=simulator.camera.fov_deg,
    )
    return path


@pytest.mark.parametrize(("suite", "python", "numpy"), [("bookworm", "3.11", "1.24.2"), ("trixie", "3.13", "2.2.4")])
def test_a_cortex_a53_agrees_with_this_processor(flight, tmp_path, suite, python, numpy):
    root = built_root(f"{suite}-arm64")
    wheel = subprocess.check_output([CHECKOUT / "scripts/build-pi-wheel.sh", suite, tmp_path], text=True).strip()
    assert wheel.endswith("-cp{0}-cp{0}-linux_aarch64.whl".format(python.replace(".", "")))
    with zipfile.ZipFile(wheel) as unpacked:
        compiled = [name for name in unpacked.namelist() if name.endswith(".so") and "cython_support" not in name]
        unpacked.extractall(tmp_path / "site")
    assert compiled
    for name in compiled:
        (tmp_path / "site" / f"{name.partition('.')[0]}.py").unlink()  # so that only the compiled module can run

    libraries = root / "usr/lib/aarch64-linux-gnu"
    qemu = [
        "qemu-aarch64-static",
        "-cpu",
        "cortex-a53",
        "-L",
        root,
        "-E",
        f"LD_LIBRARY_PATH={libraries}/blas:{libraries}/lapack",
    ]
    emulated = subprocess.check_output(
        [*qemu, root / f"usr/bin/python{python}", SCRIPT, flight],
        env={"PATH": "/usr/bin", "PYTHONHOME": f"{root}/usr", "PYTHONPATH": f"{tmp_path}/site:{root}/wheels"},
    )
    arm, native = json.loads(emulated), json.loads(subprocess.check_output([sys.executable, SCRIPT, flight]))
    assert arm["system"] == ["aarch64", numpy]

    def column(result, name):
        return [estimate[name] for estimate in result["estimates"]]

    def largest_difference(name):
        return float(np.abs(np.subtract(column(arm, name), column(native, name))).max())

    print(
        f"\n{suite}: turn differs by {largest_difference('turn_deg'):.6f}°, yaw by {largest_difference('yaw_deg'):.6f}°"
    )
    assert column(arm, "state") == column(native, "state")
    assert column(arm, "state").count("tracking") > 0.9 * FRAMES
    assert largest_difference("turn_deg") < 0.01
    assert largest_difference("yaw_deg") < 0.1
    assert arm["plain_turns_deg"][0] == -arm["plain_turns_deg"][1] != 0
