// Numbers as people read them.

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const sixDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });
const whole = new Intl.NumberFormat("en");

/** @param {number} value */
export function number(value, digits = threeDigits) {
  const size = Math.abs(value);
  const isExtreme = size !== 0 && (size < 1e-3 || size >= 1e6);
  return (isExtreme ? value.toExponential(1) : digits.format(value || 0)).replace(/^-/, "−");
}

/** The ticks of an axis may lie close together, far from 0. @param {number} value */
export const tick = (value) => number(value, sixDigits);

/** @param {number} value */
export const exact = (value) => whole.format(value);

/** @param {number} amount @param {string} noun */
export const count = (amount, noun) => `${exact(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {number} ms */
export const time = (ms) => (ms < 10_000 ? `${exact(ms)} ms` : `${(ms / 1000).toFixed(3)} s`);

/** @param {number} amount */
export function bytes(amount) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, amount)) / 3));
  return `${number(amount / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));
