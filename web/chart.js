// A line chart on a canvas. It has no imports and needs no style sheet, because `ringnavd report` inlines it too.

const MARGIN = { left: 40, right: 6, top: 8, bottom: 20 };
const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const PALETTE = ["#0b7285", "#c2570c", "#7048b8"];
const MIN_DRAG_PX = 6;
const SPREAD_OPACITY = 0.22;

/** Seconds as 1:05 or 1:02:05. */
export function clockText(seconds) {
  const whole = Math.round(Math.abs(seconds));
  const two = (number) => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${seconds <= -0.5 ? "−" : ""}${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

/** Rounded before it is wrapped or signed, so that 359.97 reads 0.0 and not 360.0, and -0.01 reads 0.0 and not -0.0. */
export function fixedText(value, digits, wrap) {
  const rounded = Number(value.toFixed(digits));
  return (wrap ? rounded - Math.floor(rounded / wrap) * wrap : rounded).toFixed(digits);
}

/** Sizes a canvas for the screen's pixels, clears it, and returns a pen that draws in CSS pixels. */
export function clearedPen(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  return pen;
}

/**
 * The unbroken runs of [time, value] in a column. A run ends at a null or at a pause longer than `gapS`.
 * With `wrap`, a line that crosses the end of the circle leaves by one edge and comes in by the other.
 */
export function runsOf(times, column, { wrap, gapS = Infinity, first = 0, last = times.length - 1 } = {}) {
  const runs = [];
  let run = null;
  for (let i = first; i <= last; i++) {
    if (!Number.isFinite(column[i])) {
      run = null;
      continue;
    }
    const value = wrap ? column[i] - Math.floor(column[i] / wrap) * wrap : column[i];
    const [beforeTime, before] = run?.at(-1) ?? [];
    if (!run || times[i] - beforeTime > gapS) {
      runs.push((run = []));
    } else if (wrap && Math.abs(value - before) > wrap / 2) {
      const edge = before > value ? wrap : 0;
      const share = Math.abs(edge - before) / (wrap - Math.abs(value - before));
      const crossedAt = beforeTime + share * (times[i] - beforeTime);
      run.push([crossedAt, edge]);
      runs.push((run = [[crossedAt, wrap - edge]]));
    }
    run.push([times[i], value]);
  }
  return runs;
}

/** Runs of [time, low, high]. With `wrap`, the ends may lie beyond the circle's edges. */
export function spreadsOf(times, middles, halfWidths, { wrap, ...options }) {
  const known = middles.map((middle, i) => (Number.isFinite(halfWidths[i]) ? middle : null));
  const spread = ([time, middle]) => {
    const halfWidth = Math.min(halfWidths[firstIndexFrom(times, time)], wrap ? wrap / 2 : Infinity);
    return [time, middle - halfWidth, middle + halfWidth];
  };
  return runsOf(times, known, { wrap, ...options }).map((run) => run.map(spread));
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

function firstIndexFrom(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function styled(tag, style, ...children) {
  const node = document.createElement(tag);
  Object.assign(node.style, style);
  node.append(...children);
  return node;
}

export class Chart {
  #options;
  #canvas;
  #keys;
  #when = styled("span", { color: "var(--muted, gray)", marginRight: "auto" });
  #data = { times: [], columns: [], from: 0, to: 1, bands: [] };
  #plotWidth = 0;
  #cursor = null;
  #dragFrom = null;

  /**
   * Options: title, series, unit, digits, wrap, min, minSpan, gapS, height, formatTime, onZoom.
   * A series is {label, dashed}, or {label, around: i} for a column of half-widths, shaded about series i.
   */
  constructor(parent, options) {
    this.#options = { unit: "", digits: 1, minSpan: 1, height: 150, formatTime: clockText, ...options };
    const { title, series, height } = this.#options;
    this.#keys = series.map(({ label, dashed, around }, i) => {
      const borderTop = `2px ${["solid", "dashed", "dotted"][this.#strokeKind(i, dashed)]} ${this.#cssColour(i)}`;
      const swatch = styled("span", { display: "inline-block", width: "14px", margin: "0 5px 4px 0", borderTop });
      if (around !== undefined) {
        Object.assign(swatch.style, { borderTop: `8px solid ${this.#cssColour(around)}`, opacity: SPREAD_OPACITY });
        swatch.style.marginBottom = 0;
      }
      const value = styled("b", { color: "var(--ink, currentColor)", fontWeight: 600 });
      const name = series.length > 1 ? [swatch, `${label} `] : [];
      return { value, node: styled("span", { color: "var(--muted, gray)", whiteSpace: "nowrap" }, ...name, value) };
    });
    const row = { display: "flex", flexWrap: "wrap", gap: "0 12px", fontVariantNumeric: "tabular-nums" };
    const keys = this.#keys.map((key) => key.node);
    const name = styled("b", { fontWeight: 600 }, title);
    const caption = styled("figcaption", { ...row, fontSize: "13px" }, name, this.#when, ...keys);
    this.#canvas = styled("canvas", { display: "block", width: "100%", height: `${height}px`, touchAction: "pan-y" });
    Object.assign(this.#canvas, { tabIndex: 0, role: "img", ariaLabel: `${title} over time. Arrow keys read values.` });
    parent.append(styled("figure", { margin: 0, minWidth: 0 }, caption, this.#canvas));
    this.#listen();
  }

  /** `times` rise, in seconds; one column a series, with null for a gap. `bands` [{from, to, label}] are shaded. */
  draw(times, columns, { from = times[0] ?? 0, to = times.at(-1) ?? 1, bands = [] } = {}) {
    this.#data = { times, columns, from, to: to > from ? to : from + 1, bands };
    this.#paint();
  }

  #listen() {
    const canvas = this.#canvas;
    const { onZoom } = this.#options;
    const point = (time) => {
      this.#cursor = time;
      this.#paint();
    };
    new ResizeObserver(() => this.#paint()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#paint());
    canvas.onpointermove = (event) => point(this.#timeAt(event.offsetX));
    canvas.onpointerleave = canvas.onblur = () => point((this.#dragFrom = null));
    canvas.onkeydown = (event) => {
      const { from, to } = this.#data;
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key] * ((to - from) / 60);
      if (step) point(Math.min(to, Math.max(from, (this.#cursor ?? to) + step)));
    };
    if (!onZoom) return;
    canvas.ondblclick = () => onZoom(null);
    canvas.onpointerdown = (event) => (this.#dragFrom = this.#timeAt(event.offsetX));
    canvas.onpointerup = (event) => {
      const ends = [this.#dragFrom, this.#timeAt(event.offsetX)];
      this.#dragFrom = null;
      if (ends[0] === null || Math.abs(this.#x(ends[0]) - event.offsetX) < MIN_DRAG_PX) return;
      onZoom({ from: Math.min(...ends), to: Math.max(...ends) });
    };
  }

  #x(time) {
    const { from, to } = this.#data;
    return MARGIN.left + ((time - from) / (to - from)) * this.#plotWidth;
  }

  #timeAt(x) {
    const { from, to } = this.#data;
    return from + Math.min(1, Math.max(0, (x - MARGIN.left) / this.#plotWidth)) * (to - from);
  }

  #cssColour(i) {
    return `var(--series-${(i % 3) + 1}, ${PALETTE[i % 3]})`;
  }

  // Series differ in stroke as well as in colour.
  #strokeKind(i, dashed) {
    return i % 3 || Number(Boolean(dashed));
  }

  #valueAxis(lines) {
    const { wrap, min, minSpan } = this.#options;
    if (wrap) return { low: 0, high: wrap, step: wrap / 4 };
    let [low, high] = [min ?? Infinity, min ?? -Infinity];
    for (const run of lines.flat()) {
      for (const [, least, most = least] of run) [low, high] = [Math.min(low, least), Math.max(high, most)];
    }
    if (low > high) low = high = 0;
    const missing = Math.max(0, minSpan - (high - low));
    [low, high] = min === undefined ? [low - missing / 2, high + missing / 2] : [low, high + missing];
    const step = roundStep((high - low) / 3);
    return { low: Math.floor(low / step) * step, high: Math.ceil(high / step) * step, step };
  }

  #paint() {
    this.#plotWidth = this.#canvas.clientWidth - MARGIN.left - MARGIN.right;
    if (this.#plotWidth <= 0) return;
    const { times, columns, from, to, bands } = this.#data;
    const { series, height, wrap, gapS, formatTime } = this.#options;
    const first = Math.max(0, firstIndexFrom(times, from) - 1);
    const last = Math.min(times.length - 1, firstIndexFrom(times, to));
    const shown = { wrap, gapS, first, last };
    const lines = columns.map((column, i) => {
      const { around } = series[i];
      return around === undefined ? runsOf(times, column, shown) : spreadsOf(times, columns[around], column, shown);
    });
    const { low, high, step } = this.#valueAxis(lines);
    const isEmpty = !lines.some((runs) => runs.length);
    const levels = isEmpty ? [low, high] : multiples(step, low, high);
    const [right, bottom] = [MARGIN.left + this.#plotWidth, height - MARGIN.bottom];
    const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - MARGIN.top);
    const style = getComputedStyle(this.#canvas);
    const colour = (name, fallback) => style.getPropertyValue(name) || fallback;
    const pen = clearedPen(this.#canvas);
    const shade = (start, end, fill) => {
      pen.fillStyle = fill;
      pen.fillRect(this.#x(start), MARGIN.top, Math.max(1, this.#x(end) - this.#x(start)), bottom - MARGIN.top);
    };

    pen.fillStyle = colour("--line", "#8884");
    for (const value of levels) pen.fillRect(MARGIN.left, Math.round(y(value)), this.#plotWidth, 1);
    Object.assign(pen, { font: `11px ${style.fontFamily}`, textBaseline: "middle", textAlign: "right" });
    pen.fillStyle = colour("--muted", "gray");
    for (const value of isEmpty ? [] : levels) pen.fillText(+value.toPrecision(6), MARGIN.left - 7, y(value));
    const roughStep = ((to - from) * 70) / this.#plotWidth;
    for (const time of multiples(TIME_STEPS_S.find((s) => s >= roughStep) ?? roundStep(roughStep), from, to)) {
      pen.textAlign = this.#x(time) > right - 16 ? "right" : "center";
      pen.fillText(formatTime(time), this.#x(time), height - 7);
    }
    if (isEmpty) {
      pen.textAlign = "center";
      pen.fillText("Not measured", (MARGIN.left + right) / 2, (MARGIN.top + bottom) / 2);
    }

    pen.save();
    pen.beginPath();
    pen.rect(MARGIN.left, 0, this.#plotWidth, height);
    pen.clip();
    for (const band of bands) shade(band.from, band.to, colour("--band", "#e8590c22"));
    Object.assign(pen, { lineWidth: 1.6, lineJoin: "round", lineCap: "round" });
    lines.forEach((runs, i) => {
      const hue = (series[i].around ?? i) % 3;
      pen.strokeStyle = pen.fillStyle = colour(`--series-${hue + 1}`, PALETTE[hue]);
      if (series[i].around !== undefined) return this.#fillSpreads(pen, runs, y, bottom);
      pen.setLineDash([[], [4, 5], [0.5, 4]][this.#strokeKind(i, series[i].dashed)]);
      pen.beginPath();
      for (const run of runs) this.#trace(pen, run, y);
      pen.stroke();
    });
    if (this.#dragFrom !== null && this.#cursor !== null) {
      shade(Math.min(this.#dragFrom, this.#cursor), Math.max(this.#dragFrom, this.#cursor), "#8883");
    }
    if (this.#cursor !== null) shade(this.#cursor, this.#cursor, colour("--muted", "gray"));
    pen.restore();
    this.#writeKeys(lines, last);
  }

  #fillSpreads(pen, runs, y, bottom) {
    const { wrap } = this.#options;
    pen.save();
    pen.beginPath();
    pen.rect(MARGIN.left, MARGIN.top, this.#plotWidth, bottom - MARGIN.top);
    pen.clip();
    pen.beginPath();
    for (const shift of wrap ? [-wrap, 0, wrap] : [0]) {
      for (const run of runs) {
        pen.moveTo(this.#x(run[0][0]), y(run[0][1] + shift));
        for (const [time, low] of run) pen.lineTo(this.#x(time), y(low + shift));
        for (const [time, , high] of run.toReversed()) pen.lineTo(this.#x(time), y(high + shift));
      }
    }
    pen.globalAlpha = SPREAD_OPACITY;
    pen.fill();
    pen.restore();
  }

  // Of the points within one pixel's width, only the ends and the extremes can be seen.
  #trace(pen, run, y) {
    pen.moveTo(this.#x(run[0][0]) - 0.01, y(run[0][1]));
    for (let i = 0; i < run.length; ) {
      const [x, start] = [this.#x(run[i][0]), i];
      let [least, most] = [Infinity, -Infinity];
      for (; i < run.length && this.#x(run[i][0]) < x + 0.5; i++) {
        [least, most] = [Math.min(least, run[i][1]), Math.max(most, run[i][1])];
      }
      const values = i - start > 2 ? [run[start][1], least, most, run[i - 1][1]] : [run[start][1], run[i - 1][1]];
      for (const value of values) pen.lineTo(x, y(value));
    }
  }

  #writeKeys(lines, last) {
    const { times, columns, bands } = this.#data;
    const { series, unit, digits, wrap, formatTime } = this.#options;
    const cursor = this.#cursor;
    const at = cursor === null ? last : Math.min(last, firstIndexFrom(times, cursor));
    const band = bands.find(({ from, to }) => cursor >= from && cursor <= to);
    this.#when.textContent = cursor === null || at < 0 ? "" : [formatTime(times[at]), band?.label].join(" ");
    this.#keys.forEach(({ node, value }, i) => {
      const raw = columns[i]?.[at];
      const isSpread = series[i].around !== undefined;
      const number = Number.isFinite(raw) && (isSpread ? `± ${fixedText(raw, digits)}` : fixedText(raw, digits, wrap));
      node.hidden = !lines[i]?.length;
      value.textContent = number ? `${number}${/^[°%]/.test(unit) ? "" : " "}${unit}` : "–";
    });
  }
}
