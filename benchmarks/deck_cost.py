"""Estimates the AI-deck's rate and memory, by counting the core's instructions in an emulator.

python benchmarks/deck_cost.py [RECORDING ...]

With no recording it flies the simulator. It needs gcc-riscv64-unknown-elf and `pip install unicorn`.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from deck.emulator import Emulator
from deck.films import CAMERA, new_core, tour

from ringnavd.deck import layout
from ringnavd.deck.firmware_tables import lens_table, load_weights
from ringnavd.deck.host import deck_frame
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

STACKS_BYTES = 2560 + 7 * 1024  # as in firmware/gap8/deck.h


def measure(name, camera, frames, pairs):
    """Pairs from all along the flight. The first frame of each only resets the estimator, and is not counted."""
    with tempfile.TemporaryDirectory() as folder:
        emulator = Emulator(Path(folder), lens_table(camera), load_weights())
    costs = []
    for first in range(0, len(frames) - 1, -(-len(frames) // pairs)):
        core = new_core(camera=camera)
        emulator.machine.mem_write(emulator.at["estimator"], bytes(emulator.sizes["estimator"]))
        for index, frame in enumerate(frames[first : first + 2]):
            estimate, _, cost = emulator.update(deck_frame(frame), 50_000 * index)
            assert estimate == core.update(frame, 50_000 * index)
        costs.append(cost)
    serial, parallel = (statistics.mean(getattr(cost, part) for cost in costs) for part in ("serial", "parallel"))
    rates_hz = [cost.rate_hz for cost in costs]
    print(
        f"{name:20}{serial:10,.0f}{parallel:12,.0f}{statistics.harmonic_mean(rates_hz):9.0f}{min(rates_hz):12.0f}",
        flush=True,
    )
    return emulator


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("recordings", nargs="*", type=Path)
parser.add_argument("--pairs", type=int, default=20, help="from each flight")
args = parser.parse_args()

print(f"{'':20}{'serial':>10}{'parallel':>12}{'mean Hz':>9}{'slowest Hz':>12}")
emulator = measure("simulator", CAMERA, tour(100, 5)[0], args.pairs)
for path in args.recordings:
    footage = open_footage(path, SourceSettings())
    measure(path.name, footage.lens.camera, [frame.pixels for frame in footage.frames(False)], args.pairs)

l2 = {
    "two frames": layout.FRAME_WIDTH * (layout.FIRST_ROWS["middle"] + layout.FRAME_HEIGHT + layout.SENSOR_ROWS),
    "estimator": emulator.sizes["estimator"],
    "code and tables": emulator.image_bytes,
}
print(f"L2, without the SDK: {sum(l2.values()) / 2**20:.3f} MiB {l2}")
print(f"L1: {emulator.sizes['work'] + STACKS_BYTES:,} bytes, of which the workspace is {emulator.sizes['work']:,}")
print(f"Stack used: {emulator.stack_bytes} bytes on the first core, {emulator.job_stack_bytes} on the others")
