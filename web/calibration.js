// The guide to calibrating the lens.

import { command } from "./api.js";
import { byId, facts, pressOnce, setChildren, setText } from "./dom.js";
import { sentence, signedText } from "./words.js";

const INSTRUCTIONS =
  "A calibration finds the lens before you fly. " +
  "Hold the vehicle level, two metres or more from things to look at. " +
  "Turn it slowly on its own spot, not at arm's length, through a full circle, nodding it up and down a little.";
const STEPS = { collecting: "Turning", solving: "Solving" };

export function wireCalibration() {
  for (const step of ["start", "apply", "cancel"]) {
    pressOnce(byId("calibration"), byId(`calibration-${step}`), () => command("POST", `api/calibration/${step}`));
  }
}

/** `barred` is null, or why this page can change nothing at all. */
export function showCalibration({ setup, calibration, locked, beliefs }, barred) {
  byId("calibration").hidden = !calibration;
  if (!calibration) return;

  const { phase, progress, advice, result } = calibration;
  const [busy, done] = [phase in STEPS, phase === "done"];
  const lock = done && locked && `It cannot be applied now: ${locked}`;
  const words = phase === "idle" ? [INSTRUCTIONS] : [phase === "failed" && "No lens was found", advice, lock];
  setText("calibration-advice", words.filter(Boolean).map(sentence).join(" "));
  byId("calibration-advice").toggleAttribute("data-urgent", phase !== "idle");
  byId("calibration-meter").hidden = !busy;
  byId("calibration-progress").value = progress;
  setText("calibration-step", busy ? `${STEPS[phase]}, ${Math.round(progress * 100)}%` : "");
  setChildren("calibration-result", done ? facts(resultFacts(result, beliefs?.lens ?? setup.camera)) : []);

  setText("calibration-start", phase === "idle" ? "Calibrate" : "Calibrate again");
  setText("calibration-cancel", done ? "Discard" : "Cancel");
  const focused = byId("calibration").querySelector(":focus");
  Object.assign(byId("calibration-start"), { hidden: busy || done, disabled: Boolean(barred) });
  Object.assign(byId("calibration-apply"), { hidden: !done, disabled: Boolean(barred ?? locked) });
  Object.assign(byId("calibration-cancel"), { hidden: !busy && !done, disabled: Boolean(barred) });
  if (focused?.hidden) byId("calibration").querySelector("button:not([hidden], :disabled)")?.focus();
}

function resultFacts({ fov_deg, fov_sigma_deg, fx, cx, cy, width, height }, present) {
  return {
    "Field of view": `${fov_deg.toFixed(1)}° ± ${(2 * fov_sigma_deg).toFixed(1)}° (2σ)`,
    ...(present && { Change: `${signedText(fov_deg - present.fov_deg)}°` }),
    "Focal length": `${fx.toFixed(1)} px`,
    "Off centre by": `${signedText(cx - (width - 1) / 2)}, ${signedText(cy - (height - 1) / 2)} px`,
  };
}
