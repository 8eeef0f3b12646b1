// The panels that only show: the source, the links, the AI-deck, the events and the machine.

import { request } from "./api.js";
import { clockText } from "./chart.js";
import { byId, element, facts, setChildren, setText } from "./dom.js";
import { ageText, sentence, sizeText, wrapDeg } from "./words.js";

const SHOWN_EVENTS = 50;
const LINK_NAMES = { crazyflie: "Crazyflie", mavlink: "MAVLink" };
const EVENT_TONES = { info: "idle", warning: "warn", error: "bad" };

const known = (value, describe, otherwise = "–") => ((value ?? null) === null ? otherwise : describe(value));
const degrees = (value) => known(value, (deg) => `${deg.toFixed(1)}°`);

export function showSource({ setup }) {
  byId("source").hidden = setup.live;
  setText("source", setup.kind === "sim" ? "Simulated" : "Replay", "warn");
  byId("source").title = "This heading does not come from a live camera";
}

export function showLinks({ links }) {
  const none = "None is linked, so nothing is sent. Name one under [links] in the config.";
  setChildren("links", links.length ? links.map(linkItem) : [element("li", { class: "note" }, none)]);
}

function linkItem(link) {
  const connected = link.sending ? ["good", "Sending yaw"] : ["idle", "Not sending"];
  const [tone, state] = link.connected ? connected : ["bad", "Not connected"];
  const bothKnown = link.our_yaw_deg !== null && link.vehicle_yaw_deg !== null;
  const values = {
    Vehicle: known(link.armed, (armed) => (armed ? "Armed" : "Disarmed"), "State unknown"),
    "Its yaw": degrees(link.vehicle_yaw_deg),
    "Our yaw": degrees(link.our_yaw_deg),
    Difference: degrees(bothKnown ? wrapDeg(link.our_yaw_deg - link.vehicle_yaw_deg) : null),
    "Yaw sent": degrees(link.sent_yaw_deg),
    "Gyro check": link.gyro_checked ? "Passed" : "Not passed yet",
  };
  const title = [
    element("strong", { class: "signal", "data-tone": tone }, `${LINK_NAMES[link.name] ?? link.name}: ${state}`),
    element("span", { class: "note" }, link.address),
  ];
  const reason = element("p", {}, sentence(link.reason));
  const table = element("dl", { class: "facts" }, ...facts(values));
  return element("li", {}, element("p", { class: "row" }, ...title), reason, table);
}

export function showDeck({ deck }) {
  byId("deck-card").hidden = !deck;
  if (!deck) return;
  const { firmware, lines } = deck;
  const announced = firmware && {
    Build: firmware.build,
    Lens: firmware.calibrated ? "Calibrated" : "Guessed, so it never forwards",
    "Camera rate": known(firmware.rate_hz || null, (hz) => `${hz.toFixed(1)} Hz`),
    "Slowest frame": known(firmware.work_ms || null, (ms) => `${ms.toFixed(1)} ms`),
    Fault: firmware.fault ?? "None",
  };
  const values = {
    ...(announced ?? { Build: "Not announced yet" }),
    Headings: `${lines.headings} used, ${lines.missing} missing`,
    "Dropped lines": `${lines.garbled} garbled, ${lines.old} late`,
    Reboots: `${lines.reboots}`,
  };
  setChildren("deck", facts(values));
}

export function showSystem({ telemetry, setup, version }) {
  const measured = (value, describe) => known(value, describe, "Not measurable");
  const megabytes = (value) => measured(value, (mb) => sizeText(mb * 1e6));
  const trouble = (now, earlier, word) =>
    measured(now, () => (now ? `${word} now` : earlier ? `${word} earlier` : "Normal"));
  const sample = telemetry ?? {};
  const values = {
    Source: setup.source,
    Model: setup.model,
    Version: version,
    "Running for": known(sample.uptime_s, clockText),
    Processor: measured(sample.cpu_percent, (percent) => `${percent.toFixed(0)}% of a core`),
    "Free memory": megabytes(sample.free_memory_mb),
    "Free disk": megabytes(sample.free_disk_mb),
    "Clock speed": trouble(sample.throttled, sample.throttled_since_boot, "Throttled"),
    Supply: trouble(sample.under_voltage, sample.under_voltage_since_boot, "Low"),
    ...(sample.log_error && { "Log not written": sample.log_error }),
  };
  setChildren("system", facts(values));
}

export class EventList {
  #events = [];
  #loadedSeq = null;
  #onNews;

  /** `onNews(kinds)` is told the kinds of the events that have just come. */
  constructor(onNews) {
    this.#onNews = onNews;
  }

  /** After a reconnection, since a restarted daemon counts from 1 again. */
  forget() {
    this.#loadedSeq = null;
  }

  async showStatus({ last_event, clock_s }) {
    const previousSeq = this.#loadedSeq;
    if (last_event !== previousSeq) {
      this.#loadedSeq = last_event;
      const events = await request("GET", "api/events").catch(() => this.forget());
      if (!events) return;
      this.#events = events.slice(-SHOWN_EVENTS).map((event) => ({ ...event, clockS: clock_s - event.age_s }));
      if (previousSeq !== null) this.#onNews(events.filter(({ seq }) => seq > previousSeq).map(({ kind }) => kind));
    }
    const item = ({ level, message, clockS }) => {
      const marked = { class: "signal", "data-tone": EVENT_TONES[level], title: level };
      const age = element("span", { class: "note" }, `${ageText(Math.max(0, clock_s - clockS))} ago`);
      return element("li", {}, element("span", marked, sentence(message)), age);
    };
    const items = this.#events.map(item).reverse();
    setChildren("events", items.length ? items : [element("li", { class: "note" }, "Nothing has happened yet.")]);
  }
}
