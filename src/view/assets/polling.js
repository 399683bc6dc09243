// How often the page asks, reads and draws.

export const POLL_MS = 1000;

const USUAL = { pollMs: POLL_MS, holdMs: 0, restMs: POLL_MS, frameMs: 80, isFrugal: false };
const FRUGAL = { pollMs: 3000, holdMs: 1000, restMs: 2000, frameMs: 1000, isFrugal: true };
const NOTICEABLE_MS = 100;

/** Records are held for `holdMs`, and then taken in together. Streams are `restMs` apart. */
export const tempo = { ...USUAL };

/** A network that runs flat out, or lags, wants the processor that the page would take.
 * @param {import("./types.js").Network} network @param {number} clockMs Its time, as last watched. */
export function suitTempoTo(network, clockMs) {
  // A Run shows in the records before it shows in the description.
  const isRunning = network.running || clockMs > network.timeMs + NOTICEABLE_MS;
  const isBusy = isRunning && (network.speed === 0 || network.lagMs > NOTICEABLE_MS);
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
