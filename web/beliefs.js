// The lens and the tilt in use: where each came from, and how sure it is.

import { byId, element, facts, setChildren, setText } from "./dom.js";
import { signedText } from "./words.js";

const LENS_ORIGINS = {
  calibration: "A calibration",
  doubted: "A calibration that may not fit",
  guess: "A guess, not yet refined",
  learned: "Learned from the pictures",
  misfit: "Learned, as the given lens did not fit",
};
const TILT_ORIGINS = {
  reported: "The vehicle's reports",
  pictures: "The pictures",
  "set-aside": "The pictures, as the reports disagree",
  mount: "The mount, taken as level",
};
const NOTABLE_BIAS_DEG = 1;
const NOTABLE_DELAY_S = 0.02;

const doubtText = (sigmaDeg) => `± ${(2 * sigmaDeg).toFixed(1)}° (2σ)`;
const anglesText = (angles) => angles.map((deg) => `${signedText(deg)}°`).join(", ");

export function showBeliefs({ beliefs, setup }) {
  const { camera, lens_origin } = setup;
  const unknown = setup.kind === "deck" ? "The lens is set in the AI-deck's firmware." : "The lens is not known yet.";
  const given = camera && `Given: ${camera.fov_deg.toFixed(1)}° wide at ${camera.width}×${camera.height}`;
  setText("lens", given ? [given, lens_origin].filter(Boolean).join(" · ") : unknown);
  setChildren("beliefs", beliefs ? facts({ ...lensFacts(beliefs.lens), ...tiltFacts(beliefs.tilt) }) : []);

  const warnings = beliefs?.warnings ?? [];
  byId("warnings").hidden = !warnings.length;
  setChildren("warnings", warnings.map((text) => element("li", { class: "signal", "data-tone": "warn" }, text)));
}

const lensFacts = ({ origin, fov_deg, fov_sigma_deg }) => ({
  "Field of view in use": `${fov_deg.toFixed(1)}° ${doubtText(fov_sigma_deg)}`,
  "Lens from": LENS_ORIGINS[origin] ?? origin,
});

const tiltFacts = ({ origin, roll_deg, pitch_deg, sigma_deg, bias_deg, delay_s }) => ({
  "Roll and pitch in use": `${anglesText([roll_deg, pitch_deg])} ${doubtText(sigma_deg)}`,
  "Tilt from": TILT_ORIGINS[origin] ?? origin,
  ...(Math.hypot(...bias_deg) >= NOTABLE_BIAS_DEG && { "Reports are off by": anglesText(bias_deg) }),
  ...(Math.abs(delay_s) >= NOTABLE_DELAY_S && { "Reports are late by": `${Math.round(delay_s * 1000)} ms` }),
});
