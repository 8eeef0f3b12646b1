"""Counts the aarch64 instructions of a frame on an emulated Cortex-A53, for our step and for the paper's network.

python benchmarks/arm64_cost.py WHEEL [RECORDING ...]

WHEEL is from `scripts/build-pi-wheel.sh bookworm`. With no recording it flies the simulator. It needs Debian 12's
qemu-user, since the static build takes no plugins, and the system that .ci/needs/emulation.sh builds.
Instructions are not cycles: they know nothing of caches or stalls, so the ratio is only an estimate of a Pi's.
"""

import argparse
import bisect
import itertools
import json
import subprocess
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

from ringnavd.simulation.simulator import Simulator
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

HERE, ROOT = Path(__file__).parent, Path("/var/cache/ringnavd-ci/bookworm-arm64")
LEAST_SHARE = 0.01  # of a step, for a library to be listed


def simulated(count):
    simulator = Simulator()
    poses = {5 + index / 30: simulator.tour(5 + index / 30) for index in range(count)}
    return simulator.camera, [(simulator.render(pose), t, pose.roll_deg, pose.pitch_deg) for t, pose in poses.items()]


def recorded(path, count):
    footage = open_footage(path, SourceSettings())
    frames = itertools.islice(footage.frames(False), count)
    return footage.lens.camera, [(frame.pixels, frame.t, *(frame.tilt or (0, 0))) for frame in frames]


def emulate(folder, camera, frames):
    """How many times each step ran, the process's memory map, and each step's blocks of code with their counts."""
    np.savez(folder / "flight.npz", frames=[row[0] for row in frames], times_and_tilts=[row[1:] for row in frames])
    (folder / "camera.yaml").write_text(camera.to_yaml())
    libraries = ROOT / "usr/lib/aarch64-linux-gnu"
    qemu = ["qemu-aarch64", "-cpu", "cortex-a53", "-plugin", folder / "counter.so", "-L", ROOT]
    qemu += ["-E", f"LD_LIBRARY_PATH={libraries}/blas:{libraries}/lapack"]
    script = [ROOT / "usr/bin/python3.11", HERE / "arm64_steps.py", folder / "flight.npz", folder / "camera.yaml"]
    paths = {"PATH": "/usr/bin", "PYTHONHOME": f"{ROOT}/usr", "PYTHONPATH": f"{folder}/site:{ROOT}/wheels"}
    said = json.loads(subprocess.check_output([*qemu, *script], env=paths | {"COUNTS": folder / "counts"}))
    stretches = (folder / "counts").read_text().split("\n\n")[1::2]  # between them come the warm-ups
    return said["steps"], said["maps"], [np.array(text.split(), np.int64).reshape(-1, 3) for text in stretches]


def report(steps, maps, stretches):
    starts = [int(line.partition("-")[0], 16) for line in maps]
    paper = stretches[0][:, 1].sum() / next(iter(steps.values()))
    for (name, runs), blocks in zip(steps.items(), stretches, strict=True):
        totals, vectors = Counter(), Counter()
        for address, instructions, vector_instructions in blocks.tolist():
            library = Path(maps[bisect.bisect(starts, address) - 1].split()[-1]).name.partition(".")[0]
            totals[library] += instructions / runs
            vectors[library] += vector_instructions / runs
        print(f"  {name:36}{totals.total():12,.0f}{vectors.total() / totals.total():7.0%}{paper / totals.total():9.2f}")
        for library, instructions in totals.most_common():
            if instructions > LEAST_SHARE * totals.total():
                print(f"    {library:34}{instructions:12,.0f}{vectors[library] / instructions:7.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("recordings", nargs="*", type=Path)
    parser.add_argument("--frames", type=int, default=240, help="from the start of each; the first 30 are not counted")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(args.wheel) as wheel:
        folder = Path(scratch)
        wheel.extractall(folder / "site")
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", "-o", folder / "counter.so", HERE / "arm64_counter.c"], check=True
        )
        for path in args.recordings or [None]:
            print(f"{path.name if path else 'simulator':38}{'a frame':>12}{'NEON':>7}{'paper/it':>9}", flush=True)
            report(*emulate(folder, *(recorded(path, args.frames) if path else simulated(args.frames))))


if __name__ == "__main__":
    main()
