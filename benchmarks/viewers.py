"""Measures the frame loop on the simulator with no viewers, and with 50, five of which never read.

The other 45 do what a dashboard does: they take every estimate, and ask for one picture after another.
Exits with 1 if the viewers slow the loop by more than 2%, or if memory keeps growing. It takes about three minutes.
"""

import argparse
import asyncio
import json
import os
import statistics
import sys
from collections import Counter
from contextlib import suppress

import psutil
from unattended import FULL_BUFFER_S, Daemon, running
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

READERS = 45
NON_READERS = 5
SETTLE_S = 3
MAX_SLOWDOWN_PERCENT = 2
MAX_GROWTH_MB = 2


async def read_estimates(url: str, received: Counter[str]) -> None:
    async with connect(f"{url}/ws", proxy=None) as stream:
        while True:
            received[json.loads(await stream.recv())["type"]] += 1


async def read_pictures(url: str, received: Counter[str]) -> None:
    async with connect(f"{url}/ws/picture", proxy=None) as stream:
        while True:
            await stream.send("next")
            if '"type":"picture"' in await stream.recv(decode=True):
                await stream.recv()
                received["picture"] += 1


async def never_read(url: str) -> None:
    """Takes nothing off either socket, but keeps asking for pictures. It comes back whenever it is dropped."""
    while True:
        with suppress(ConnectionClosed):
            async with (
                connect(f"{url}/ws", proxy=None, ping_interval=None, close_timeout=0) as estimates,
                connect(f"{url}/ws/picture", proxy=None, ping_interval=None, close_timeout=0) as pictures,
            ):
                estimates.transport.pause_reading()
                pictures.transport.pause_reading()
                while True:
                    await pictures.send("next")
                    await asyncio.sleep(0.1)


async def measure(daemon: Daemon, seconds: float, watched: bool) -> dict[str, float]:
    url, process = daemon.client.url.replace("http", "ws"), psutil.Process(daemon.process.pid)
    received: Counter[str] = Counter()

    async def counts() -> dict[str, float]:
        estimate = (await asyncio.to_thread(daemon.client.status))["estimate"]
        return {
            "s": estimate["t"],
            "loop_hz": estimate["seq"],
            "cpu_percent": 100 * sum(process.cpu_times()[:2]),
            "estimates_per_viewer_hz": received["estimate"] / READERS,
            "pictures_per_viewer_hz": received["picture"] / READERS,
        }

    async with asyncio.TaskGroup() as group:
        jobs = [read(url, received) for read in (read_estimates, read_pictures) * READERS * watched]
        viewers = [group.create_task(job) for job in jobs + [never_read(url) for _ in range(NON_READERS * watched)]]
        await asyncio.sleep(SETTLE_S)
        before = await counts()
        await asyncio.sleep(seconds)
        after = await counts()
        rss_mb = process.memory_info().rss / 1e6
        for viewer in viewers:
            viewer.cancel()
    elapsed_s = after.pop("s") - before["s"]
    return {name: (after[name] - before[name]) / elapsed_s for name in after} | {"rss_mb": rss_mb}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=25, help="of each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="the two cases take turns, so that both meet any load")
    parser.add_argument("--fps", type=int, default=30)
    arguments = parser.parse_args()

    alone, watched = [], []
    with running("sim", arguments.fps) as daemon:
        daemon.wait_for(lambda status: status["recording"]["recent_s"] >= FULL_BUFFER_S or arguments.fps > 30)
        for _ in range(arguments.rounds):
            alone.append(asyncio.run(measure(daemon, arguments.seconds, watched=False)))
            watched.append(asyncio.run(measure(daemon, arguments.seconds, watched=True)))

    def mean(rounds: list[dict[str, float]], name: str) -> float:
        return statistics.mean(figures[name] for figures in rounds)

    print(f"{'viewers':24} {0:7} {READERS + NON_READERS:7}")
    for name in alone[0]:
        print(f"{name:24} {mean(alone, name):7.2f} {mean(watched, name):7.2f}")
    slowdown_percent = 100 * (1 - mean(watched, "loop_hz") / mean(alone, "loop_hz"))
    growth_mb = watched[-1]["rss_mb"] - watched[0]["rss_mb"]
    print(f"the loop is {slowdown_percent:.2f}% slower with viewers (at most {MAX_SLOWDOWN_PERCENT})")
    print("RSS after each round with viewers:", ", ".join(f"{figures['rss_mb']:.1f}" for figures in watched), "MB")
    print(f"load average {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")
    return slowdown_percent > MAX_SLOWDOWN_PERCENT or growth_mb > MAX_GROWTH_MB


if __name__ == "__main__":
    sys.exit(main())
