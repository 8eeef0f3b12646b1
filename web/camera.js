// The camera's picture. It is asked for one frame at a time, and only while it is on the screen.

import { discardSocket, openSocket } from "./api.js";
import { clearedPen } from "./chart.js";
import { byId, setText } from "./dom.js";
import { ageText } from "./words.js";

const TRUSTED = 0.5;
const GIVE_UP_AFTER_MS = 4000;
const RETRY_MS = 1000;
const FIXED_RGB = [214, 84, 200];
const FIXED_OPACITY = 0.55;

/** One pixel for each square of the grid of what is fixed to the camera. */
function tintOf({ rows, columns, base64 }) {
  const pixels = [...atob(base64)].flatMap((square) => [...FIXED_RGB, FIXED_OPACITY * square.charCodeAt()]);
  const tint = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  tint.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(pixels), columns), 0, 0);
  return tint;
}

export class CameraView {
  #connection;
  #socket = null;
  #retryAtMs = 0;
  #onScreen = false;
  #hasCamera = true;
  #shown = null;

  constructor(connection) {
    this.#connection = connection;
    new IntersectionObserver((changes) => (this.#onScreen = changes.at(-1).isIntersecting)).observe(byId("viewfinder"));
    new ResizeObserver(() => this.#paint()).observe(byId("picture"));
    byId("show-cells").onchange = () => this.#paint();
  }

  showStatus({ setup }) {
    this.#hasCamera = setup.kind !== "deck";
    for (const node of byId("camera").querySelectorAll("label, #cell-key")) node.hidden = !this.#hasCamera;
  }

  /** Call several times a second. A frozen camera's frames are new, but what they show is not. */
  refresh(staleAfterS, frozen) {
    const switchedOn = byId("show-picture").checked;
    const wanted = this.#hasCamera && switchedOn && this.#onScreen && !document.hidden && this.#connection.isOpen;
    const overdue = performance.now() > this.#retryAtMs;
    if (!wanted || overdue) this.#close();
    if (wanted && overdue) this.#open();

    const ageS = this.#shown?.age() ?? Infinity;
    const stale = !switchedOn || ageS > staleAfterS;
    byId("camera").toggleAttribute("data-stale", stale || frozen);
    let note = !stale ? "" : this.#shown ? `This picture is ${ageText(ageS)} old` : "No picture";
    if (frozen && !stale) note = "This picture is frozen";
    if (!switchedOn) note = "The picture is off, which saves Wi-Fi";
    if (!this.#hasCamera) note = "The AI-deck sends headings, but no picture";
    setText("picture-note", note);
  }

  #open() {
    const socket = (this.#socket = openSocket("ws/picture"));
    const askForNext = () => {
      if (socket !== this.#socket || socket.readyState !== WebSocket.OPEN) return;
      this.#retryAtMs = performance.now() + GIVE_UP_AFTER_MS;
      socket.send("next");
    };
    let described;
    this.#retryAtMs = performance.now() + GIVE_UP_AFTER_MS;
    socket.onopen = askForNext;
    socket.onclose = () => (this.#retryAtMs = performance.now() + RETRY_MS);
    socket.onmessage = async ({ data }) => {
      if (typeof data === "string") {
        const { type, clock_s, age_ms, cells, fixed } = JSON.parse(data);
        if (type !== "picture") return askForNext();
        described = { cells, fixed, age: this.#connection.clock.stamp(clock_s, age_ms / 1000) };
        return;
      }
      const bitmap = await createImageBitmap(data);
      this.#shown?.bitmap.close();
      this.#shown = { ...described, bitmap };
      this.#paint();
      askForNext();
    };
  }

  #close() {
    if (!this.#socket) return;
    discardSocket(this.#socket);
    [this.#socket, this.#retryAtMs] = [null, 0];
  }

  #paint() {
    if (!this.#shown) return;
    const { bitmap, cells, fixed } = this.#shown;
    const canvas = byId("picture");
    canvas.style.aspectRatio = `${bitmap.width} / ${bitmap.height}`;
    const pen = clearedPen(canvas);
    const zoom = Math.min(canvas.clientWidth / bitmap.width, canvas.clientHeight / bitmap.height);
    pen.translate((canvas.clientWidth - bitmap.width * zoom) / 2, (canvas.clientHeight - bitmap.height * zoom) / 2);
    pen.drawImage(bitmap, 0, 0, bitmap.width * zoom, bitmap.height * zoom);
    if (!byId("show-cells").checked) return;
    if (fixed) pen.drawImage(tintOf(fixed), 0, 0, bitmap.width * zoom, bitmap.height * zoom);

    const [trusted, doubted, dots] = [new Path2D(), new Path2D(), new Path2D()];
    for (const [x, y, dx, dy, trust] of cells) {
      const [left, top] = [(x + 0.5) * zoom, (y + 0.5) * zoom];
      const [line, mark, radius] = trust >= TRUSTED ? [trusted, dots, 1 + 2 * trust] : [doubted, doubted, 2.5];
      mark.moveTo(left + radius, top);
      mark.arc(left, top, radius, 0, 2 * Math.PI);
      line.moveTo(left, top);
      line.lineTo(left + dx * zoom, top + dy * zoom);
    }
    const stroke = (path, strokeStyle, lineWidth) => Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
    pen.lineCap = "round";
    for (const path of [trusted, doubted, dots]) stroke(path, "#0007", 3);
    stroke(doubted, "#f5b756", 1);
    stroke(trusted, "#5fe8f0", 1.6);
    Object.assign(pen, { fillStyle: "#5fe8f0" }).fill(dots);
  }
}
