// Places: confirming a north that was restored, and choosing, naming and deleting them.

import { command, request } from "./api.js";
import { confirmDelete } from "./confirm.js";
import { byId, element, pressOnce, setChildren, setText, toast } from "./dom.js";
import { countText, sentence, sizeText } from "./words.js";

const RELOAD_MS = 2500; // new views reach the disk a moment after the status counts them

let stored = [];
let place = null;
let north = null;
let barred = null;
let loads = 0;
let reloadTimer = null;

export async function loadPlaces() {
  if (!place) return;
  const load = ++loads;
  const answer = await request("GET", "api/places");
  if (load !== loads) return;
  stored = answer.stored;
  showList();
}

export function wirePlaces() {
  const [form, field, confirmButton] = [byId("place-form"), byId("place-name"), byId("confirm-north")];
  pressOnce(confirmButton, confirmButton, async () => {
    if (await command("POST", "api/heading/confirm", { serial: north.serial })) toast("North is confirmed.");
  });
  const named = (step, body) => () =>
    field.reportValidity() &&
    command("POST", `api/places/${step}`, body(field.value.trim())).then((done) => done && form.reset());
  pressOnce(form, byId("new-place"), named("choose", (name) => ({ name })));
  pressOnce(form, byId("rename-place"), named("rename", (new_name) => ({ name: place.name, new_name })));
}

/** `barredNow` is null, or why this page can change nothing at all. `tracking` is whether the heading is live. */
export function showPlaces(status, barredNow, tracking) {
  const [before, wasBarred] = [place, Boolean(barred)];
  [place, north, barred] = [status.place, status.estimate?.north, barredNow];
  byId("place-card").hidden = !place;
  byId("restored").hidden = !north || north.confirmed;
  if (north && !north.confirmed) {
    const lock = status.locked ? sentence(`It cannot be confirmed now: ${status.locked}`) : "Check the heading.";
    setText("restored-note", `North was restored from “${north.place}”. ${lock}`);
    byId("confirm-north").disabled = Boolean(barred ?? status.locked) || !tracking;
  }
  if (!place) return;
  setText("place-summary", place.summary);
  byId("place-summary").classList.toggle("problem", Boolean(place.problem));
  // Loading is quiet when it fails: the connection has gone too, and the list is loaded again when it returns.
  const reload = () => loadPlaces().catch(() => {});
  if (place.name !== before?.name || (wasBarred && !barred)) reload();
  else if (place.views !== before.views) reloadTimer ??= setTimeout(() => ((reloadTimer = null), reload()), RELOAD_MS);
  showList();
}

function showList() {
  setChildren("places", stored.length ? stored.map(item) : [element("li", { class: "note" }, "None is stored.")]);
  byId("new-place").disabled = Boolean(barred);
  byId("rename-place").disabled = Boolean(barred) || !stored.some(({ name }) => name === place.name);
}

function item({ name, views, size_bytes }) {
  const inUse = name === place.name;
  const details = [inUse && "In use", countText(views, "view"), sizeText(size_bytes)].filter(Boolean).join(" · ");
  const action = (verb, disabled, run) => {
    const button = element("button", { class: "quiet", "aria-label": `${verb} ${name}` }, verb);
    button.disabled = disabled || Boolean(barred);
    button.onclick = run;
    return button;
  };
  return element(
    "li",
    {},
    element("span", {}, name, element("span", { class: "note" }, details)),
    action("Use", inUse, () => command("POST", "api/places/choose", { name })),
    action("Delete", false, () => askToDelete(name)),
  );
}

async function askToDelete(name) {
  if (!(await confirmDelete(`Delete the place “${name}”, with its pictures? This cannot be undone.`))) return;
  byId("places").focus();
  await command("DELETE", `api/places/${encodeURIComponent(name)}`);
}
