// Setting the heading, and recording.

import { command } from "./api.js";
import { clockText } from "./chart.js";
import { byId, setText, toast } from "./dom.js";
import { sentence, sizeText } from "./words.js";

export function wireControls() {
  const setHeading = async (deg) => {
    if (!(await command("POST", "api/heading", { heading_deg: deg }))) return;
    byId("heading-form").reset();
    toast(`Heading set to ${deg}°.`);
  };
  byId("heading-form").onsubmit = (event) => {
    event.preventDefault();
    setHeading(byId("new-heading").valueAsNumber);
  };
  byId("zero-heading").onclick = () => setHeading(0);

  const record = async (step) => {
    const done = await command("POST", `api/recording/${step}`);
    if (done && step !== "start") toast(savedText(done.answer));
  };
  byId("record").onclick = () => record(byId("record").dataset.step);
  byId("save-recent").onclick = () => record("save-recent");
}

/** `barred` is null, or why this page can change nothing at all. */
export function showControls({ locked, recording, setup }, barred) {
  const headingBarred = barred ?? locked;
  for (const control of byId("heading-form").elements) control.disabled = Boolean(headingBarred);
  const usual = locked ? `Locked: ${locked}` : "Where the nose points now, clockwise from north";
  setText("heading-note", sentence(barred ?? usual));

  byId("recorder").hidden = setup.kind === "deck";
  byId("record").disabled = Boolean(barred);
  byId("record").dataset.step = recording.active ? "stop" : "start";
  byId("record").classList.toggle("danger", recording.active);
  byId("save-recent").disabled = Boolean(barred) || !recording.recent_s;
  setText("record", recording.active ? "Stop" : "Record");
  setText("recording-note", recordingNote(recording));
  byId("recording-chip").hidden = !recording.active;
  setText("recording-chip", `Rec ${clockText(recording.duration_s)}`);
}

function savedText({ name, frames, problem }) {
  if (!frames) return `Nothing was saved: ${problem}.`;
  return problem ? `Saved as ${name}, but cut short: ${problem}.` : `Saved as ${name}.`;
}

function recordingNote({ active, name, frames, dropped, bytes, problem }) {
  if (problem) return sentence(problem);
  if (!active) return "Keeps every frame, for replay.";
  return `${name}: ${frames} frames, ${sizeText(bytes)}${dropped ? `, ${dropped} dropped` : ""}`;
}
