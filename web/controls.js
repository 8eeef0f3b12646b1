// Setting the heading, and recording.

import { command } from "./api.js";
import { clockText } from "./chart.js";
import { byId, pressOnce, setText, toast } from "./dom.js";
import { ageText, countText, sentence, sizeText } from "./words.js";

const OLD_FRAMES_S = 2;

/** Degrees from 0 to 360, with a decimal point or a decimal comma. Null for anything else. */
export function typedHeading(text) {
  const digits = text.match(/^\s*(\d+[.,]?\d*|[.,]\d+)\s*°?\s*$/)?.[1];
  const deg = Number(digits?.replace(",", "."));
  return deg <= 360 ? deg : null;
}

/** `seenSeq()` names the estimate on the screen. A heading applies to that one, however late the request arrives. */
export function wireControls(seenSeq) {
  const [form, field] = [byId("heading-form"), byId("new-heading")];
  const setHeading = async (deg) => {
    if (!(await command("POST", "api/heading", { heading_deg: deg, seen_seq: seenSeq() }))) return;
    form.reset();
    toast(`Heading set to ${deg}°.`);
  };
  field.oninput = () => field.setCustomValidity("");
  pressOnce(form, byId("zero-heading"), () => setHeading(0));
  pressOnce(form, byId("set-heading"), () => {
    const deg = typedHeading(field.value);
    field.setCustomValidity(deg === null ? "Type a number from 0 to 360, such as 12.5." : "");
    return field.reportValidity() && setHeading(deg);
  });

  const record = async (step) => {
    const done = await command("POST", `api/recording/${step}`);
    if (done && step !== "start") toast(savedText(done.answer, step === "save-recent"));
  };
  const [recordButton, saveButton] = [byId("record"), byId("save-recent")];
  pressOnce(recordButton, recordButton, () => record(recordButton.dataset.step));
  pressOnce(saveButton, saveButton, () => record("save-recent"));
}

/** `barred` is null, or why this page can change nothing at all. `tracking` is whether the heading is live. */
export function showControls({ locked, recording, setup }, barred, tracking) {
  const untracked = tracking ? null : "It can be set only while tracking";
  const headingBarred = barred ?? (locked ? `Locked: ${locked}` : untracked);
  for (const id of ["set-heading", "zero-heading"]) byId(id).disabled = Boolean(headingBarred);
  setText("heading-note", sentence(headingBarred ?? "Where the nose points now, clockwise from north"));

  byId("recorder").hidden = setup.kind === "deck";
  byId("record").disabled = Boolean(barred);
  byId("record").dataset.step = recording.active ? "stop" : "start";
  byId("record").classList.toggle("danger", recording.active);
  setText("record", recording.active ? "Stop" : "Record");
  setText("recording-note", recordingNote(recording));

  byId("save-recent").disabled = Boolean(barred) || !recording.recent_s || Boolean(recording.saving);
  byId("saving").hidden = !recording.saving;
  byId("saving-progress").value = recording.saving_progress ?? 0;
  setText("saving-step", `Saving, ${Math.round(100 * recording.saving_progress)}%`);
  const old = recording.recent_s && recording.recent_age_s > OLD_FRAMES_S;
  setText("recent-note", old ? `The last frames in memory are ${ageText(recording.recent_age_s)} old.` : "");
}

/** Once the daemon is silent, nobody knows whether it still records. */
export function showRecordingChip({ active, duration_s }, silent) {
  byId("recording-chip").hidden = !active;
  setText("recording-chip", silent ? "Rec?" : `Rec ${clockText(duration_s)}`, silent ? "idle" : "bad");
}

function savedText({ name, frames, problem, recent_age_s }, fromMemory) {
  if (!frames) return `Nothing was saved: ${problem}.`;
  const saved = problem ? `Saved as ${name}, but cut short: ${problem}.` : `Saved as ${name}.`;
  return fromMemory && recent_age_s > OLD_FRAMES_S ? `${saved} Its frames are ${ageText(recent_age_s)} old.` : saved;
}

function recordingNote({ active, name, frames, dropped, bytes, problem }) {
  if (problem) return sentence(problem);
  if (!active) return "Keeps every frame, for replay.";
  return `${name}: ${countText(frames, "frame")}, ${sizeText(bytes)}${dropped ? `, ${dropped} dropped` : ""}`;
}
