"""Holds the yaw to a building's axes, modulo a right angle, which needs no view to return to."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ringnavd.heading.sight import Turn
from ringnavd.heading.vertical.lines import Lines
from ringnavd.heading.yaw_filter import ROUGH_DRIFT_SHARE, YawFilter

MIN_LEAD = 15.0  # in the log of the likelihood, over any other bearing: such a look is clear
MAX_LEAN_RAD = math.radians(2.5)

# A part of a look's error lasts for as long as the scene does.
FLOOR_DEG = 0.5  # no building is squarer
LENS_LEVER_DEG = 20.0  # how far off the optical axis a lens error moves a bearing
LEAN_LEVER = 2.0  # and how a lean does, through lines that are not far above or below the horizon
NEW_SCENE_DEG = 15.0
# The rest is new once the picture has moved a little.
NOISE_DEG, NEW_NOISE_DEG = 0.5, 2.0
MOVE_SIGMAS = 0.5  # so much of a pair's motion may be its own noise
LINE_DEG, MIN_LINE_SHARE = 1.0, 0.2  # single lines are sought this much further off, and must shrink the variance
INNOVATION_DOUBT = 0.5  # the further off a look is, the likelier it is of furniture
# Sure pairs drift far less than the filter allows for, so among them a look counts only as far as looks agree here.
SCATTER_LOOKS, SCATTER_TIMES, FIRST_SCATTER_DEG = 12, 4.0, 0.7
GOOD_SCATTER_TIMES = 1.8  # in place of SCATTER_TIMES, per multiple by which the pairs drift less than rough ones
MOST_PEAK_DEG = 1.0  # a look's own sigma counts as scatter too, up to this
STEADY_DEG = 0.5  # with less scatter, frequent looks take the place of keyframes

# The sums of the pairs' sigmas that call for a look: of what they have over a sure pair's, or of all with steady axes.
SURE_PAIR_DEG, DOUBT_DEG, STEADY_LOOK_DEG = 0.07, 0.15, 0.4
NEAR_FOR_S = 10.0  # after a clear look that agreed, walls and single lines are taken to be on the axes
RENEWING_LEAD = 6.0  # for proved axes, such a look is clear enough for that

# Foreshortened ground makes lines that stay ahead of the camera, so axes must be seen to stand still as it turns.
PROOF_LOOKS, PROOF_TURN_DEG = 3, 8.0
EAGER_TRIAL_S = 2.0  # after a clear look. Unsure pairs would spoil the trial before the next usual one
# Clear looks beyond the gate are of another wing. The building is then taken for crooked, until axes are proved.
GATE_SIGMAS, GATE_DEG, MISSES_TO_FORGET = 2.0, 2.0, 3
# Sure pairs cannot have turned the axes far, so the gate opens from fewer sigmas, by this share of the pairs' doubts.
SURE_GATE_SIGMAS, GATE_PER_DOUBT = 0.4, 0.5
# Axes are proved once they have lasted round these corners. Until then, a yaw that is left wrong and unsure is better
# than one that is pulled wrong, so the gate has one limited sigma, and weak looks that agree on a rival close it.
PROOF_CORNERS, CORNER_DEG, MAX_PRIOR_DEG = 2, 75.0, 3.5
MAX_PROVED_PRIOR_DEG = 6.0  # once they are proved, single lines are sought with up to this sigma
SAME_WAY_DEG = 20.0  # it stays wide while the vehicle faces as it did when they last agreed
RIVAL_DEG, RIVAL_LEAD = 3.5, 6.0
UPRIGHT_PEAK_DEG = 0.3  # a weak look with a sharper peak is most likely of a leaning upright
MAX_DRIFT_DEG, MAX_CROOKED_DRIFT_DEG = 12.0, 4.5  # with a less certain yaw, another wing's axes could pass for ours
MOST_REJOIN_DEG = 20.0  # proved axes that a gap has lost still pull the yaw this far


class Hold(Enum):
    NONE = auto()
    TRIAL = auto()  # a bearing has been seen, and is not used yet
    HELD = auto()


@dataclass(slots=True)
class _Stretch:
    """What the pairs have said since the last look."""

    sigmas_deg: float = 0.0
    doubt_deg: float = 0.0
    moved_deg: float = 0.0

    @property
    def unsure(self) -> bool:
        return self.doubt_deg > DOUBT_DEG

    @property
    def sure_share(self) -> float:
        return 1 - self.doubt_deg / (self.sigmas_deg + 1e-9)


class _Look(NamedTuple):
    t: float
    bearing_deg: float  # from the vehicle's nose
    sigma_deg: float
    scene_deg: float  # the further error that all looks at this scene share


class _Caution(NamedTuple):
    """What a look's sigma gains, so that it does not overrule better pairs."""

    deg: float
    innovation_doubt: float
    staleness: float

    def sigma_deg(self, look_deg: float, innovation_deg: float) -> float:
        return self.staleness * math.hypot(look_deg, self.deg, self.innovation_doubt * innovation_deg)


class Axes:
    """The filter keeps them like two views at a known bearing: as they are, and as the present scene shows them."""

    def __init__(self, yaw: YawFilter, slots: tuple[int, int]) -> None:
        self._yaw, (self._slot, self._shown_slot) = yaw, slots
        self.hold, self._stretch = Hold.NONE, _Stretch()
        self._first_bearing_deg = self._agreed_t = self._agreed_deg = self._corner_deg = self._moved_deg = 0.0
        self._looks = self._misses = self._corners = self._steps = 0
        self._rival_deg = self._rival_lead = 0.0
        self._found_t = 0.0  # when these axes were first seen, however many gaps ago
        self._opening_deg = 0.0  # of the gate, for doubts that no look has settled
        self._is_square, self._is_steady = True, False
        self._scatter_deg = FIRST_SCATTER_DEG  # the usual step from one look's error to the next one's
        self._left_deg: float | None = None  # of the last look's innovation, if that look was clear

    @property
    def bearing_deg(self) -> float:
        """From the vehicle's nose, by the filter's yaw."""
        return self._first_bearing_deg - self._turned_deg(self._slot)

    @property
    def held_since_t(self) -> float:
        """The turn from any later frame agrees with these axes, but for whole right angles that a gap may hide."""
        return self._found_t if self._is_proved and self.hold is not Hold.NONE else math.inf

    def are_near(self, t: float) -> bool:
        """Whether the walls in view are most likely on these axes."""
        return self._is_square and not self._misses and self._were_seen(t)

    def follow(self, turn: Turn) -> None:
        """Takes each tracked pair, once it has been read against the walls."""
        stretch = self._stretch
        stretch.sigmas_deg += turn.sigma_deg
        stretch.doubt_deg += max(turn.sigma_deg - SURE_PAIR_DEG, 0.0)
        stretch.moved_deg += max(abs(turn.turn_deg) + turn.parallax_deg - MOVE_SIGMAS * turn.sigma_deg, 0.0)

    def want_a_look(self, t: float) -> bool:
        stretch = self._stretch
        due = stretch.unsure or (self._is_steady and stretch.sigmas_deg > STEADY_LOOK_DEG)
        on_trial = stretch.unsure and self.hold is Hold.TRIAL and t - self._agreed_t < EAGER_TRIAL_S
        return stretch.moved_deg > NEW_NOISE_DEG / 2 and (on_trial or (due and self._were_seen(t)))

    def observe(self, lines: Lines, yaw_deg: float, t: float, lean_rad: float, lens_sigma: float) -> bool:
        """`yaw_deg` is the vehicle's in the axes of the lines, whose vertical is wrong by about `lean_rad`.

        Returns whether the look held the yaw firmly.
        """
        stretch, self._stretch = self._stretch, _Stretch()
        self._moved_deg += stretch.moved_deg
        self._opening_deg += GATE_PER_DOUBT * stretch.doubt_deg
        most_deg = MAX_DRIFT_DEG if self._is_square or self.hold is Hold.TRIAL else MAX_CROOKED_DRIFT_DEG
        if self._yaw.variance_from(self._slot) > most_deg**2:
            self.hold = Hold.NONE
        if lean_rad > MAX_LEAN_RAD:
            return False
        bearing_deg, peak_deg, lead = lines.square_axes(lean_rad**2)
        scene_deg = math.hypot(FLOOR_DEG, LENS_LEVER_DEG * lens_sigma, LEAN_LEVER * math.degrees(lean_rad))
        look = _Look(t, bearing_deg - yaw_deg, math.hypot(peak_deg, NOISE_DEG), scene_deg)
        off_deg = math.remainder(self.bearing_deg - look.bearing_deg, 90)
        if self.hold is Hold.NONE:
            if lead >= MIN_LEAD:
                self._rejoin(look, off_deg)
            return False
        self._watch_for_a_rival(look, off_deg, lead, peak_deg)
        if self._is_proved and lead > RENEWING_LEAD and abs(off_deg) < GATE_DEG:
            self._agreed_t = t
        takes_single_lines = (stretch.unsure or self._is_proved) and self.are_near(t) and not self._has_a_rival
        if lead < MIN_LEAD and not takes_single_lines:
            return False
        self._yaw.fade(self._shown_slot, self._slot, math.exp(-self._moved_deg / NEW_SCENE_DEG), scene_deg)
        staleness, self._moved_deg = math.sqrt(max(NEW_NOISE_DEG / (self._moved_deg + 1e-3), 1.0)), 0.0
        scatter_deg = max(self._scatter_deg, min(peak_deg, MOST_PEAK_DEG))
        caution = self._caution(scatter_deg, stretch.sure_share, staleness)
        if lead < MIN_LEAD:
            self._weigh_single_lines(lines, yaw_deg, caution)
            return False
        if not self._weigh_clear_look(look, stretch.unsure, caution):
            return False
        self._is_steady = scatter_deg < STEADY_DEG
        return self.hold is Hold.HELD and (stretch.unsure or self._is_steady)

    def _caution(self, scatter_deg: float, sure_share: float, staleness: float) -> _Caution:
        """What keyframes have shown of the pairs does not hold for unsure ones that no look has settled."""
        unsettled_share = self._opening_deg / math.sqrt(self._yaw.variance_from(self._shown_slot) + 1e-6)
        better = max(ROUGH_DRIFT_SHARE / math.hypot(self._yaw.drift_share, unsettled_share), 1.0)
        times = max(SCATTER_TIMES * sure_share**2, GOOD_SCATTER_TIMES * (better - 1))
        return _Caution(times * scatter_deg, INNOVATION_DOUBT * better, staleness)

    def _rejoin(self, look: _Look, off_deg: float) -> None:
        """The nearest of the lost axes is the best guess. It could be the next one round, so sigma stays as it is."""
        corners = 0
        if self._is_proved and abs(off_deg) < min(math.sqrt(self._yaw.variance_from(self._slot)), MOST_REJOIN_DEG):
            self._yaw.guess(self._slot, off_deg)
            corners = self._corners
        self._try(look, corners)

    def _weigh_clear_look(self, look: _Look, unsure: bool, caution: _Caution) -> bool:
        """Returns whether it agreed."""
        yaw, slot = self._yaw, self._shown_slot
        turned_deg = self._turned_deg(slot)
        innovation_deg = math.remainder(self._first_bearing_deg - turned_deg - look.bearing_deg, 90)
        sigma_deg = math.sqrt(yaw.variance_from(slot) + look.sigma_deg**2)
        same_wing = self._is_proved or (self._is_square and abs(turned_deg - self._agreed_deg) < SAME_WAY_DEG)
        drift_deg = min(GATE_SIGMAS * sigma_deg, SURE_GATE_SIGMAS * sigma_deg + self._opening_deg)
        gate_deg = drift_deg if same_wing else min(drift_deg, sigma_deg, MAX_PRIOR_DEG)
        if abs(innovation_deg) > gate_deg + GATE_DEG or self._has_a_rival:
            self._misses += 1
            if self.hold is Hold.TRIAL or self._misses == MISSES_TO_FORGET:
                if self.hold is Hold.HELD and abs(innovation_deg) > drift_deg + GATE_DEG:
                    self._is_square = False
                self._try(look)
            return False
        self._agree(look.t, turned_deg)
        if not unsure and self._left_deg is not None:
            self._steps += 1
            step_deg = abs(innovation_deg - self._left_deg)
            self._scatter_deg += (step_deg - self._scatter_deg) / min(self._steps + 1, SCATTER_LOOKS)
        if self.hold is Hold.HELD:
            yaw.correct(slot, 0.0, innovation_deg, caution.sigma_deg(look.sigma_deg, innovation_deg))
        else:
            yaw.place([slot, self._slot], innovation_deg, caution.staleness * look.sigma_deg)
        self._left_deg = innovation_deg + turned_deg - self._turned_deg(slot)
        self._opening_deg = min(self._opening_deg, abs(self._left_deg))
        return True

    def _weigh_single_lines(self, lines: Lines, yaw_deg: float, caution: _Caution) -> None:
        """Lines that are too few to show axes can still say where, near the expected bearing, they are."""
        slot, self._left_deg = self._shown_slot, None
        most_deg = MAX_PROVED_PRIOR_DEG if self._is_proved else MAX_PRIOR_DEG
        variance = min(self._yaw.variance_from(slot), most_deg**2) + LINE_DEG**2
        expected_deg = self._first_bearing_deg - self._turned_deg(slot) + yaw_deg
        offset_deg, left = lines.axes_near(expected_deg, math.sqrt(variance))
        share = 1 - left / variance  # the gain of a Gaussian measurement that would leave the same
        if share > MIN_LINE_SHARE and abs(innovation_deg := -offset_deg / share) < math.sqrt(variance) + GATE_DEG:
            sigma_deg = caution.sigma_deg(math.hypot(math.sqrt(left / share), NOISE_DEG), innovation_deg)
            self._yaw.correct(slot, 0.0, innovation_deg, sigma_deg)

    def _watch_for_a_rival(self, look: _Look, off_deg: float, lead: float, peak_deg: float) -> None:
        """A crooked wall shows before its wing does, as looks that keep pointing to one other bearing."""
        if abs(off_deg) < look.sigma_deg + RIVAL_DEG:
            self._rival_lead = 0.0 if lead >= MIN_LEAD else max(self._rival_lead - lead, 0.0)
        elif lead < MIN_LEAD and peak_deg > UPRIGHT_PEAK_DEG:
            same = abs(off_deg - self._rival_deg) < RIVAL_DEG
            if same or lead > self._rival_lead:
                self._rival_lead, self._rival_deg = self._rival_lead * same + lead, off_deg

    @property
    def _is_proved(self) -> bool:
        return self._corners >= PROOF_CORNERS

    @property
    def _has_a_rival(self) -> bool:
        return self._rival_lead > RIVAL_LEAD and not self._is_proved

    def _were_seen(self, t: float) -> bool:
        return self.hold is Hold.HELD and t - self._agreed_t < NEAR_FOR_S

    def _agree(self, t: float, turned_deg: float) -> None:
        self._looks, self._misses, self._agreed_t, self._agreed_deg = self._looks + 1, 0, t, turned_deg
        if self._looks >= PROOF_LOOKS and abs(turned_deg) > PROOF_TURN_DEG:
            self.hold = Hold.HELD
        if abs(turned_deg - self._corner_deg) > CORNER_DEG:
            self._corners, self._corner_deg = self._corners + 1, turned_deg
            self._is_square |= self._is_proved

    def _try(self, look: _Look, corners: int = 0) -> None:
        self.hold, self._first_bearing_deg, self._looks, self._misses = Hold.TRIAL, look.bearing_deg, 1, 0
        self._agreed_t = look.t
        self._corners, self._left_deg, self._found_t = corners, 0.0, self._found_t if corners else look.t
        self._corner_deg = self._agreed_deg = self._moved_deg = self._rival_lead = self._opening_deg = 0.0
        self._yaw.remember(self._shown_slot, look.sigma_deg)
        self._yaw.fade(self._slot, self._shown_slot, 0.0, look.scene_deg)

    def _turned_deg(self, slot: int) -> float:
        return self._yaw.yaw_deg - self._yaw.view_yaws_deg.item(slot)
