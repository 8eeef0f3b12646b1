// Numbers and states, as an operator reads them.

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

// Sigma is yaw's, so it stays unknown when the heading is set afterwards. `north_set` then vouches for the heading.
export const hasSigma = (estimate) => estimate.sigma_deg < UNKNOWN_SIGMA_DEG;
export const isUnknown = (estimate) => !hasSigma(estimate) && !estimate.north_set;

/** [tone, the state in words, what to do about it] */
export function verdict(estimate) {
  const [tone, title, advice] = STATES[estimate.state] ?? ["warn", estimate.state, ""];
  if (estimate.state !== "tracking") {
    return [tone, title, `${estimate.problem ? sentence(estimate.problem) : advice} Do not steer by this.`];
  }
  if (estimate.sigma_deg < DOUBTFUL_SIGMA_DEG) return [tone, title, advice];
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

/** Rounded before it is wrapped, so that 359.97 reads 0.0 and not 360.0. */
export const headingText = (deg) => `${((Math.round(deg * 10) % 3600) / 10).toFixed(1)}°`;

export function rateText(rateDps) {
  const speed = `${Math.abs(rateDps).toFixed(0)}°/s`;
  if (Math.abs(rateDps) < STILL_DPS) return "Not turning";
  return rateDps > 0 ? `← ${speed} left` : `${speed} right →`;
}

export function ageText(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function sizeText(bytes) {
  if (bytes < 1e6) return `${Math.ceil(bytes / 1e3)} kB`;
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

export const wrapDeg = (deg) => deg - 360 * Math.round(deg / 360);
