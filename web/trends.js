// The charts of the last few minutes.

import { request } from "./api.js";
import { Chart, clockText } from "./chart.js";
import { byId } from "./dom.js";

const KEPT_S = 300;

const CHARTS = [
  {
    title: "Heading",
    unit: "°",
    wrap: 360,
    height: 170,
    columns: { heading_deg: "ringnavd", true_heading_deg: "Truth", vehicle_heading_deg: "Vehicle, from our zero" },
  },
  { title: "Turn rate, left positive", unit: "°/s", digits: 0, minSpan: 10, columns: { rate_dps: "" } },
  { title: "Uncertainty since the start, 1σ", unit: "°", min: 0, columns: { sigma_deg: "" } },
  {
    title: "Frames/s",
    min: 0,
    digits: 0,
    columns: { processed_fps: "Processed", camera_fps: "Camera", dropped_fps: "Dropped" },
  },
  { title: "Latency", unit: "ms", min: 0, columns: { latency_median_ms: "Median", latency_p99_ms: "99%" } },
  { title: "Memory", unit: "MB", min: 0, digits: 0, columns: { rss_mb: "" } },
  { title: "Temperature", unit: "°C", digits: 0, minSpan: 10, columns: { temperature_c: "" } },
];

export class Trends {
  #columns = [];
  #rows = [];
  #charts = CHARTS.map(({ columns, ...options }) => {
    const series = Object.values(columns).map((label) => ({ label }));
    const formatTime = (seconds) => (seconds > -0.5 ? "latest" : clockText(seconds));
    return new Chart(byId("charts"), { height: 116, gapS: 2, series, formatTime, ...options });
  });

  constructor() {
    byId("trends").onchange = () => this.draw();
  }

  async load() {
    this.#rows = [];
    const { columns, rows } = await request("GET", "api/history");
    const arrivedMeanwhile = this.#rows;
    [this.#columns, this.#rows] = [columns, rows];
    this.add(arrivedMeanwhile);
  }

  add(rows) {
    const lastClockS = this.#rows.at(-1)?.[0] ?? -Infinity;
    const all = [...this.#rows, ...rows.filter(([clockS]) => clockS > lastClockS)];
    this.#rows = all.filter(([clockS]) => clockS >= all.at(-1)[0] - KEPT_S);
    this.draw();
  }

  draw() {
    if (document.hidden || !this.#columns.length) return;
    const column = (name) => {
      const index = this.#columns.indexOf(name);
      return this.#rows.map((row) => row[index]);
    };
    const times = column("clock_s").map((clockS, _, all) => clockS - all.at(-1));
    const range = { from: -byId("trends").querySelector(":checked").value, to: 0 };
    const bands = untrackedBands(times, column("state"));
    this.#charts.forEach((chart, i) => {
      chart.draw(times, Object.keys(CHARTS[i].columns).map(column), { ...range, bands: i === 0 ? bands : [] });
    });
  }
}

function untrackedBands(times, states) {
  const bands = [];
  states.forEach((state, i) => {
    if (state === "tracking") return;
    if (i === 0 || state !== states[i - 1]) bands.push({ from: times[i], label: state ?? "no data" });
    bands.at(-1).to = times[i + 1] ?? times[i];
  });
  return bands;
}
