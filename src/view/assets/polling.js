// Waiting, and work that repeats only while someone can see the page.

export const POLL_MS = 1000;

/** @param {number} ms @returns {Promise<void>} */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {() => Promise<void>} task @param {() => boolean} [isWanted] */
export async function poll(task, isWanted = () => true) {
  while (isWanted()) {
    if (!document.hidden) await task();
    await pause(POLL_MS);
  }
}
