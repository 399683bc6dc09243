// Keeps one Watch open, across changes of what is wanted and breaks in the connection.

import { POLL_MS, pause, tempo } from "./polling.js";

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
   * @param {(records: Records, isFirst: boolean) => void} receive */
  constructor(client, receive) {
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
      await pause(POLL_MS);
    }
  }

  /** @param {object} request @param {AbortSignal} signal @param {() => void} answered */
  async #read(request, signal, answered) {
    let [isFirst, second, received] = [true, 0, 0];
    const rest = () => pause(tempo.readMs);
    for await (const records of this.client.stream("Watch", request, signal, rest)) {
      if (signal.aborted) return;
      this.error = undefined;
      this.receive(records, isFirst);
      answered();
      isFirst = false;
      const now = Math.floor(performance.now() / 1000);
      received = (now === second ? received : 0) + sizeOf(records);
      second = now;
      if (received > MOST_RECORDS_A_SECOND) return;
    }
  }
}
