// The panels that only show: the source, the AI-deck, the events and the machine.

import { request } from "./api.js";
import { clockText } from "./chart.js";
import { byId, element, facts, setChildren, setText } from "./dom.js";
import { ageText, known, sentence, sizeText } from "./words.js";

const SHOWN_EVENTS = 50;
const EVENT_TONES = { info: "idle", warning: "warn", error: "bad" };

export function showSource({ setup }) {
  byId("source").hidden = setup.live;
  setText("source", setup.kind === "sim" ? "Simulated" : "Replay", "warn");
  byId("source").title = "This heading does not come from a live camera";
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
