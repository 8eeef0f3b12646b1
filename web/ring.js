// The compass: a card that turns under a fixed pointer, as in an aircraft.

import { byId, element, setChildren, setText } from "./dom.js";
import { ageText, countText, headingSigmaDeg, headingText, isUnknown, rateText, verdict, wrapDeg } from "./words.js";

const TRACK_RADIUS = 155;
const VIEW_RADIUS = 123;
const VIEW_HALF_WIDTH_DEG = 3.4;
const LOCK_SHOWN_S = 1.5;
const DOUBT_SIGMAS = 2;
const CARDINALS = { 0: "N", 90: "E", 180: "S", 270: "W" };

let cardDeg = 0;
let labelledForNorth = null;

function arc(radius, middleDeg, halfWidthDeg) {
  const point = (deg) => [Math.sin, (a) => -Math.cos(a)].map((f) => (radius * f((deg * Math.PI) / 180)).toFixed(2));
  const through = (deg) => `A${radius} ${radius} 0 0 1 ${point(deg)}`;
  return `M${point(middleDeg - halfWidthDeg)}${through(middleDeg)}${through(middleDeg + halfWidthDeg)}`;
}

const everyDeg = (step) => Array.from({ length: 360 / step }, (_, i) => i * step);

function tick(deg) {
  const length = deg % 30 === 0 ? 13 : deg % 10 === 0 ? 10 : 5;
  const kind = deg % 30 === 0 ? "tick major" : "tick";
  return element("path", { class: kind, d: `M0-177v${length}`, transform: `rotate(${deg})` });
}

// Letters would claim a north that nobody has set.
function label(deg, northSet) {
  const letter = northSet && CARDINALS[deg];
  return element("text", { class: letter ? "cardinal" : "", y: -149, transform: `rotate(${deg})` }, letter || `${deg}`);
}

export function buildRing() {
  const track = element("circle", { class: "track", r: TRACK_RADIUS });
  const layers = ["ring-labels", "ring-views"].map((id) => element("g", { id }));
  byId("ring-card").append(track, ...everyDeg(2).map(tick), ...layers);
}

/** For every estimate, or the number would lag in a fast turn. */
export function showHeading(estimate) {
  for (const id of ["heading", "glance-heading"]) {
    setText(id, isUnknown(estimate) ? "?" : headingText(estimate.heading_deg));
  }
  cardDeg += wrapDeg(estimate.heading_deg - cardDeg);
  byId("ring-card").style.transform = `rotate(${-cardDeg}deg)`;
}

/** `staleS` is the estimate's age if it is too old to trust, and otherwise null. */
export function showReadout(estimate, staleS, connected) {
  byId("compass").toggleAttribute("data-stale", staleS !== null);
  const [tone, title, advice] = staleS === null ? verdict(estimate) : staleVerdict(staleS, connected);
  showState(title, tone);
  setText("advice", advice);

  const [tracking, unknown] = [estimate.state === "tracking", isUnknown(estimate)];
  const doubtDeg = Math.min(180, DOUBT_SIGMAS * headingSigmaDeg(estimate));
  for (const id of ["ring", "glance"]) byId(id).toggleAttribute("data-held", tone !== "good");
  byId("ring-doubt").setAttribute("d", arc(TRACK_RADIUS, 0, Math.max(0.4, doubtDeg)));
  const doubt = `± ${doubtDeg.toFixed(doubtDeg < 10 ? 1 : 0)}° (2σ)`;
  setText("north", northText(estimate));
  setText("doubt", unknown ? "Heading unknown" : doubt);
  setText("rate", staleS !== null ? `${ageText(staleS)} old` : tracking ? rateText(estimate.rate_dps) : "Held");
  if (labelledForNorth !== estimate.north_set) {
    labelledForNorth = estimate.north_set;
    setChildren("ring-labels", everyDeg(30).map((deg) => label(deg, estimate.north_set)));
  }
}

/** Under the ring, and more briefly in the header. */
export function showState(title, tone) {
  setText("state", title, tone);
  setText("glance-state", title.replace("Tracking, heading", "Heading"), tone);
}

function northText({ north_set, north }) {
  if (!north_set) return "North not set";
  return north?.confirmed === false ? "North restored" : "North is set";
}

function staleVerdict(ageS, connected) {
  const cause = connected
    ? "ringnavd answers, but makes no new estimates. Check the camera."
    : "Check the Wi-Fi and the power. This page reconnects by itself.";
  return ["bad", "Not live", `No new heading for ${ageText(ageS)}. ${cause}`];
}

export function showViews({ views, setup, estimate }) {
  const lockAgeS = (view) => view.locked_age_s ?? Infinity;
  const lastLockS = Math.min(...views.map(lockAgeS));
  const lockedNow = lastLockS < LOCK_SHOWN_S && estimate.state === "tracking";
  const mark = (view) => {
    const kind = lockedNow && lockAgeS(view) === lastLockS ? "view locked" : "view";
    return element("path", { class: kind, d: arc(VIEW_RADIUS, view.heading_deg, VIEW_HALF_WIDTH_DEG) });
  };
  setChildren("ring-views", views.map(mark));

  const count = `${countText(views.length, "view")} remembered`;
  const earlier = Number.isFinite(lastLockS) ? `last lock ${ageText(lastLockS)} ago` : "no lock yet";
  const lock = lockedNow ? "locked on one now" : earlier;
  const corrected = setup.drift_correction && setup.kind !== "deck";
  const memory = estimate?.state === "no-camera" ? "" : `${count} · ${lock}`;
  setText("memory", corrected ? memory : "No drift correction");
}
