// The question before something is deleted.

import { byId, holdBriefly, setText } from "./dom.js";

/** Resolves to whether the operator agreed. */
export function confirmDelete(question) {
  const dialog = byId("confirm");
  setText("confirm-question", question);
  dialog.returnValue = "no";
  dialog.showModal();
  // The second half of a double tap may land on either answer.
  const held = holdBriefly(dialog);
  dialog.onsubmit = (event) => event.submitter.ariaDisabled && event.preventDefault();
  return new Promise((resolve) => (dialog.onclose = () => held.then(() => resolve(dialog.returnValue === "yes"))));
}

export const withdrawQuestion = () => byId("confirm").close("no");

/** `barred` is null, or why this page can change nothing at all. */
export function showQuestion(barred) {
  byId("confirm-yes").disabled = Boolean(barred);
  setText("confirm-problem", barred ? `${barred}, so nothing can be deleted now.` : "");
}
