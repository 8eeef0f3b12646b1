"""The firmware's core on the host."""

import itertools
import math
import shutil
import zlib

import harness
import numpy as np
import pytest
from deck.films import BUILD, CAMERA, new_core, tour

from ringnavd import Camera
from ringnavd.deck import inputs
from ringnavd.deck.console_lines import parse
from ringnavd.deck.firmware_tables import load_weights, px_angle_rad
from ringnavd.deck.host import DeckEstimator
from ringnavd.simulation.simulator import Pose, Simulator


def estimates(frames, camera=CAMERA, mount=(0, 0, 0), remembers=True):
    estimator = DeckEstimator(camera, mount, remembers=remembers)
    return [estimator.update(frame, index / 30) for index, frame in enumerate(frames)]


def test_follows_a_long_turn_within_its_sigma():
    frames, yaws_deg = tour(100, 5)
    estimator = DeckEstimator(CAMERA)
    found = [estimator.update(frame, index / 5) for index, frame in enumerate(frames)]
    assert {estimate.state for estimate in found[1:]} == {"tracking"} and np.ptp(yaws_deg) > 200
    assert all(abs(e.yaw_deg - yaw_deg) <= min(3 * e.sigma_deg, 8) for e, yaw_deg in zip(found, yaws_deg, strict=True))
    assert found[-1].yaw_deg == pytest.approx(sum(estimate.turn_deg for estimate in found), abs=1e-3)


@pytest.mark.parametrize(
    ("camera", "mount", "turn_deg"),
    [
        (CAMERA, (0, 0, 0), 25),
        (CAMERA, (180, 20, 0), -5),
        (CAMERA, (0, 90, 0), 3),
        (Camera.from_fov(640, 360, 50), (0, 0, 0), -8),
        (Camera.from_fov(240, 320, 110), (0, 0, 0), 4),
    ],
)
def test_reads_a_turn_through_any_lens_and_mount(camera, mount, turn_deg):
    simulator = Simulator(camera, mount)
    frames = [simulator.render(Pose(0, 0, 1.2, 0, 0, yaw_deg)) for yaw_deg in (40, 40 + turn_deg)]
    assert estimates(frames, camera, mount)[1].turn_deg == pytest.approx(turn_deg, rel=0.03)


def test_swapping_two_frames_negates_the_turn_exactly():
    for a, b in itertools.combinations(tour(100, 5)[0][10:15], 2):
        there, back = estimates([a, b])[1], estimates([b, a])[1]
        assert there.turn_deg == -back.turn_deg != 0 and there.turn_sigma_deg == back.turn_sigma_deg


def test_the_circle_does_not_drift():
    a, b = tour(100, 5)[0][10:12]
    found = estimates([a, b] * 150 + [a], remembers=False)
    assert found[-1].state == "tracking" and abs(found[-1].yaw_deg) < 0.002


def test_a_long_gap_is_a_new_epoch_with_an_unknown_yaw():
    estimator = DeckEstimator(CAMERA)
    *_, last = (estimator.update(frame, t) for frame, t in zip(tour(4)[0], [0, 0.1, 1e9, 1e9 + 0.1], strict=True))
    assert (last.state, last.epoch, last.sigma_deg) == ("tracking", 1, 180)


@pytest.mark.parametrize("fps", [8, 29, 30, 60, 200])
def test_never_more_than_thirty_lines_a_second(fps):
    core, frame, times_s = new_core(), tour(1)[0][0], []
    for index in range(3 * fps):
        core.update(frame, round(index / fps * 1e6))
        times_s += [index / fps] if parse(core.line(BUILD, True)) else []
    assert all(later - earlier > 1 for earlier, later in zip(times_s, times_s[30:], strict=False))
    assert len(times_s) >= 3 * min(fps, 27)


def test_replay_runs_the_core_and_ignores_tilt(ringnavd, recording, tmp_path):
    shutil.copytree(recording, level := tmp_path / "level")
    rows = (recording / "frames.csv").read_text().splitlines()
    (level / "frames.csv").write_text("".join(row.rsplit(",", 2)[0] + "\n" for row in rows))
    assert ringnavd("replay", recording, "--model", "gap8", "--out", tmp_path / "out.csv").returncode == 0
    assert ringnavd("replay", level, "--model", "gap8").stdout == (tmp_path / "out.csv").read_text()
    found, truth = (
        harness.column(harness.read_csv(path), "yaw_deg") for path in (tmp_path / "out.csv", level / "truth.csv")
    )
    assert found == pytest.approx(truth, abs=1.5) and abs(truth[-1]) > 20


def test_replay_asks_for_a_compiler(ringnavd, recording, tmp_path):
    done = ringnavd("replay", recording, "--model", "gap8", env={"CC": "absent-cc", "XDG_CACHE_HOME": str(tmp_path)})
    assert done.returncode == 1 and "needs a C compiler" in done.stderr


def test_the_integer_network_agrees_with_the_trained_one():
    torch = pytest.importorskip("torch")
    from ringnavd.training.gap8 import as_inputs
    from ringnavd.training.gap8_network import DeckNetwork

    network, weights, core = DeckNetwork(), load_weights(), new_core()
    for name, layer in [*network.once.items(), *network.each_round.items()]:
        table = weights[name[:-1]][int(name[-1])] if name[-1].isdigit() else weights[name]
        layer.weight.data, layer.bias.data = (
            torch.tensor(table[:, :-1] / 1024).float(),
            torch.tensor(table[:, -1] / 1024).float(),
        )
    assert network.as_weights() == weights
    changes_deg, misses_deg = [], []
    for a, b in itertools.pairwise(core.draw(frame)[1] for frame in tour(100, 5)[0][:40]):
        evidence, (*_, start, scale) = core.measure(a, b)
        *_, end, sigma_mdeg, confidence = core.run_network()
        rotations, verdict = network(**as_inputs(evidence[None]))
        changes_deg.append(math.degrees((end - start) / 1024 * px_angle_rad(core.lens)))
        misses_deg.append(
            changes_deg[-1] - math.degrees(rotations[-1][0, 0, 1].item() * scale / 1024 * px_angle_rad(core.lens))
        )
        assert sigma_mdeg / 1000 == pytest.approx(math.sqrt(2) * verdict[0, 0].exp().item(), rel=0.1, abs=0.002)
        assert confidence / 4096 == pytest.approx(verdict[0, 1].sigmoid().item(), abs=0.02)
    assert np.abs(misses_deg).mean() < min(0.1 * np.abs(changes_deg).mean(), 0.005)


def test_the_evidence_is_what_the_weights_were_trained_on():
    """If this fails, put the new value in `inputs.EVIDENCE_CRC`, and train again."""
    y, x = np.indices((244, 324))
    blots = (x // 9 * 5 + y // 9 * 3) % 23 == 0

    def frame(shift):
        u = x + shift + shift * y // 200
        return np.where(blots, 20, (u // 7 * 2654435761 ^ y // 5 * 40503) % 199 + u % 50).astype(np.uint8)

    core = new_core(camera=Camera.from_fov(324, 244, 80))
    pictures = [core.draw(frame(20 * index))[1] for index in range(7)]
    assert [core.learn_fixed_edges(a, b) for a, b in itertools.pairwise(pictures)][-1]
    evidence, _ = core.measure(core.draw(frame(0))[1], core.draw(frame(9))[1])
    assert zlib.crc32(evidence.tobytes()) == inputs.EVIDENCE_CRC


@pytest.mark.parametrize("stamp", [{"version": 1}, {"inputs": "0123456789abcdef"}])
def test_stale_weights_are_refused(ringnavd, recording, tmp_path, stamp):
    np.savez(tmp_path / "old.npz", weights=load_weights(), **stamp)
    done = ringnavd("replay", recording, "--model", tmp_path / "old.npz")
    assert done.returncode == 1 and "train again" in done.stderr


def test_trained_weights_can_be_replayed(ringnavd, recording, tmp_path):
    pytest.importorskip("torch")
    from PIL import Image

    (tmp_path / "photos").mkdir()
    Image.fromarray(tour(1)[0][0]).save(tmp_path / "photos/room.png")
    done = ringnavd("train", tmp_path / "photos", "--variant", "gap8", "--out", tmp_path, "--worlds", 3, "--steps", 20)
    assert done.returncode == 0, done.stderr
    assert load_weights(tmp_path / "gap8.npz") != load_weights()
    assert ringnavd("replay", recording, "--model", tmp_path / "gap8.npz").stdout.count("\n") == 61
