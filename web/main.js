// Joins the connection to the panels, and decides when what they show is too old.

import { command, request, signIn } from "./api.js";
import { showBeliefs } from "./beliefs.js";
import { showCalibration, wireCalibration } from "./calibration.js";
import { CameraView } from "./camera.js";
import { showQuestion } from "./confirm.js";
import { Connection } from "./connection.js";
import { showControls, showRecordingChip, wireControls } from "./controls.js";
import { byId, setText, toast } from "./dom.js";
import { FileList } from "./files.js";
import { showLinks } from "./links.js";
import { EventList, showDeck, showSource, showSystem } from "./panels.js";
import { loadPlaces, showPlaces, wirePlaces } from "./places.js";
import { buildRing, showHeading, showReadout, showState, showViews } from "./ring.js";
import { wireTheme } from "./theme.js";
import { Trends } from "./trends.js";
import { ageText } from "./words.js";

const STALE_AFTER_S = 0.8;
const REFRESH_MS = 100;
const VIEWS_READY_MS = 600; // the daemon lists the remembered views only once someone watches
const WRONG_LINK = "That link is not for this ringnavd, or its token has been replaced.";
const SOCKET_REFUSED =
  "ringnavd refuses the live connection. Close other dashboards, " +
  "or check that your proxy passes on websockets and the Host header.";

let estimate = null;
let status = null;
let refreshedMs = 0;
let openedMs = 0;
let shownLiveness = null;

// A failed load needs no message: the connection has gone too, and everything is loaded again when it returns.
const quietly = (loading) => loading.catch(() => {});
const reloadFiles = () => quietly(files.load());

const files = new FileList();
const trends = new Trends();
const events = new EventList((kinds) => {
  if (kinds.some((kind) => ["recording", "files"].includes(kind))) reloadFiles();
  if (kinds.includes("place")) quietly(loadPlaces());
});
const connection = new Connection({
  onRole(role) {
    // Nothing that was seen while signed in may stay behind.
    if (role === "none" && status) return location.reload();
    byId("sign-in").hidden = role !== "none";
    byId("dashboard").hidden = byId("glance").hidden = role === "none";
    byId("view-only").hidden = role !== "view";
  },
  onOpen() {
    openedMs = performance.now();
    events.forget();
    reloadFiles();
    quietly(trends.load());
    quietly(request("POST", "api/session").then(({ signed_in }) => (byId("sign-out").hidden = !signed_in)));
  },
  onRefused: () => toast(SOCKET_REFUSED),
  onEstimate(message) {
    const changed = message.state !== estimate?.state;
    showHeading((estimate = message));
    // A busy browser puts messages before timers, which would leave the words behind the ring.
    if (changed || performance.now() - refreshedMs > REFRESH_MS) refresh();
  },
  onStatus(message) {
    status = message;
    for (const show of [showSource, showBeliefs, showLinks, showDeck, showSystem]) show(status);
    if (status.views.length || performance.now() - openedMs > VIEWS_READY_MS) showViews(status);
    camera.showStatus(status);
    events.showStatus(status);
    trends.add(status.history);
    showWhatMayChange();
  },
});
const camera = new CameraView(connection);

function liveness() {
  const silent = !connection.isOpen || (connection.messageAge() ?? Infinity) > STALE_AFTER_S;
  const stale = silent || (connection.estimateAge() ?? Infinity) > STALE_AFTER_S;
  return { silent, stale, tracking: !stale && estimate.state === "tracking" };
}

function showWhatMayChange() {
  const { silent, tracking } = (shownLiveness = liveness());
  const barred = silent ? "Not connected" : connection.role === "view" ? "This link is view-only" : null;
  showControls(status, barred, tracking);
  showRecordingChip(status.recording, silent);
  showCalibration(status, barred);
  showPlaces(status, barred, tracking);
  showQuestion(barred);
  files.show(barred);
}

function refresh() {
  refreshedMs = performance.now();
  const { silent, stale, tracking } = liveness();
  const silentS = connection.messageAge();
  document.body.toggleAttribute("data-silent", silent);
  byId("recordings").inert = byId("logs").inert = silent;
  if (connection.role === "none") setText("connection", "Not signed in", "idle");
  else if (silentS === null) setText("connection", "Connecting", "idle");
  else setText("connection", silent ? `No data for ${ageText(silentS)}` : "Connected", silent ? "bad" : "idle");

  if (estimate) showReadout(estimate, stale ? connection.estimateAge() : null, !silent);
  else if (status) showState(silent ? "Not live" : "Starting", silent ? "bad" : "idle");
  if (status && (silent !== shownLiveness.silent || tracking !== shownLiveness.tracking)) showWhatMayChange();
  camera.refresh(STALE_AFTER_S, estimate?.state === "frozen");
}

async function enter(link) {
  connection.disconnect();
  const problem = await signIn(link).then(
    (accepted) => (accepted ? "" : WRONG_LINK),
    () => "ringnavd did not answer. Open the link again.",
  );
  setText("sign-in-problem", problem);
  await connection.connect();
  if (problem && connection.role !== "none") toast(problem);
}

function start() {
  const link = location.hash;
  if (!link.startsWith("#token=")) return connection.connect();
  // Out of the address bar at once, where it could be copied or seen.
  history.replaceState(null, "", location.pathname);
  return enter(link);
}

byId("sign-in-form").onsubmit = (event) => {
  event.preventDefault();
  enter(byId("token").value);
  event.target.reset();
};
byId("sign-out").onclick = () => command("DELETE", "api/session");
window.onhashchange = start;
document.onvisibilitychange = refresh;

wireTheme(() => trends.draw());
wireControls(() => estimate.seq);
wireCalibration();
wirePlaces();
buildRing();
setInterval(refresh, REFRESH_MS);
start();
