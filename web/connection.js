// Keeps one websocket to the daemon open, for as long as the page is.

import { discardSocket, openSocket, roleOf } from "./api.js";
import { DaemonClock } from "./clock.js";

const GIVE_UP_AFTER_S = 4;
const RETRY_MS = 1000;
const TOLERATED_REFUSALS = 2;
const SESSION_ENDED = 1008;

export class Connection {
  role = null;
  clock = new DaemonClock();
  /** Each gives an age in seconds, or null before the first message. */
  messageAge = () => null;
  estimateAge = () => null;

  #handlers;
  #socket = null;
  #attempt = 0;
  #refusals = 0;
  #retryTimer;

  /** Handlers: onRole(role), onOpen(), onRefused(), onEstimate(estimate), onStatus(status). */
  constructor(handlers) {
    this.#handlers = handlers;
  }

  get isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  async connect() {
    const attempt = this.disconnect();
    const role = await roleOf().catch(() => null);
    if (attempt !== this.#attempt) return;
    if (role) this.#handlers.onRole((this.role = role));
    // Another tab may sign this browser in.
    if (!role || role === "none") this.#retryIn(RETRY_MS);
    else this.#open();
  }

  #open() {
    const socket = (this.#socket = openSocket("ws"));
    this.clock = new DaemonClock();
    this.#retryIn(GIVE_UP_AFTER_S * 1000);
    socket.onopen = () => {
      this.#refusals = 0;
      this.#handlers.onOpen();
    };
    socket.onclose = ({ code }) => {
      if (code === SESSION_ENDED) return this.connect();
      // A browser hides the reason for a refusal. Once may only mean that the daemon has just stopped.
      if (++this.#refusals > TOLERATED_REFUSALS) this.#handlers.onRefused();
      this.#retryIn(RETRY_MS);
    };
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      this.messageAge = this.clock.stamp(message.clock_s);
      // Lost Wi-Fi closes nothing, and a backlog never clears. Both need a new connection.
      this.#retryIn((GIVE_UP_AFTER_S - this.messageAge()) * 1000);
      if (message.type === "status") this.#handlers.onStatus(message);
      if (message.type === "estimate") {
        this.estimateAge = this.clock.stamp(message.clock_s, message.age_ms / 1000);
        this.#handlers.onEstimate(message);
      }
    };
  }

  #retryIn(delayMs) {
    clearTimeout(this.#retryTimer);
    this.#retryTimer = setTimeout(() => this.connect(), delayMs);
  }

  disconnect() {
    clearTimeout(this.#retryTimer);
    if (this.#socket) discardSocket(this.#socket);
    this.#socket = null;
    return ++this.#attempt;
  }
}
