"""The same C for the deck's instruction set, and the whole firmware on a stand-in, under the sanitizers."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from deck.films import CAMERA, hard_frames, new_core, tour

from ringnavd.deck import sources
from ringnavd.deck.build import generate
from ringnavd.deck.console_lines import Announcement, Heading, parse
from ringnavd.deck.firmware_tables import lens_table, load_weights
from ringnavd.deck.image import read_image

PMSIS = Path(__file__).with_name("pmsis")
SANITIZERS = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
WARM_UP = 2  # one frame is not sound, and the next gives the boot's number


def test_rv32imc_matches_the_host_bit_for_bit_and_fits(tmp_path):
    pytest.importorskip("unicorn")
    from deck.emulator import TOOLS, Emulator

    if not shutil.which(TOOLS + "gcc"):
        pytest.skip("install gcc-riscv64-unknown-elf")
    emulator, core, states = Emulator(tmp_path, lens_table(CAMERA), load_weights()), new_core(), set()
    flight = tour(100, 5)[0]
    for index, frame in enumerate([*flight[10:15], flight[14], flight[14], *flight[50:52], *hard_frames()[0:17:2]]):
        estimate, line, cost = emulator.update(frame, 100_000 * index)
        assert estimate == core.update(frame, 100_000 * index)
        assert line == core.line(emulator.build, True) != ""
        assert index >= 5 or cost.rate_hz >= 100
        states.add(int(estimate["state"]))
    assert len(states) == 5 and estimate["epoch"] > 0
    assert emulator.stack_bytes < 1920 and emulator.job_stack_bytes < 768  # three quarters of what they are given


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    """Runs the whole of it on some frames, and gives its lines."""
    if platform.system() != "Linux":
        pytest.skip("the stand-in needs Linux")
    out = tmp_path_factory.mktemp("firmware")
    build = generate(out, CAMERA, "middle", (0, 0, 0), None)
    files = [*(out / "src").glob("*.c"), PMSIS / "stand_in.c"]
    flags = [
        *sources.C_FLAGS,
        "-Werror",
        "-Wshadow",
        "-Wenum-conversion",
        *SANITIZERS,
        "-no-pie",
        "-pthread",
        f"-I{PMSIS}",
    ]
    subprocess.run(["cc", *flags, "-o", out / "firmware", *files], check=True)

    def run(frames, fault=""):
        env = os.environ | {"FAULT": fault, "ASAN_OPTIONS": "detect_leaks=0"}
        sensor = b"".join(bytes(np.pad(frame, ((40, 40), (0, 0)))) for frame in frames)
        done = subprocess.run([out / "firmware"], input=sensor, capture_output=True, env=env)
        assert (done.returncode, done.stderr.decode()) == (0, "")
        lines = [parse(line) for line in done.stdout.decode().splitlines()]
        assert all(lines) and lines[0].build == build
        return lines

    run.folder, run.build = out, build
    return run


def headings(lines):
    return [line for line in lines if isinstance(line, Heading)]


def test_eight_threads_and_the_dma_give_the_hosts_yaw(firmware):
    frames, core = tour(140)[0], new_core()
    yaws = [int(core.update(frame, 16667 * n)["yaw"]) + 2**15 >> 16 for n, frame in enumerate(frames[WARM_UP:])]
    lines = firmware(frames)
    found = headings(lines)
    first_ms = found[0].time - 50  # the first line is an announcement, and the next is due three frames later
    assert [line.yaw for line in found] == [yaws[round((line.time - first_ms) / 16.667)] % 2**24 for line in found]
    assert [line.seq for line in found] == list(range(len(found))) and len(found) > 60
    about = [line for line in lines if isinstance(line, Announcement)][-1]
    assert (about.rate_hz, about.work_ms) == pytest.approx((60, 9), abs=0.1)
    assert about.calibrated and about.fault is None and about.l1_bytes <= 48_000
    assert about.l2_bytes < 512 * 1024 - 160_000  # leaves room for our code and the SDK's


def test_the_hardest_frames_overflow_nothing(firmware):
    assert {line.state for line in headings(firmware(hard_frames()))} >= {"tracking", "lost"}


def test_a_slow_frame_restarts_the_camera_instead_of_tearing(firmware):
    assert {line.state for line in headings(firmware(tour(140)[0][:40], "slow"))} == {"tracking"}


def test_a_busy_esp32_costs_only_lines(firmware):
    frames = tour(140)[0][:40]
    busy, free = headings(firmware(frames, "busy")), headings(firmware(frames))
    assert len(busy) == len(free) - 3 and (busy[-1].seq, busy[-1].yaw) == (free[-1].seq, free[-1].yaw)


@pytest.mark.parametrize("fault", ["camera", "silent-camera", "unplugged-camera", "cluster", "hung-cluster", "memory"])
def test_it_announces_itself_first_and_then_a_part_that_fails_or_hangs(firmware, fault):
    lines = firmware(tour(140)[0][:30], fault)
    assert lines[0].fault is None and [line.fault for line in lines[-3:]] == [fault.rpartition("-")[2]] * 3
    assert bool(headings(lines)) == fault.startswith(("unplugged", "hung"))


def test_an_optimised_image_still_names_its_build(firmware, tmp_path):
    flags = [*sources.C_FLAGS, "-Werror", f"-I{PMSIS}", "-c", "-o", tmp_path / "main.o"]
    subprocess.run(["cc", *flags, firmware.folder / "src/main.c"], check=True)
    (tmp_path / "main.img").write_bytes((tmp_path / "main.o").read_bytes()[4:])
    assert read_image(tmp_path / "main.img").build == firmware.build
