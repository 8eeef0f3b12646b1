"""Measures the daemon while it logs, with three viewers who take every estimate and the picture.

On the simulator and on a looped recording of it: the time to the first heading, latency, and memory with the
ten-second buffer full. Then growth over a long run on the simulator. Exits with 1 if a budget is missed.
"""

import argparse
import asyncio
import csv
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from PIL import Image
from websockets.asyncio.client import connect

from ringnavd.cli.client import Client, NotRunningError
from ringnavd.simulation.simulator import Simulator

VIEWERS = 3
STARTS = 7
FULL_BUFFER_S = 9.9
WARM_UP_FRAMES = 1000  # which fill the buffer
DEADLINE_S = 3 * 3600
RECORDING_FRAMES = 900
BUDGETS = {"first_heading_s": 1.5, "latency_p99_ms": 5, "peak_rss_mb": 150, "growth_mb": 2}


class Daemon:
    def __init__(self, data_dir: Path, source: str, fps: int) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.data_dir, self.client = data_dir, Client(f"http://127.0.0.1:{port}")
        options = ["--source", source, "--loop", "--fps", str(fps), "--port", str(port), "--data-dir", str(data_dir)]
        self.started_s = time.monotonic()
        self.process = subprocess.Popen([sys.executable, "-m", "ringnavd", "run", *options], stderr=subprocess.DEVNULL)

    def wait_for(self, condition: Callable[[dict[str, Any]], object], period_s: float = 1.0) -> dict[str, Any]:
        while self.process.poll() is None and time.monotonic() < self.started_s + DEADLINE_S:
            with suppress(NotRunningError):
                if (status := self.client.status())["estimate"] and condition(status):
                    return status
            time.sleep(period_s)
        raise SystemExit("the daemon has exited, or is stuck")

    def wait_for_frames(self, count: int) -> dict[str, Any]:
        return self.wait_for(lambda status: status["estimate"]["seq"] >= count)

    def own_memory_mb(self) -> float:
        """RSS less the pages of library files, which the kernel may take back at any time, hiding a leak.

        The median of five seconds, because pictures come and go.
        """
        samples = []
        for _ in range(25):
            memory = psutil.Process(self.process.pid).memory_info()
            samples.append((memory.rss - memory.shared) / 1e6)
            time.sleep(0.2)
        return statistics.median(samples)


@contextmanager
def running(source: str, fps: int = 30) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), source, fps)
        try:
            daemon.wait_for(lambda status: status["estimate"]["state"] == "tracking", period_s=0.01)
            yield daemon
        finally:
            daemon.process.terminate()
            daemon.process.wait()


async def watched(daemon: Daemon, measure: Callable[[], dict[str, float]]) -> dict[str, float]:
    """Runs `measure` while the viewers watch. A viewer that fails ends the benchmark."""
    url = daemon.client.url.replace("http", "ws")

    async def read_estimates() -> None:
        async with connect(f"{url}/ws", proxy=None) as stream:
            while True:
                await stream.recv()

    async def read_pictures() -> None:
        async with connect(f"{url}/ws/picture", proxy=None) as stream:
            while True:
                await stream.send("next")
                if json.loads(await stream.recv())["type"] == "picture":
                    await stream.recv()

    async with asyncio.TaskGroup() as group:
        viewers = [group.create_task(read()) for read in (read_estimates, read_pictures) * VIEWERS]
        figures = await asyncio.to_thread(measure)
        for viewer in viewers:
            viewer.cancel()
    return figures


def measure_start(source: str) -> dict[str, float]:
    times_s = []
    for _ in range(STARTS):
        with running(source) as daemon:
            times_s.append(time.monotonic() - daemon.started_s)
    return {"first_heading_s": statistics.median(times_s), "slowest_first_heading_s": max(times_s)}


def measure_flight(daemon: Daemon, seconds: int) -> dict[str, float]:
    first = daemon.wait_for(lambda status: status["recording"]["recent_s"] >= FULL_BUFFER_S)["estimate"]["seq"]
    status = daemon.wait_for_frames(first + 30 * seconds)
    daemon.wait_for(lambda status: status["recording"]["recent_s"] >= FULL_BUFFER_S)
    memory = psutil.Process(daemon.process.pid).memory_info()
    daemon.client.recording("save-recent")
    after_saving = daemon.wait_for_frames(daemon.client.status()["estimate"]["seq"] + 60)
    with (daemon.data_dir / "logs/run-000001/headings.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if row["dropped"] and first <= int(row["seq"]) < first + 30 * seconds
        ]
    latencies_ms = [float(row["latency_ms"]) for row in rows]
    return {
        "latency_median_ms": statistics.median(latencies_ms),
        "latency_p99_ms": statistics.quantiles(latencies_ms, n=100)[-1],
        "peak_rss_mb": status["telemetry"]["peak_rss_mb"],
        "of_which_library_pages_mb": memory.shared / 1e6,
        "peak_rss_while_saving_mb": after_saving["telemetry"]["peak_rss_mb"],
    }


def measure_growth(daemon: Daemon, frames: int) -> dict[str, float]:
    daemon.wait_for_frames(WARM_UP_FRAMES)
    before_mb = daemon.own_memory_mb()
    status = daemon.wait_for_frames(daemon.client.status()["estimate"]["seq"] + frames)
    return {"growth_mb": daemon.own_memory_mb() - before_mb, "long_run_peak_rss_mb": status["telemetry"]["peak_rss_mb"]}


def write_recording(folder: Path) -> None:
    simulator, rows = Simulator(), ["t,file"]
    for index in range(RECORDING_FRAMES):
        Image.fromarray(simulator.render(simulator.tour(index / 30))).save(folder / f"{index}.png", compress_level=1)
        rows.append(f"{index / 30},{index}.png")
    (folder / "frames.csv").write_text("\n".join(rows))
    (folder / "camera.yaml").write_text(simulator.camera.to_yaml())


def show(title: str, figures: dict[str, float]) -> bool:
    """Returns whether every budget is met."""
    print(f"{title}, at a load average of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    missed = {name for name, budget in BUDGETS.items() if figures.get(name, 0) > budget}
    for name, value in figures.items():
        verdict = f"{'MISSES' if name in missed else 'within'} {BUDGETS[name]}" if name in BUDGETS else ""
        print(f"  {name:26} {value:7.2f}  {verdict}", flush=True)
    return not missed


def show_flights(seconds: int) -> bool:
    met = True
    with tempfile.TemporaryDirectory() as recording:
        write_recording(Path(recording))
        for title, source in {"A looped recording": recording, "The simulator": "sim"}.items():
            figures = measure_start(source)
            with running(source) as daemon:
                figures |= asyncio.run(watched(daemon, partial(measure_flight, daemon, seconds)))
            met &= show(title, figures)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seconds", type=int, default=60, help="of flight at 30 Hz, for latency and memory; 0 leaves it out"
    )
    parser.add_argument("--frames", type=int, default=100_000, help="of the long run, for growth; 0 leaves it out")
    parser.add_argument("--fps", type=int, default=500, help="of the long run; at 30 it takes an hour")
    arguments = parser.parse_args()

    met = show_flights(arguments.seconds) if arguments.seconds else True
    if arguments.frames:
        with running("sim", arguments.fps) as daemon:
            figures = asyncio.run(watched(daemon, partial(measure_growth, daemon, arguments.frames)))
        met &= show(f"{arguments.frames:,} frames of the simulator at {arguments.fps} Hz", figures)
    return not met


if __name__ == "__main__":
    sys.exit(main())
