// Keeps one Watch open, across changes of what is wanted and breaks in the connection.

import { pause, tempo } from "./polling.js";

/** @import { Records } from "./types.js" */

/** More than this in a second, and the page looks only now and then. */
const MOST_RECORDS_A_SECOND = 100_000;

/** @param {Records} records */
const sizeOf = ({ spikes, samples }) =>
  [...spikes, ...samples].reduce((sum, series) => sum + series.timesMs.length, 0);

export class Watcher {
  #wanted = "";
  #stream = new AbortController();
  /** Settles once the server has answered the latest request. */
  ready = Promise.resolve();
  /** Why there is no stream. @type {unknown} */
  error;

  /** @param {import("./client.js").Client} client
   * @param {(records: Records, isFirst: boolean) => void} receive
   * @param {() => number} [enoughMs] The simulated time in one delivery that earns a pause. */
  constructor(client, receive, enoughMs = () => Infinity) {
    this.enoughMs = enoughMs;
    this.client = client;
    this.receive = receive;
  }

  /** @param {object} [request] Without one, watching stops. */
  watch(request) {
    const wanted = JSON.stringify(request) ?? "";
    if (wanted === this.#wanted) return;
    this.#wanted = wanted;
    this.#stream.abort();
    this.#stream = new AbortController();
    this.error = undefined;
    if (!request) return;
    this.ready = new Promise((answered) => this.#keepOpen(request, this.#stream.signal, answered));
  }

  /** @param {object} request @param {AbortSignal} signal @param {() => void} answered */
  async #keepOpen(request, signal, answered) {
    while (!signal.aborted) {
      const attempt = new AbortController();
      try {
        await this.#read(request, AbortSignal.any([signal, attempt.signal]), answered);
      } catch (error) {
        if (!signal.aborted) this.error = error;
      }
      attempt.abort();
      answered();
      await pause(tempo.restMs);
    }
  }

  /** @param {object} request @param {AbortSignal} signal @param {() => void} answered */
  async #read(request, signal, answered) {
    /** @type {Records[]} */
    const held = [];
    let [isFirst, timer, second, received] = [true, 0, 0, 0];
    const deliver = () => {
      clearTimeout(timer);
      for (const records of signal.aborted ? [] : held.splice(0)) {
        this.receive(records, isFirst);
        isFirst = false;
      }
    };
    try {
      for await (const records of this.client.stream("Watch", request, signal)) {
        this.error = undefined;
        answered();
        if (held.push(records) === 1) timer = setTimeout(deliver, tempo.holdMs);
        const now = Math.floor(performance.now() / 1000);
        received = (now === second ? received : 0) + sizeOf(records);
        second = now;
        // Further records would scroll out of sight before they were drawn.
        const hasEnough = records.timeMs - held[0].timeMs >= this.enoughMs();
        if (hasEnough || received > MOST_RECORDS_A_SECOND) return;
      }
    } finally {
      deliver();
    }
  }
}
