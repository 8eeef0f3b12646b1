"""Times each way of using ringnavd, on small and large inputs, for docs/timings.md. Linux only.

    python benchmarks/interfaces.py [--minutes 60] [--seed N] [help api replay eval calibrate report run]

The footage is one simulated turn, played there and back for as long as is needed.
"""

import argparse
import itertools
import json
import math
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
import psutil
from PIL import Image, ImageOps
from websockets.sync.client import connect

from ringnavd.cli import COMMANDS
from ringnavd.simulation.simulator import Simulator
from ringnavd.telemetry import tables
from ringnavd.telemetry.sample import Sample

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from harness import Daemon, environment
from telemetry.made_up import reading, write_run
from terminal import start_on_a_terminal

FPS = 30
MINUTE = 60 * FPS
CIRCLE_FRAMES, HOVER_FRAMES = 451, 4  # how much of the turn a lap has
SMALL, HD, UHD, PHOTO = (320, 240), (1920, 1080), (3840, 2160), (4032, 3024)
WATCH_S = 15
# The kernel's own count of a child's peak would include this process, from the fork.
NOTE_PEAK = "import atexit; atexit.register(lambda: open('status', 'w').write(open('/proc/self/status').read()))\n"
COMMAND = "from ringnavd.cli import main; main()"
API = """
import sys, numpy, ringnavd
lap = numpy.load(sys.argv[1])
estimator = ringnavd.HeadingEstimator(ringnavd.Camera.from_fov(lap.shape[2], lap.shape[1], 70))
for index in range(int(sys.argv[2])):
    estimator.update(lap[index % len(lap)], index / 30)
"""


class Inputs:
    """Long ones are cheap: they are hard links to one lap's pictures, or its packets with new time stamps."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._folder, self._names = folder, itertools.count()
        self._simulator = Simulator(seed=seed)
        self._poses = [self._simulator.tour(index / FPS) for index in range(CIRCLE_FRAMES)]
        self._pictures = [Image.fromarray(self._simulator.render(pose)) for pose in self._poses]
        self._encoded_lap = cache(self._encode_lap)

    def array(self, size: tuple[int, int]) -> Path:
        np.save(path := self._new(".npy"), list(self._lap(size)))
        return path

    def images(self, count: int, suffix: str, size: tuple[int, int] = SMALL, turn: int = CIRCLE_FRAMES) -> Path:
        (folder := self._new()).mkdir()
        for index, picture in zip(range(count), self._lap(size, turn), strict=False):
            picture.save(folder / f"{index}{suffix}", quality=90, compress_level=1)
        for later in range(lap_frames := index + 1, count):
            (folder / f"{later}{suffix}").hardlink_to(folder / f"{later % lap_frames}{suffix}")
        return folder

    def recording(self, count: int, suffix: str = ".jpg", turn: int = CIRCLE_FRAMES) -> Path:
        folder = self.images(count, suffix, turn=turn)
        (folder / "camera.yaml").write_text(self._simulator.camera.to_yaml())
        with (folder / "frames.csv").open("w") as frames, (folder / "truth.csv").open("w") as truth:
            frames.write("t,file,roll_deg,pitch_deg\n")
            truth.write("t,yaw_deg\n")
            for index, pose in zip(range(count), itertools.cycle(there_and_back(self._poses[:turn]))):
                frames.write(f"{index / FPS},{index}{suffix},{pose.roll_deg},{pose.pitch_deg}\n")
                truth.write(f"{index / FPS},{pose.yaw_deg}\n")
        return folder

    def video(self, count: int, size: tuple[int, int] = SMALL) -> Path:
        with av.open(self._encoded_lap(size)) as lap, av.open(path := self._new(".mp4"), "w") as film:
            stream = film.add_stream_from_template(lap.streams.video[0])
            packets = [(bytes(packet), packet.is_keyframe) for packet in lap.demux() if packet.size]
            for index, (content, is_keyframe) in zip(range(count), itertools.cycle(packets)):
                packet = av.Packet(content)
                packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, FPS), is_keyframe
                packet.pts = packet.dts = index
                film.mux(packet)
        return path

    def log(self, count: int) -> Path:
        folder = write_run(self._new(), [])
        with (folder / "headings.csv").open("a") as headings, (folder / "stats.csv").open("a") as stats:
            for second in range(count // FPS):
                stats.write(tables.stats_row(Sample(uptime_s=second, rss_mb=100 + math.sin(second))))
                for at_s in (second + frame / FPS for frame in range(FPS)):
                    headings.write(tables.heading_row(reading(at_s, rate_dps=90 * math.sin(at_s)), started_s=0))
        return folder

    def _encode_lap(self, size: tuple[int, int]) -> Path:
        with av.open(path := self._new(".mp4"), "w") as film:
            stream = film.add_stream("libx264", rate=FPS, options={"preset": "superfast", "bf": "0"})
            stream.width, stream.height = size
            for picture in self._lap(size):
                film.mux(stream.encode(av.VideoFrame.from_image(picture)))
            film.mux(stream.encode())
        return path

    def _lap(self, size: tuple[int, int], turn: int = CIRCLE_FRAMES) -> Iterator[Image.Image]:
        """Large pictures are in colour. They make only the first second of the turn, since they are slow to encode."""
        for picture in there_and_back(self._pictures[: turn if size == SMALL else FPS]):
            yield picture if size == SMALL else ImageOps.fit(ImageOps.colorize(picture, "navy", "wheat"), size)

    def _new(self, suffix: str = "") -> Path:
        return self._folder / f"{next(self._names)}{suffix}"


def there_and_back(there: list) -> list:
    return there + there[-2:0:-1]


def peak_mb(status: Path) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def job(name: str, frames: int, *args: object, program: str = COMMAND, refusal: str | None = None) -> None:
    """Runs it on a terminal, and prints its row."""
    with tempfile.TemporaryDirectory() as folder:
        command, shown, times_s = [sys.executable, "-c", NOTE_PEAK + program, *map(str, args)], "", [time.monotonic()]
        process, output = start_on_a_terminal(command, cwd=folder, env=environment(folder))
        for text in output:
            shown = shown[-2000:] + text
            times_s.append(time.monotonic())
        _, failed, used = os.wait4(process.pid, 0)
        if (refusal not in shown) if refusal else failed:
            sys.exit(f"{name} did not end as it should:\n{shown}")
        cpu_s, silence_s = used.ru_utime + used.ru_stime, np.diff([*times_s, time.monotonic()]).max()
        counts = f"{frames:,}" if frames else "", f"{cpu_s:.2f}", f"{cpu_s / frames * 1e3:.2g}" if frames > 1 else ""
        row(name, *counts, f"{peak_mb(Path(folder, 'status')):.0f}", f"{silence_s:.1f}" if program == COMMAND else "")


def time_help(inputs: Inputs, long: int) -> None:
    for words in [[], *([name] for name in COMMANDS)]:
        job(f"`{' '.join([*words, '--help'])}`", 0, *words, "--help")


def time_api(inputs: Inputs, long: int) -> None:
    for name, size, counts in [("320x240 grey", SMALL, (1, MINUTE, long)), ("1080p RGB", HD, (MINUTE,))]:
        lap = inputs.array(size)
        for count in counts:
            job(
                f"Python API, {name}, holding {lap.stat().st_size / 1e6:.0f} MB of frames",
                count,
                lap,
                count,
                program=API,
            )


def time_replay(inputs: Inputs, long: int) -> None:
    for name, counts, make in [
        ("a recording, 320x240 PNG", (MINUTE, long), lambda count: inputs.recording(count, ".png")),
        ("a folder, 320x240 JPEG", (MINUTE, long), lambda count: inputs.images(count, ".jpg")),
        ("a folder, 1080p JPEG", (MINUTE,), lambda count: inputs.images(count, ".jpg", HD)),
        ("a folder, 12 megapixel JPEG", (10 * FPS,), lambda count: inputs.images(count, ".jpg", PHOTO)),
        ("H.264, 320x240", (MINUTE, long), inputs.video),
        ("H.264, 1080p", (MINUTE,), lambda count: inputs.video(count, HD)),
        ("H.264, 4K", (10 * FPS,), lambda count: inputs.video(count, UHD)),
    ]:
        for count in counts:
            job(f"`replay` of {name}", count, "replay", make(count), "--fov", 70, "--out", "out.csv")


def time_eval(inputs: Inputs, long: int) -> None:
    for count in (MINUTE, long):
        job("`eval --plots`", count, "eval", inputs.recording(count), "--plots", "plots")
    job("`eval --degrade all`: nine passes", 9 * MINUTE, "eval", inputs.recording(MINUTE), "--degrade", "all")


def time_calibrate(inputs: Inputs, long: int) -> None:
    job("`calibrate`, one circle", CIRCLE_FRAMES, "calibrate", inputs.recording(CIRCLE_FRAMES))
    job("`calibrate`, circle after circle", long, "calibrate", inputs.recording(long))
    job(
        "`calibrate`, only hovering",
        long,
        "calibrate",
        inputs.recording(long, turn=HOVER_FRAMES),
        refusal="Instead, turn",
    )


def time_report(inputs: Inputs, long: int) -> None:
    for count in (MINUTE, long, 4 * long):
        job("`report`", count, "report", inputs.log(count))


def time_run(inputs: Inputs, long: int) -> None:
    header(
        "`run` on", "First heading, s", "CPU ms a frame", "With a viewer", "Estimates a second", "Age, ms", "Stop, s"
    )
    for name, source in [
        ("a recording, one minute", inputs.recording(MINUTE)),
        (f"a recording, {long // MINUTE} minutes", inputs.recording(long)),
        (f"H.264, 320x240, {long // MINUTE} minutes", inputs.video(long)),
        ("H.264, 1080p", inputs.video(MINUTE, HD)),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            started_s, daemon = time.monotonic(), Daemon(Path(folder, "run"), ["--source", source, "--fov", 70])
            try:
                daemon.wait_for_address()
                daemon.wait_for_state("tracking")
                figures = [f"{time.monotonic() - started_s:.2f}", *watch(daemon)]
            finally:
                stopping_s = time.monotonic()
                daemon.stop()
            row(name, *figures, f"{time.monotonic() - stopping_s:.2f}")


def watch(daemon: Daemon) -> list[str]:
    """Its processor time alone, then while one websocket takes every estimate, and what that websocket sees."""

    def progress() -> np.ndarray:
        return np.array(
            [1e3 * sum(psutil.Process(daemon.process.pid).cpu_times()[:2]), daemon.status()["estimate"]["seq"]]
        )

    marks, ages_ms = [progress()], []
    time.sleep(WATCH_S)
    marks.append(progress())
    with connect(f"{daemon.url.replace('http', 'ws')}/ws", proxy=None) as stream:
        end_s = time.monotonic() + WATCH_S
        while time.monotonic() < end_s:
            if (message := json.loads(stream.recv()))["type"] == "estimate":
                ages_ms.append(message["age_ms"])
    marks.append(progress())
    costs = [f"{cpu_ms / frames:.1f}" for cpu_ms, frames in np.diff(marks, axis=0)]
    return [*costs, f"{len(ages_ms) / WATCH_S:.1f}", f"{statistics.median(ages_ms):.1f}"]


PARTS = {
    "help": time_help,
    "api": time_api,
    "replay": time_replay,
    "eval": time_eval,
    "calibrate": time_calibrate,
    "report": time_report,
    "run": time_run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="all of them, unless some are named")
    parser.add_argument("--minutes", type=int, default=60, help="the length of the long inputs")
    parser.add_argument("--seed", type=int, default=4242, help="chooses the room")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    if arguments.parts != ["run"]:
        header("Job", "Frames", "CPU s", "CPU ms a frame", "Peak MB", "Longest silence, s")
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder), arguments.seed)
        for name, time_part in PARTS.items():
            if name in (arguments.parts or PARTS):
                time_part(inputs, arguments.minutes * MINUTE)


if __name__ == "__main__":
    main()
