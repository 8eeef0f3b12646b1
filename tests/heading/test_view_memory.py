"""The store of views and the ring that matches them, with no estimator round them."""

import numpy as np
import pytest
from heading.flying import hover, sight_of

from ringnavd import HeadingEstimator
from ringnavd.heading.angles import attitude_matrix, vehicle_from_camera
from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.picture import Picture
from ringnavd.heading.views.view_ring import Mode, ViewRing
from ringnavd.heading.views.view_store import MAX_BYTES, ViewStore, view_capacity
from ringnavd.heading.views.whereabouts import Whereabouts
from ringnavd.heading.yaw_filter import YawFilter
from ringnavd.simulation.simulator import Simulator

REACH_DEG = 28.0


@pytest.fixture(scope="module")
def room():
    return Simulator(seed=130)


class Memory:
    def __init__(self, room, capacity, yaws_deg=()):
        self.room, self.t = room, 0.0
        self.filter = YawFilter(capacity)
        self.store = ViewStore(self.filter, capacity, REACH_DEG)
        for yaw_deg in yaws_deg:
            self.store.add(self.face(yaw_deg), keep=None)

    def face(self, yaw_deg, pitch_deg=0.0):
        self.t += 1
        self.filter.advance(yaw_deg - self.filter.yaw_deg, 0.5, 10)
        return sight_of(self.room, self.t, hover(0, yaw_deg)._replace(roll_deg=0, pitch_deg=pitch_deg))


def test_a_view_comes_back_as_it_went_in(room):
    memory = Memory(room, 4)
    sights = [memory.face(yaw_deg) for yaw_deg in (0, 40)]
    slots = [memory.store.add(sight, keep=None) for sight in sights]
    for slot, sight in zip(slots, sights, strict=True):
        back = memory.store.sight(slot)
        assert (back.t, back.picture.same_as(sight.picture)) == (sight.t, True)
        assert np.array_equal(back.level_from_camera, sight.level_from_camera)


def test_distances_wrap_round_and_count_tilt(room):
    store = (memory := Memory(room, 4, [0, 100, 350])).store
    assert store.reaches(730, memory.face(0)) * REACH_DEG == pytest.approx([10, 90, 20], abs=1e-4)
    assert store.reaches(8, memory.face(0, pitch_deg=6))[0] * REACH_DEG == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize(("keep", "failures", "forgotten"), [(None, 0, 3), (3, 0, 1), (None, 9, 2)])
def test_a_full_store_forgets_the_view_that_adds_least(room, keep, failures, forgotten):
    store = (memory := Memory(room, 4, [0, 20, 200, 363])).store
    for _ in range(failures):
        store.note(2, memory.t, matched=False)
    assert store.add(memory.face(100), keep) == forgotten
    assert (len(store.views), memory.filter.view_yaws_deg[forgotten]) == (4, pytest.approx(100))


def test_the_oldest_view_in_reach_tells_most_until_it_fails(room):
    store = (memory := Memory(room, 4, [0, 180, 2])).store
    now = memory.face(1)
    assert store.most_telling(now, max_sigma_deg=12)[0] == 0
    assert store.most_telling(now, max_sigma_deg=0.6)[0] == 2
    store.note(0, now.t, matched=False)
    assert store.most_telling(now, max_sigma_deg=12)[0] == 2
    assert store.most_telling(memory.face(90), max_sigma_deg=12)[1] < 1e-3


def test_the_view_that_looks_most_alike_comes_first(room):
    memory = Memory(room, 4, [0, 90, 180, 270])
    assert memory.store.most_alike(memory.face(170), [0, 1, 2, 3])[0] == 2


def test_the_list_of_views_is_made_again_after_every_kind_of_change_and_only_then(room):
    store = (memory := Memory(room, 4, [0, 40])).store

    def listed(north_deg=90):
        return [(view.heading_deg, view.locked_t) for view in store.remembered(lambda yaw_deg: north_deg - yaw_deg)]

    assert store.remembered(float)[0] is store.remembered(float)[0]
    assert (listed(), listed(100)) == ([(90, None), (50, None)], [(100, None), (60, None)])
    store.note(0, 7.0, matched=True)
    assert listed(100) == [(100, 7.0), (60, None)]
    memory.filter.correct(0, 40, innovation_deg=2, sigma_deg=1e-3)
    assert listed(100)[0][0] - listed(100)[1][0] == pytest.approx(42, abs=1)
    store.add(memory.face(0), keep=None)
    assert len(listed(100)) == 3


@pytest.mark.parametrize("size", [(160, 160), (320, 240), (480, 270), (376, 240)])
def test_a_full_store_keeps_to_its_memory(size):
    picture = Picture(np.zeros(size[::-1], np.uint8))
    assert view_capacity(size[0] * size[1]) * (picture.grey.nbytes + picture.bands[-1].nbytes) <= 1.02 * MAX_BYTES


class Circuit:
    """Tells a ring of each turn, as a biased pair would."""

    def __init__(self, room):
        self.room, self.t, self.yaw_deg, self.filter = room, 0.0, 0.0, YawFilter(16)
        self.ring = ViewRing(
            HeadingEstimator(room.camera).model, room.camera, vehicle_from_camera((0, 0, 0)), self.filter, 16
        )
        self.resume()

    def resume(self):
        self.filter.share_origin[:] = False
        self.ring.begin(self.sight())

    def sight(self):
        return sight_of(self.room, self.t, hover(self.t, self.yaw_deg))

    def step(self, turn_deg, bias_deg=0.0, ahead_deg=0.0):
        """The pictures ignore the travel, as if every place looked like the first."""
        self.t, self.yaw_deg = self.t + 1 / 30, self.yaw_deg + turn_deg
        self.filter.advance(turn_deg + bias_deg, 0.05, 1 / 30)
        travel = (abs(ahead_deg), np.eye(3), np.array([0, 0, -np.sign(ahead_deg)])) if ahead_deg else (0.05,)
        self.ring.observe(self.sight(), Turn(turn_deg + bias_deg, 0.05, 1.0, *travel), held=False)
        return self.ring.mode(self.t)


@pytest.mark.parametrize("rate_dps", [15, 60])
def test_keyframes_take_out_a_bias_of_the_pairs_where_no_view_returns(room, rate_dps):
    circuit = Circuit(room)
    for _ in range(90):
        circuit.step(rate_dps / 30, bias_deg=0.05)
    assert abs(circuit.filter.yaw_deg - circuit.yaw_deg) < 0.35 * 90 * 0.05


def test_a_relock_waits_for_three_frames_that_agree(room):
    circuit = Circuit(room)
    assert [circuit.step(0.1) for _ in range(70)][-1] is Mode.REVISITING
    circuit.filter.advance(50, 60, 1)
    circuit.t += 1
    circuit.resume()
    steps = [(circuit.step(0.1), round(circuit.filter.yaw_deg - circuit.yaw_deg)) for _ in range(3)]
    assert steps == [(Mode.CONFIRMING, 50), (Mode.CONFIRMING, 50), (Mode.SEARCHING, 0)]


@pytest.mark.parametrize(("wrong_deg", "axes_since_t", "left_deg"), [(20, -1, 20), (88, -1, 0), (20, 3, 0)])
def test_a_relock_must_agree_with_axes_that_have_held_since_its_view(room, wrong_deg, axes_since_t, left_deg):
    circuit = Circuit(room)
    for _ in range(10):
        circuit.step(0.1)
    circuit.filter.shift(wrong_deg, 0)
    circuit.filter.doubt(60)
    circuit.t, circuit.ring.axes_since_t = 3, axes_since_t
    circuit.resume()
    for _ in range(10):
        circuit.step(0.1)
    assert circuit.filter.yaw_deg - circuit.yaw_deg == pytest.approx(left_deg, abs=0.5)


@pytest.mark.parametrize(
    ("legs_deg", "dark_s", "relocks"),
    [([25], 1, True), ([120], 1, False), ([-120], 1, False), ([120, -120], 1, True), ([120], 12, True)],
)
def test_a_view_that_the_vehicle_has_left_behind_gives_no_relock(room, legs_deg, dark_s, relocks):
    circuit = Circuit(room)
    for _ in range(6):
        circuit.step(15)
    for leg_deg in legs_deg:
        for _ in range(20):
            circuit.step(0.1, ahead_deg=leg_deg / 20)
    circuit.filter.doubt(100)
    circuit.t, circuit.yaw_deg = circuit.t + dark_s, -30
    circuit.resume()
    for _ in range(30):
        circuit.step(1)
    assert (abs(circuit.filter.yaw_deg - circuit.yaw_deg) < 1) == relocks


@pytest.mark.parametrize("seed", range(5))
def test_a_way_round_a_block_comes_back_whichever_way_the_vehicle_and_its_camera_face(seed):
    rng, whereabouts = np.random.default_rng(seed), Whereabouts()
    level_from_camera, left = vehicle_from_camera(tuple(rng.uniform(-90, 90, 3))), []
    whereabouts.remember(0)
    for course_deg in rng.uniform(0, 360) + np.arange(0, 360, 90):
        for yaw_deg in rng.uniform(-720, 720, 10):
            step = level_from_camera.T @ attitude_matrix(0, 0, course_deg - yaw_deg)[:, 0]
            whereabouts.follow(Sight(0, None, level_from_camera, True), Turn(0, 0, 1, 12, np.eye(3), -step), yaw_deg)
        left.append(whereabouts.has_left(0))
    assert left == [True, True, True, False]
