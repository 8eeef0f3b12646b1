// Numbers and states, as an operator reads them.

import { fixedText } from "./chart.js";

const UNKNOWN_SIGMA_DEG = 180;
const DOUBTFUL_SIGMA_DEG = 10;
const STILL_DPS = 1;

const STATES = {
  starting: ["idle", "Starting", "Waiting for the first frames."],
  tracking: ["good", "Tracking", "The heading follows the camera."],
  frozen: ["bad", "Picture frozen", "The camera keeps sending the same frame. Check its cable."],
  dark: ["warn", "Too dark", "Add light, or uncover the lens."],
  lost: ["warn", "Lost", "Turn more slowly, or face something with detail."],
  "no-camera": ["bad", "No camera", "Check the camera and its cable."],
};

// The estimate's own sigma is yaw's, since the start. Once north is set, the heading has one of its own.
export const headingSigmaDeg = (estimate) => estimate.north?.sigma_deg ?? estimate.sigma_deg;
export const isUnknown = (estimate) => headingSigmaDeg(estimate) >= UNKNOWN_SIGMA_DEG;

/** [tone, the state in words, what to do about it] */
export function verdict(estimate) {
  const [tone, title, advice] = STATES[estimate.state] ?? ["warn", estimate.state, ""];
  if (estimate.state !== "tracking") {
    return [tone, title, `${estimate.problem ? sentence(estimate.problem) : advice} Do not steer by this.`];
  }
  if (headingSigmaDeg(estimate) < DOUBTFUL_SIGMA_DEG) return [tone, title, advice];
  const remedy = estimate.north_set
    ? "Check it against a landmark. Facing a remembered view makes it sure again."
    : "Turns are measured. Face a remembered view, or land and set the heading.";
  return ["warn", `Tracking, heading ${isUnknown(estimate) ? "unknown" : "uncertain"}`, remedy];
}

export function sentence(text) {
  const startsWithWord = /^(?!ringnavd)[a-z]+([ ,:]|$)/.test(text); // and not with a name, whose spelling matters
  const capitalised = startsWithWord ? text[0].toUpperCase() + text.slice(1) : text;
  return /[.!?]$/.test(text) ? capitalised : `${capitalised}.`;
}

export const known = (value, describe, otherwise = "–") => ((value ?? null) === null ? otherwise : describe(value));
export const headingText = (deg) => `${fixedText(deg, 1, 360)}°`;
export const countText = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function signedText(value) {
  const size = fixedText(Math.abs(value), 1);
  return Number(size) ? `${value < 0 ? "−" : "+"}${size}` : size;
}

export function rateText(rateDps) {
  const speed = `${Math.abs(rateDps).toFixed(0)}°/s`;
  if (Math.abs(rateDps) < STILL_DPS) return "Not turning";
  return rateDps > 0 ? `← ${speed} left` : `${speed} right →`;
}

export function ageText(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${(seconds / 3600).toFixed(1)} h` : `${Math.round(seconds / 86400)} days`;
}

export function sizeText(bytes) {
  if (bytes < 1e6) return `${Math.ceil(bytes / 1e3)} kB`;
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

export const wrapDeg = (deg) => deg - 360 * Math.round(deg / 360);
