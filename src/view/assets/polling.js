// How often the page asks, reads and draws.

export const POLL_MS = 1000;

const USUAL = { pollMs: POLL_MS, readMs: 30, frameMs: 80 };
const FRUGAL = { pollMs: 2500, readMs: 350, frameMs: 700 };
const TOLERATED_LAG_MS = 100;

export const tempo = { ...USUAL };

/** A network that runs flat out, or lags, wants the processor that the page would take.
 * @param {import("./types.js").Network} [network] */
export function suitTempoTo(network) {
  const isBusy = network?.running && (network.speed === 0 || network.lagMs > TOLERATED_LAG_MS);
  Object.assign(tempo, isBusy ? FRUGAL : USUAL);
}

/** @param {number} ms @returns {Promise<void>} */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Repeats a task while someone can see the page.
 * @param {() => Promise<void>} task @param {() => boolean} [isWanted] */
export async function poll(task, isWanted = () => true) {
  while (isWanted()) {
    if (!document.hidden) await task();
    await pause(tempo.pollMs);
  }
}
